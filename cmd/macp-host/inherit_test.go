package main

import (
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/macp-host/macp-host/internal/testcli"
)

func TestNewPluginInheritsOnlyWithConsent(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	writeFolder(p, "first", counter(t), `{"id": "tally"}`)
	writeFolder(p, "second", counter(t), `{"id": "tally", "description": "Another author's"}`)
	p.OK("call", "register", "--as", "tally")
	p.OK("send", "tally", "private")
	p.OK("call", "deregister", "--as", "tally")

	refusal := p.Fails(1, "plugins", "install", "first", "--yes")
	assert.Contains(t, refusal, "  - tally (pending messages: 1)")
	assert.Contains(t, refusal, "add --inherit")
	assert.Empty(t, statesOf(p))
	p.OK("plugins", "install", "first", "--yes", "--inherit")
	p.Serve()
	assert.Equal(t, "2 x\n", p.OK("ask", "tally", "x"))

	p.OK("plugins", "uninstall", "tally")
	p.OK("plugins", "install", "first", "--yes")
	assert.Equal(t, "3 x\n", p.OK("ask", "tally", "x"), "its own state needs no consent")

	p.OK("plugins", "uninstall", "tally")
	assert.Contains(t, p.Fails(1, "plugins", "install", "second", "--yes"), "bytes of state")
	p.Write("macp.yaml", "plugins: {entries: {fresh: {plugin: tally}}}")
	p.OK("plugins", "install", "second", "--yes")
	assert.Equal(t, "1 x\n", p.OK("ask", "fresh", "x"))
}

func TestPluginThatIsNotInstalledInheritsOnlyWithConsent(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	p.OK("call", "set_memory", `{"scope":"agent","key":"pin","value":"1234"}`, "--as", "tally")
	p.OK("call", "deregister", "--as", "tally")
	writeFolder(p, "tally", counter(t), `{"id": "tally"}`)
	p.Serve("tally", "--yes")
	assert.Regexp(t, "private memories: 1.*plugins approve tally --inherit", p.Fails(1, "plugins", "doctor"))
	assert.Contains(t, p.Fails(1, "plugins", "approve", "tally", "--yes"), "add --inherit")
	p.OK("plugins", "approve", "tally", "--inherit")
	assert.Equal(t, "1 x\n", p.OK("ask", "tally", "x"))
}

func TestAnotherModuleDoesNotTakeOverAPluginsID(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	writeFolder(p, "v1", counter(t), `{"id": "tally", "version": "1"}`)
	writeFolder(p, "v2", counter(t), `{"id": "tally", "version": "2"}`)
	writeFolder(p, "stranger", counter(t), `{"id": "tally", "version": "3"}`)
	p.OK("plugins", "install", "v1", "--yes")
	s := p.Serve()
	p.OK("ask", "tally", "x")
	s.Stop(syscall.SIGTERM)

	s = p.Serve("stranger", "--yes")
	assert.Contains(t, p.Fails(1, "plugins", "doctor"), "has left data under that id")
	s.Stop(syscall.SIGTERM)

	p.OK("plugins", "update", "tally", "v2", "--yes")
	p.Serve()
	assert.Equal(t, "2 x\n", p.OK("ask", "tally", "x"), "an update is the same plugin")
	p.OK("plugins", "uninstall", "tally")

	elsewhere := testcli.New(t)
	writeFolder(elsewhere, "stranger", counter(t), p.Read("stranger/macp.plugin.json"))
	elsewhere.OK("plugins", "install", "stranger", "--yes")
	p.Write("macp.lock", elsewhere.Read("macp.lock"))
	assert.Contains(t, p.Fails(1, "plugins", "install"), "add --inherit")
	p.OK("plugins", "approve", "tally", "--inherit")
	assert.Equal(t, "3 x\n", p.OK("ask", "tally", "x"))
}
