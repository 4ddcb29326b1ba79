// Package mcpsetup writes the files that tell coding assistants how to reach the bus.
// The user edits those files too, so the package changes only the bytes that it has to.
package mcpsetup

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/host/internal/store"
)

// Project holds the values to write into the files.
type Project struct {
	// Root and Program are absolute paths.
	Root, Program       string
	ID, Channel, DBPath string
	// Force replaces a .macp/config.json that cannot be read.
	Force bool
	Now   time.Time
}

// Assistants names the coding assistants that can be set up.
var Assistants = []string{"claude", "cursor", "gemini", "vscode", "opencode"}

const agentsFile = "AGENTS.md"

// edit is a change to one file.
type edit struct {
	name string
	// apply returns the file's new text. Its argument has no byte-order mark, and is empty for a new file.
	apply func(text []byte) ([]byte, error)
}

func (p Project) edits(assistants []string) []edit {
	byAssistant := map[string][]edit{
		"claude":   {{".mcp.json", editJSON(p.serverEntry("mcpServers"))}, {"CLAUDE.md", withNotes}},
		"cursor":   {{".cursor/mcp.json", editJSON(p.serverEntry("mcpServers"))}, {agentsFile, withNotes}},
		"gemini":   {{".gemini/settings.json", editJSON(p.serverEntry("mcpServers"), geminiContext)}, {agentsFile, withNotes}},
		"vscode":   {{".vscode/mcp.json", editJSON(p.serverEntry("servers"))}, {agentsFile, withNotes}},
		"opencode": {{"opencode.json", editJSON(p.opencodeSettings)}, {agentsFile, withNotes}},
	}
	edits := []edit{{config.ProjectFile, p.projectFile}, {".macp/.gitignore", withIgnoredFiles}}
	for _, name := range assistants {
		edits = append(edits, byAssistant[name]...)
	}
	return edits
}

func withIgnoredFiles(text []byte) ([]byte, error) {
	return WithLines(text, "*.db", "*.db-shm", "*.db-wal", "config.local.json", "*.db-*"), nil
}

// projectFile edits .macp/config.json.
func (p Project) projectFile(text []byte) ([]byte, error) {
	if _, err := parse(text); err != nil && p.Force {
		text = nil
	}
	now := store.FormatTime(p.Now)
	return editJSON(func(d *document) {
		d.set(1, "version")
		d.setDefault("macp-mcp", "packageName") // the reference implementation reads this file too
		d.set(p.Root, "projectRoot")
		d.set(p.ID, "projectId")
		d.set(p.Channel, "defaultChannel")
		d.set(p.DBPath, "dbPath")
		d.setDefault(now, "createdAt")
		if d.changed {
			d.set(now, "updatedAt")
		}
	})(text)
}

// serverEntry returns the change that adds the MCP server under a section, in the format that most assistants use.
func (p Project) serverEntry(section string) func(*document) {
	return func(d *document) {
		if d.get(section, "macp", "url") != nil || d.get(section, "macp", "httpUrl") != nil {
			return // the user has chosen HTTP
		}
		if section == "servers" { // VS Code
			d.set("stdio", section, "macp", "type")
		}
		args, _ := d.get(section, "macp", "args").([]any)
		oldCount, upToDate := p.launchArgs(d.get(section, "macp", "command"), args)
		d.set(p.Program, section, "macp", "command")
		if !upToDate {
			d.replaceStart(oldCount, []string{"mcp"}, section, "macp", "args")
		}
		d.set(p.Root, section, "macp", "env", "MACP_PROJECT_ROOT")
	}
}

// launchArgs counts the leading arguments of an existing entry that only start its server. The rest are the user's flags,
// which must be kept. UpToDate reports that the entry already starts macp-host, so that its arguments need no change.
func (p Project) launchArgs(program any, args []any) (count int, upToDate bool) {
	subcommandAt := slices.IndexFunc(args, func(word any) bool { return word == "mcp" || word == "server" })
	// macp-mcp is the package of the reference implementation.
	packageAt := slices.IndexFunc(args, func(word any) bool { return strings.Contains(fmt.Sprint(word), "macp-mcp") })
	name := filepath.Base(fmt.Sprint(program))
	switch {
	case subcommandAt >= 0 && (program == p.Program || strings.HasPrefix(name, "macp-host")):
		return 0, true
	case strings.HasPrefix(name, "macp-mcp") && subcommandAt != 0: // macp-mcp FLAGS
		return 0, false
	case packageAt >= 0 && subcommandAt != packageAt+1: // npx macp-mcp FLAGS
		return packageAt + 1, false
	case subcommandAt >= 0: // npx macp-mcp server FLAGS
		return subcommandAt + 1, false
	}
	return len(args), false
}

// geminiContext makes Gemini read AGENTS.md.
func geminiContext(d *document) {
	// With no setting Gemini reads GEMINI.md, and it must go on doing so.
	d.setDefault([]string{agentsFile, "GEMINI.md"}, "context", "fileName")
	d.include(agentsFile, "context", "fileName")
}

func (p Project) opencodeSettings(d *document) {
	d.setDefault("https://opencode.ai/config.json", "$schema")
	if d.get("mcp", "macp", "url") == nil {
		d.set("local", "mcp", "macp", "type")
		p.opencodeCommand(d, "mcp", "macp", "command")
		d.setDefault(true, "mcp", "macp", "enabled")
		d.set(p.Root, "mcp", "macp", "environment", "MACP_PROJECT_ROOT")
	}
	d.include(agentsFile, "instructions")
}

// opencodeCommand sets the command at a path. OpenCode keeps the program and its arguments in one list.
func (p Project) opencodeCommand(d *document, path ...string) {
	words, _ := d.get(path...).([]any)
	if len(words) == 0 {
		d.set([]string{p.Program, "mcp"}, path...)
		return
	}
	oldCount, upToDate := p.launchArgs(words[0], words[1:])
	if upToDate {
		d.replaceStart(1, []string{p.Program}, path...)
	} else {
		d.replaceStart(1+oldCount, []string{p.Program, "mcp"}, path...)
	}
}
