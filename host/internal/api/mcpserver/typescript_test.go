//go:build unix

package mcpserver_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/internal/testcli"
	"github.com/macp-host/macp-host/internal/testenv"
)

func TestOfficialTypeScriptClient(t *testing.T) {
	t.Parallel()
	testcli.NeedNode(t)
	if _, err := os.Stat(testenv.Path(t, "node_modules/@modelcontextprotocol/sdk")); err != nil {
		testenv.Missing(t, `the MCP client for TypeScript, which "npm install" gets`)
	}
	for _, transport := range []string{"stdio", "http"} {
		t.Run(transport, func(t *testing.T) {
			t.Parallel()
			p := withAdder(t)
			host := p.Serve()
			args := []string{testenv.Path(t, "host/internal/api/mcpserver/testdata/team.mjs"), testcli.Binary}
			if transport == "http" {
				args = append(args, host.URL()+"/mcp")
				for _, id := range []string{"claude-1", "claude-2"} {
					key := token(p, id, "--channels", "team", "--direct", "*", "--tools", "*", "--workspace", "files=write,awareness=read")
					args = append(args, key)
				}
			}
			out, err := p.Command("node", args...).CombinedOutput()
			require.NoError(t, err, "%s", out)
			assert.Equal(t, "all well\n", string(out))
			assert.Empty(t, active(p))
		})
	}
}
