package main

import (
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
