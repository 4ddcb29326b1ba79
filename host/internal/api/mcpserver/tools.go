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

// ParseSets parses a comma-separated list of tool sets. An empty list, or "all", means every set.
func ParseSets(list string) (sets []string, err error) {
	names := strings.FieldsFunc(strings.ToLower(list), func(r rune) bool { return r == ',' || r == ' ' })
	for _, name := range names {
		if name != "all" && !slices.Contains(Sets, name) {
			return nil, fmt.Errorf("there is no tool set %.40q; the nearest is %q, of %s",
				name, shape.Nearest(name, Sets), strings.Join(Sets, ", "))
		}
	}
	if len(names) == 0 || slices.Contains(names, "all") {
		return slices.Clone(Sets), nil
	}
	return slices.DeleteFunc(slices.Clone(Sets), func(set string) bool { return !slices.Contains(names, set) }), nil
}

// declaration holds what a model is told about a tool.
type declaration struct{ description, schema string }

// tool is an MCP tool: one of the host's operations, a plugin's tool, or the instructions.
type tool struct {
	declaration
	name, set string
	// op names the operation to call. It is empty for the instructions.
	op string
	// target is the name of a plugin's tool, as call_tool takes it. It is empty for a built-in tool.
	target   string
	readOnly bool
}

// builtinTools lists the host's own tools that a caller can use.
func builtinTools(c bus.Caller) []tool {
	tools := []tool{{
		name:     instructionsTool,
		set:      "core",
		readOnly: true,
		declaration: declaration{
			description: "Tells you who you are on the bus, and how to work with the other agents. Call it first.",
			schema:      `{"type":"object","properties":{}}`,
		},
	}}
	var granted []string
	if c.HasGrant() {
		granted = append(ops.Granted(c.Grant), "send_direct") // a reply needs no grant
	}
	for _, op := range abi.Operations() {
		d, declared := declarations[op.Import]
		allowed := c.IsOperator() || op.Grant == abi.GrantNone || slices.Contains(granted, op.Name)
		if declared && allowed {
			tools = append(tools, tool{declaration: d, name: op.Import, set: setOf(op), op: op.Name, readOnly: !op.Writes})
		}
	}
	return tools
}

// setOf returns the tool set that an operation's tool belongs to.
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

// Models accept tool names of up to 64 characters with no dot, and clients add the prefix "mcp__macp__".
const (
	maxNameBytes = 52
	separator    = "__"
)

// pluginTools names each tool PLUGIN__TOOL. A name that is too long or is taken is cut, and gets a hash at its end.
func pluginTools(offered []abi.Tool) (tools []tool) {
	taken := map[string]bool{}
	for _, t := range offered {
		name := strings.Replace(t.Name, ".", separator, 1)
		if len(name) > maxNameBytes || taken[name] {
			suffix := fmt.Sprintf("_%.4x", sha256.Sum256([]byte(t.Name)))
			name = fmt.Sprintf("%.*s%s", maxNameBytes-len(suffix), name, suffix)
		}
		taken[name] = true
		tools = append(tools, tool{
			declaration: declaration{description: t.Description, schema: string(schema.Plain(t.InputSchema))},
			name:        name,
			set:         setPlugins,
			op:          "call_tool",
			target:      t.Name,
		})
	}
	return tools
}
