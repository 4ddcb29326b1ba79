package mcpserver

import (
	"crypto/sha256"
	"fmt"
	"slices"
	"strings"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/ops"
	"github.com/macp-host/macp-host/internal/schema"
	"github.com/macp-host/macp-host/internal/shape"
)

// Sets names the groups of tools that can be chosen.
var Sets = []string{"core", "files", "memory", "profiles", "goals", "tasks", "vault", "lifecycle", "watch", "state", setPlugins}

const (
	setPlugins       = "plugins"
	instructionsTool = "macp_get_instructions"
)

// ParseSets reads a list with commas. Blank, or "all", is every set.
func ParseSets(list string) (sets []string, err error) {
	names := strings.FieldsFunc(strings.ToLower(list), func(r rune) bool { return r == ',' || r == ' ' })
	for _, name := range names {
		if name != "all" && !slices.Contains(Sets, name) {
			return nil, fmt.Errorf("there is no tool set %.40q; the nearest is %q, of %s", name, shape.Nearest(name, Sets), strings.Join(Sets, ", "))
		}
	}
	all := len(names) == 0 || slices.Contains(names, "all")
	return slices.DeleteFunc(slices.Clone(Sets), func(set string) bool { return !all && !slices.Contains(names, set) }), nil
}

// declaration is what a model reads of a tool.
type declaration struct{ description, schema string }

type tool struct {
	declaration
	name, set string
	// op is empty for the instructions.
	op string
	// target is the name that call_tool knows a plugin's tool by.
	target   string
	readOnly bool
}

// builtins lists the host's own tools that a caller can use.
func builtins(c bus.Caller) []tool {
	tools := []tool{{
		name: instructionsTool, set: "core", readOnly: true,
		declaration: declaration{"Tells you who you are on the bus, and how to work with the other agents. Call it first.", `{"type":"object","properties":{}}`},
	}}
	var granted []string
	if c.HasGrant() {
		granted = append(ops.Granted(c.Grant), "send_direct") // a reply needs no grant
	}
	for _, op := range abi.Operations() {
		if d, ok := declarations[op.Import]; ok && (c.IsOperator() || op.Grant == abi.GrantNone || slices.Contains(granted, op.Name)) {
			tools = append(tools, tool{declaration: d, name: op.Import, set: setOf(op), op: op.Name, readOnly: !op.Writes})
		}
	}
	return tools
}

func setOf(op abi.Operation) string {
	switch {
	case strings.HasPrefix(op.Name, "state_"):
		return "state"
	case strings.HasSuffix(op.Name, "watch"):
		return "watch"
	case op.Grant == abi.GrantTools:
		return setPlugins
	case op.Grant == abi.GrantWorkspace:
		return "vault"
	case op.Grant == abi.GrantAwareness && op.Writes:
		return "lifecycle"
	case op.Grant == abi.GrantAwareness || !op.Extension:
		return "core"
	}
	return strings.TrimPrefix(string(op.Grant), "workspace.")
}

// Models take names of 64 characters with no dot, and clients put "mcp__macp__" in front.
const (
	maxNameBytes = 52
	separator    = "__"
)

func pluginTools(offered []abi.Tool) (tools []tool) {
	taken := map[string]bool{}
	for _, t := range offered {
		name := strings.Replace(t.Name, ".", separator, 1)
		if len(name) > maxNameBytes || taken[name] {
			name = fmt.Sprintf("%.*s_%.4x", maxNameBytes-9, name, sha256.Sum256([]byte(t.Name)))
		}
		taken[name] = true
		tools = append(tools, tool{
			name: name, set: setPlugins, op: "call_tool", target: t.Name, declaration: declaration{t.Description, string(schema.Plain(t.InputSchema))},
		})
	}
	return tools
}
