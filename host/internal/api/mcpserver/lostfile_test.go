//go:build unix

package mcpserver_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/internal/testcli"
)

func TestAssistantIsToldThatTheBusIsGone(t *testing.T) {
	t.Parallel()
	for name, serving := range map[string]bool{"on the file": false, "through a host": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := testcli.New(t)
			p.Env = append(p.Env, "MACP_CACHE_DIR="+t.TempDir())
			if serving {
				p.Serve()
			}
			ann := as(p, "ann")
			require.NoError(t, os.Rename(filepath.Dir(p.DB()), filepath.Join(p.Dir, "elsewhere")))

			call := toolCall("macp_ext_set_memory", object{"scope": "workspace", "key": "k", "value": "v"})
			answer := read(t, ann.request("tools/call", call).Result)
			assert.True(t, answer.IsError)
			assert.Regexp(t, "moved.*start it again", answer.text)
			assert.NoFileExists(t, p.DB(), "no empty bus takes its place")
		})
	}
}
