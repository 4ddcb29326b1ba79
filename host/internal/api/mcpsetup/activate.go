// Package mcpsetup writes the files that tell coding assistants of the bus. Those
// are the user's files too, so it changes no byte that it does not have to.
package mcpsetup

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/host/internal/store"
)

// Project is what the files are to say.
type Project struct {
	// Root and Program are absolute.
	Root, Program       string
	ID, Channel, DBPath string
	// Force replaces a .macp/config.json that cannot be read.
	Force bool
	Now   time.Time
}

// Assistants names those that can be set up.
var Assistants = []string{"claude", "cursor", "gemini", "vscode", "opencode"}

const agentsFile = "AGENTS.md"

// edit gives a file's new text. The text has no byte-order mark, and is empty for a new file.
type edit struct {
	name  string
	apply func(text []byte) ([]byte, error)
}

func (p Project) edits(assistants []string) []edit {
	all := map[string][]edit{
		"claude":   {{".mcp.json", inJSON(p.server("mcpServers"))}, {"CLAUDE.md", withNotes}},
		"cursor":   {{".cursor/mcp.json", inJSON(p.server("mcpServers"))}, {agentsFile, withNotes}},
		"gemini":   {{".gemini/settings.json", inJSON(p.server("mcpServers"), geminiContext)}, {agentsFile, withNotes}},
		"vscode":   {{".vscode/mcp.json", inJSON(p.server("servers"))}, {agentsFile, withNotes}},
		"opencode": {{"opencode.json", inJSON(p.opencode)}, {agentsFile, withNotes}},
	}
	edits := []edit{{config.ProjectFile, p.config}, {".macp/.gitignore", func(text []byte) ([]byte, error) {
		return WithLines(text, "*.db", "*.db-shm", "*.db-wal", "config.local.json", "*.db-*"), nil
	}}}
	for _, name := range assistants {
		edits = append(edits, all[name]...)
	}
	return edits
}

func (p Project) config(text []byte) ([]byte, error) {
	if _, err := parse(text); err != nil && p.Force {
		text = nil
	}
	now := store.FormatTime(p.Now)
	return inJSON(func(d *document) {
		d.set(1, "version")
		d.setDefault("macp-mcp", "packageName") // the reference reads this file too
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

// server writes the entry that most assistants take.
func (p Project) server(section string) func(*document) {
	return func(d *document) {
		if d.get(section, "macp", "url") != nil || d.get(section, "macp", "httpUrl") != nil {
			return // the user has chosen HTTP
		}
		if section == "servers" {
			d.set("stdio", section, "macp", "type")
		}
		args, _ := d.get(section, "macp", "args").([]any)
		old := p.launcher(d.get(section, "macp", "command"), args)
		d.set(p.Program, section, "macp", "command")
		if old >= 0 {
			d.replaceStart(old, []string{"mcp"}, section, "macp", "args")
		}
		d.set(p.Root, section, "macp", "env", "MACP_PROJECT_ROOT")
	}
}

// launcher counts the arguments that start the old server, after which come the
// user's flags. It is negative if they start this one already.
func (p Project) launcher(program any, args []any) int {
	subcommand := slices.IndexFunc(args, func(word any) bool { return word == "mcp" || word == "server" })
	reference := slices.IndexFunc(args, func(word any) bool { return strings.Contains(fmt.Sprint(word), "macp-mcp") })
	switch name := filepath.Base(fmt.Sprint(program)); {
	case subcommand >= 0 && (program == p.Program || strings.HasPrefix(name, "macp-host")):
		return -1
	case strings.HasPrefix(name, "macp-mcp") && subcommand != 0:
		return 0
	case reference >= 0 && subcommand != reference+1:
		return reference + 1
	case subcommand >= 0:
		return subcommand + 1
	}
	return len(args)
}

func geminiContext(d *document) {
	// With no setting it reads GEMINI.md, which must not stop.
	d.setDefault([]string{agentsFile, "GEMINI.md"}, "context", "fileName")
	d.include(agentsFile, "context", "fileName")
}

func (p Project) opencode(d *document) {
	d.setDefault("https://opencode.ai/config.json", "$schema")
	if d.get("mcp", "macp", "url") == nil {
		d.set("local", "mcp", "macp", "type")
		old, start := 0, []string{p.Program, "mcp"}
		if words, _ := d.get("mcp", "macp", "command").([]any); len(words) > 0 {
			if old = 1 + p.launcher(words[0], words[1:]); old == 0 {
				old, start = 1, start[:1]
			}
		}
		d.replaceStart(old, start, "mcp", "macp", "command")
		d.setDefault(true, "mcp", "macp", "enabled")
		d.set(p.Root, "mcp", "macp", "environment", "MACP_PROJECT_ROOT")
	}
	d.include(agentsFile, "instructions")
}

func lineEnding(text []byte) string {
	if bytes.Contains(text, []byte("\r\n")) {
		return "\r\n"
	}
	return "\n"
}

// WithLines adds those of the lines that a text lacks.
func WithLines(text []byte, lines ...string) []byte {
	eol, present := lineEnding(text), strings.Fields(string(text))
	for _, line := range lines {
		if !slices.Contains(present, line) {
			text = slices.Concat(endLine(text, eol), []byte(line+eol))
		}
	}
	return text
}

func endLine(text []byte, eol string) []byte {
	if len(text) == 0 || bytes.HasSuffix(text, []byte("\n")) {
		return text
	}
	return slices.Concat(text, []byte(eol))
}
