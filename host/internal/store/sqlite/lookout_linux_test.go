package sqlite

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLookoutIsToldOfAnotherProgramsCommit(t *testing.T) {
	s, file := open(t, Options{})
	l := newLookout(s.writer.log.path, Options{})
	defer l.close()
	require.NotNil(t, l.writes)
	assert.False(t, l.awaitWrite(), "nothing was written")
	file.Run(`INSERT INTO audit_log (event_type, timestamp) VALUES ('message.ack', '')`)
	assert.True(t, l.awaitWrite())
}
