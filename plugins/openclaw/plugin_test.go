//go:build unix

package openclaw_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/internal/testcli"
	"github.com/macp-host/macp-host/internal/testenv"
)

func TestMain(m *testing.M) { testcli.Main(m) }

// The gateway itself is in gateway_test.go. Here a script stands in for it.
func TestPluginOverTheBinary(t *testing.T) {
	testcli.NeedNode(t)
	p := testcli.New(t)
	out, err := p.Command("node", testenv.Path(t, "plugins/openclaw/testdata/turns.mjs"), testcli.Binary, p.DB()).CombinedOutput()
	require.NoError(t, err, "%s", out)
	assert.Equal(t, "all well\n", string(out))
}
