//go:build unix

package main

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/internal/testcli"
)

// renameProject returns the folder's old path.
func renameProject(p *testcli.Project) string {
	old := p.Dir
	p.Dir = filepath.Join(filepath.Dir(old), "renamed")
	require.NoError(p, os.Rename(old, p.Dir))
	return old
}

// assertBobIsReached has a new agent write to the default channel, which bob joined before the rename.
func assertBobIsReached(p *testcli.Project) {
	p.Helper()
	p.OK("call", "register", "--as", "ann")
	assert.Contains(p, p.OK("call", "send_channel", `{"content":"hello"}`, "--as", "ann"), "bob")
}

func TestRenamedFolderKeepsItsBusAndChannel(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ before, after func(*testcli.Project) }{
		"with no settings": {},
		"after init":       {before: func(p *testcli.Project) { p.OK("init") }},
		"and then init":    {after: func(p *testcli.Project) { p.OK("init") }},
		"with init twice":  {before: func(p *testcli.Project) { p.OK("init") }, after: func(p *testcli.Project) { p.OK("init") }},
		"init --db":        {before: func(p *testcli.Project) { p.OK("init", "--db", "data/bus.db") }},
		"dbPath":           {before: func(p *testcli.Project) { p.Write("macp.yaml", "dbPath: ../bus.db") }},
		"MACP_DB_PATH":     {before: func(p *testcli.Project) { p.Env = append(p.Env, "MACP_DB_PATH=bus.db") }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := testcli.New(t)
			if c.before != nil {
				c.before(p)
			}
			p.OK("call", "register", "--as", "bob")
			old := renameProject(p)
			if c.after != nil {
				c.after(p)
			}
			assertBobIsReached(p)
			assert.NoDirExists(t, old)
		})
	}
}

func TestFolderRenamedWhileServingLosesNothing(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	host := p.Serve()
	p.OK("call", "register", "--as", "bob")
	renameProject(p)
	assert.Contains(t, p.Fails(1, "send", "bob", "hello"), "folder was moved")
	host.Stop(syscall.SIGTERM)
	p.Serve()
	assertBobIsReached(p)
}

func TestAssistantsEntryFromBeforeARenameFindsTheBus(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	p.OK("init")
	p.OK("call", "register", "--as", "bob")
	old := renameProject(p)
	p.Env = append(p.Env, "MACP_PROJECT_ROOT="+old)
	assertBobIsReached(p)

	p.Dir = t.TempDir() // some assistants start their servers in another folder
	assert.Contains(t, p.Fails(1, "mcp"), `run "macp-host init"`)
	assert.NoDirExists(t, old)
}

func TestSeveralBusesThatCouldBeMeantAreRefused(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	p.OK("call", "register", "--as", "bob")
	p.OK("db", "backup", ".macp/other.macp.db")
	renameProject(p)
	assert.Regexp(t, "other.macp.db, team.macp.db.*projectId", p.Fails(1, "send", "bob", "hello"))
	p.Write("macp.yaml", "projectId: team")
	assertBobIsReached(p)
}

func TestCopiedProjectMustChooseItsBus(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	p.OK("init")
	p.OK("call", "register", "--as", "bob")
	original := p.DB()
	shell(p, "cp -r . ../copy")
	p.Dir = filepath.Join(p.Dir, "..", "copy")
	assert.Contains(t, p.Fails(1, "send", "bob", "hello"), original)
	assert.Contains(t, p.OK("init"), p.DB())
	assertBobIsReached(p)
}
