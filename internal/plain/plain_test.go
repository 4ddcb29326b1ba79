package plain

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestNothingCanDriveATerminal(t *testing.T) {
	const hostile = "é\x1b[2J\u009b1m\u202e\a\rb\r\n\tc"
	assert.Equal(t, `é\x1b[2J\u009b1m\u202e\a\rb`+"\n\tc", Text(hostile))
	assert.Equal(t, `é\x1b[2J\u009b1m\u202e\a\rb\r\n\tc`, Line(hostile))
	assert.Equal(t, `é\x1b…`, Short(hostile, 3))

	data, _ := json.Marshal(hostile)
	assert.Equal(t, `"é\u001b[2J\u009b1m\u202e\u0007\rb\r\n\tc"`, JSON(data))
	var back string
	require.NoError(t, json.Unmarshal([]byte(JSON(data)), &back))
	assert.Equal(t, hostile, back)
}
