//go:build unix

package main

import (
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/internal/testcli"
	"github.com/macp-host/macp-host/internal/testenv"
)

func TestTimeThatTheHostIsStoppedIsNotThePlugins(t *testing.T) {
	t.Parallel()
	for _, limit := range []string{"cpuMs", "timeoutMs"} {
		t.Run(limit, func(t *testing.T) {
			t.Parallel()
			p := testcli.New(t)
			p.OK("plugins", "build", testenv.Path(t, "host/internal/plugin/testguest/testdata/busy"), "-o", "busy.wasm")
			p.Write("macp.yaml", "plugins: {entries: {busy: {limits: {maxAttempts: 1, "+limit+": 3000}}}}")
			host := p.Serve("busy.wasm")
			ann := host.As("ann")
			question := ann.Send("busy", abi.Draft{Content: "3s"})
			host.Printed.Await(t, "computing")

			require.NoError(t, host.Cmd.Process.Signal(syscall.SIGSTOP))
			time.Sleep(3500 * time.Millisecond) // past the limit
			require.NoError(t, host.Cmd.Process.Signal(syscall.SIGCONT))
			assert.Equal(t, "done", ann.Next(question).Content)

			assert.Contains(t, ann.Ask("busy", "1h"), "limits."+limit, "the limit still holds")
		})
	}
}
