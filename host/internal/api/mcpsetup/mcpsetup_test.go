package mcpsetup

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/internal/testenv"
)

func project(t *testing.T, files map[string]string) Project {
	root := t.TempDir()
	testenv.WriteFiles(t, root, files)
	return Project{Root: root, Program: "/bin/macp-host", ID: "team", Channel: "ops", DBPath: "/data/team.db", Now: time.Unix(1e9, 0)}
}

// tree returns every file, with ROOT for the project's folder.
func tree(t *testing.T, p Project) map[string]string {
	files := map[string]string{}
	require.NoError(t, fs.WalkDir(os.DirFS(p.Root), ".", func(name string, d fs.DirEntry, err error) error {
		if err == nil && d.Type().IsRegular() {
			var text []byte
			text, err = os.ReadFile(filepath.Join(p.Root, name))
			files[name] = strings.ReplaceAll(string(text), strings.ReplaceAll(p.Root, `\`, `\\`), "ROOT")
		}
		return err
	}))
	return files
}

// twice runs the setup, checks that a second run a day later changes nothing, and returns the files.
func twice(t *testing.T, p Project) map[string]string {
	t.Helper()
	_, err := Run(p, Assistants)
	require.NoError(t, err)
	first := tree(t, p)
	p.Now = p.Now.Add(24 * time.Hour)
	files, err := Run(p, Assistants)
	require.NoError(t, err)
	for _, f := range files {
		assert.Contains(t, []string{Unchanged, Skipped}, f.Outcome, f.Name)
	}
	assert.Equal(t, first, tree(t, p))
	return first
}

func TestEmptyFolder(t *testing.T) {
	files := twice(t, project(t, nil))
	const entry = `"command":"/bin/macp-host","args":["mcp"],"env":{"MACP_PROJECT_ROOT":"ROOT"}`
	for name, want := range map[string]string{
		".mcp.json":             `{"mcpServers":{"macp":{` + entry + `}}}`,
		".cursor/mcp.json":      `{"mcpServers":{"macp":{` + entry + `}}}`,
		".gemini/settings.json": `{"mcpServers":{"macp":{` + entry + `}},"context":{"fileName":["AGENTS.md","GEMINI.md"]}}`,
		".vscode/mcp.json":      `{"servers":{"macp":{"type":"stdio",` + entry + `}}}`,
		"opencode.json": `{"$schema":"https://opencode.ai/config.json","instructions":["AGENTS.md"],
			"mcp":{"macp":{"type":"local","command":["/bin/macp-host","mcp"],"enabled":true,"environment":{"MACP_PROJECT_ROOT":"ROOT"}}}}`,
		config.ProjectFile: `{"version":1,"packageName":"macp-mcp","projectRoot":"ROOT","projectId":"team",
			"defaultChannel":"ops","dbPath":"/data/team.db",
			"createdAt":"2001-09-09T01:46:40.000Z","updatedAt":"2001-09-09T01:46:40.000Z"}`,
	} {
		assert.JSONEq(t, want, files[name], name)
	}
	assert.Equal(t, notes+"\n", files["AGENTS.md"])
	assert.Equal(t, notes+"\n", files["CLAUDE.md"])
	assert.Contains(t, files[".macp/.gitignore"], "*.db-wal\n")
	assert.Len(t, files, 9)
}

func TestM4_UsersContentIsKept(t *testing.T) {
	before := map[string]string{
		".vscode/mcp.json": "// mine\n{\n\t\"servers\": {\n\t\t\"db\": {\"command\": \"db\"}, // the database\n" +
			"\t},\n\t/* more */ \"inputs\": [1e3]\n}",
		".gemini/settings.json": `{"context": {"fileName": "RULES.md"}}`,
		".cursor/mcp.json":      `{"mcpServers": {"macp": {"url": "http://127.0.0.1:3001/mcp"}}}`,
		".mcp.json": `{"mcpServers": {"macp": {"command": "npx", ` +
			`"args": ["-y", "macp-mcp", "server", "--role", "critic"], "env": {"A": "b"}}}}`,
		"opencode.json": "{\n  \"instructions\": [\n    \"RULES.md\" // ours\n  ],\n" +
			"  \"mcp\": {\"macp\": {\"enabled\": false}}\n}\n",
		"AGENTS.md":        "Top\n\n\n\n" + startMarker + "\nold\n" + endMarker + "\n\n\n\nEnd",
		"CLAUDE.md":        "Notes go after `" + startMarker + "`. Caf\xe9",
		".macp/.gitignore": "*.db\nscratch",
	}
	files := twice(t, project(t, before))
	assert.Equal(t, `// mine
{
	"servers": {
		"db": {"command": "db"}, // the database
		"macp": {
			"type": "stdio",
			"command": "/bin/macp-host",
			"args": ["mcp"],
			"env": {
				"MACP_PROJECT_ROOT": "ROOT"
			}
		},
	},
	/* more */ "inputs": [1e3]
}
`, files[".vscode/mcp.json"])
	assert.Contains(t, files[".gemini/settings.json"], `"fileName": ["RULES.md", "AGENTS.md"]`)
	assert.Equal(t, before[".cursor/mcp.json"], files[".cursor/mcp.json"])
	assert.JSONEq(t, `{"mcpServers":{"macp":{"command":"/bin/macp-host","args":["mcp","--role","critic"],
		"env":{"A":"b","MACP_PROJECT_ROOT":"ROOT"}}}}`, files[".mcp.json"])
	assert.Contains(t, files["opencode.json"], "\"RULES.md\", // ours\n    \"AGENTS.md\"\n  ]")
	assert.Contains(t, files["opencode.json"], `"enabled": false`)
	assert.Equal(t, "Top\n\n\n\n"+notes+"\n\n\n\nEnd", files["AGENTS.md"])
	assert.Equal(t, before["CLAUDE.md"]+"\n\n"+notes+"\n", files["CLAUDE.md"])
	assert.True(t, strings.HasPrefix(files[".macp/.gitignore"], "*.db\nscratch\n*.db-shm\n"))
}

func TestFilesAsWindowsSavesThem(t *testing.T) {
	clean := map[string]string{
		".mcp.json":        "{\n  \"a\": 1\n}\n",
		".cursor/mcp.json": "// nothing yet\n",
		"AGENTS.md":        "# Rules\n",
		".macp/.gitignore": "*.db\n",
	}
	windows := func(text string) string { return "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n") }
	saved := map[string]string{}
	for name, text := range clean {
		saved[name] = windows(text)
	}
	want, got := twice(t, project(t, clean)), twice(t, project(t, saved))
	for name := range clean {
		assert.Equal(t, windows(want[name]), got[name], name)
	}
}

func TestM4_EveryFileIsCheckedFirst(t *testing.T) {
	p := project(t, map[string]string{
		".mcp.json":             "{\n\"a\": }",
		".cursor/mcp.json":      "[]",
		".vscode/mcp.json":      `{"servers": []}`,
		"opencode.json":         `{"instructions": 1}`,
		".gemini/settings.json": "\xff\xfe{\x00}\x00",
		"AGENTS.md":             startMarker + "\nmine\n",
		"CLAUDE.md":             strings.Repeat("x", maxFileBytes+1),
	})
	before := tree(t, p)
	_, err := Run(p, Assistants)
	for _, cause := range []string{
		".mcp.json: it is not valid JSON: line 2",
		".cursor/mcp.json: it must hold a JSON object",
		".vscode/mcp.json: its servers must be an object",
		"opencode.json: its instructions must be a list",
		"settings.json: it is UTF-16",
		"AGENTS.md: it must have the line",
		"CLAUDE.md: ",
		"no file was changed",
	} {
		assert.ErrorContains(t, err, cause)
	}
	assert.Equal(t, before, tree(t, p))
}

func TestOnlyForceReplacesABrokenConfig(t *testing.T) {
	p := project(t, map[string]string{config.ProjectFile: "{"})
	_, err := Run(p, nil)
	require.ErrorContains(t, err, config.ProjectFile)
	p.Force = true
	assert.Contains(t, twice(t, p)[config.ProjectFile], `"projectId": "team"`)
}

func TestLinksAndModes(t *testing.T) {
	p := project(t, map[string]string{"AGENTS.md": "# Rules\n", ".mcp.json": "{}"})
	outside := t.TempDir()
	for link, target := range map[string]string{
		"CLAUDE.md":     "AGENTS.md",
		".cursor":       outside,
		"opencode.json": filepath.Join(outside, "new"),
	} {
		if err := os.Symlink(target, filepath.Join(p.Root, link)); err != nil {
			t.Skip("no symbolic links here:", err)
		}
	}
	require.NoError(t, os.Chmod(filepath.Join(p.Root, ".mcp.json"), 0o600))
	files := twice(t, p)
	assert.Equal(t, "# Rules\n\n"+notes+"\n", files["AGENTS.md"])
	assert.NotContains(t, files, "CLAUDE.md", "it is still a link")
	assert.Empty(t, tree(t, Project{Root: outside}))
	info, err := os.Stat(filepath.Join(p.Root, ".mcp.json"))
	require.NoError(t, err)
	assert.Equal(t, fs.FileMode(0o600), info.Mode())
}

func TestUsersFlagsAndCommentsInTheEntryAreKept(t *testing.T) {
	for before, after := range map[string]string{
		`"macp-host", "--db", "x.db", "mcp", "--role", "x"`:                              `"--db", "x.db", "mcp", "--role", "x"`,
		`"npx", "macp-mcp", "--agent-id", "a", "--role", "server"`:                       `"mcp", "--agent-id", "a", "--role", "server"`,
		`"macp-mcp", "--role", "server"`:                                                 `"mcp", "--role", "server"`,
		`"node", "cli.js", "server"`:                                                     `"mcp"`,
		"\"npx\", \"-y\", // ask not\n\"macp-mcp\", \"server\", /* mine */ \"--role=x\"": `"mcp", /* mine */ "--role=x"`,
	} {
		program, args, _ := strings.Cut(before, ", ")
		files := twice(t, project(t, map[string]string{
			".mcp.json":     `{"mcpServers": {"macp": {"command": ` + program + `, "args": [` + args + `]}}}`,
			"opencode.json": `{"mcp": {"macp": {"command": [` + before + `]}}}`,
		}))
		comment := ""
		if strings.Contains(before, "//") {
			comment = "// ask not\n"
		}
		assert.Contains(t, files[".mcp.json"], `[`+comment+after+`]`)
		assert.Contains(t, files["opencode.json"], `[`+comment+`"/bin/macp-host", `+after+`]`)
	}
}

func TestMarkersInCodeAreTheUsers(t *testing.T) {
	text := "```md\n" + startMarker + "\nan example\n" + endMarker + "\n```\n"
	assert.Equal(t, text+"\n"+notes+"\n", twice(t, project(t, map[string]string{"AGENTS.md": text}))["AGENTS.md"])
}
