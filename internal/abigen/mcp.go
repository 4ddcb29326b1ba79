package main

import (
	"regexp"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/macp-host/macp-host/abi"
)

// assistantTool is an operation as an MCP tool.
type assistantTool struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Schema      object `json:"parameters"`
}

var (
	aboutPlugins = regexp.MustCompile(` A plugin [^.]*\.`)
	statedValue  = regexp.MustCompile(` ?(Default: \w+|By default the agent's id)\.`)
)

// assistantTools leaves out what only a plugin can do. That includes having a seat in a run.
func (m *model) assistantTools() (tools []assistantTool) {
	for _, op := range m.operations {
		if op.PluginOnly || op.Grant == abi.GrantRuns {
			continue
		}
		schema := m.promptSchema(op.Input)
		for key, property := range schema["properties"].(object) {
			forAssistants(op, key, property.(object))
		}
		tools = append(tools, assistantTool{op.Import, unquoted(aboutPlugins.ReplaceAllString(op.Description, "")), schema})
	}
	return tools
}

// forAssistants changes a property where the MCP door differs from the others.
func forAssistants(op abi.Operation, key string, property object) {
	doc, _ := property["description"].(string)
	ofType := func(name string) object { return object{"type": name} }
	switch {
	case key == "channelId" && op.Name != "watch":
		property["description"] = "By default the project's channel."
	case op.Name == "register" && key != "profileSlug":
		property["description"] = statedValue.ReplaceAllString(doc, "") + " By default as at the start."
	case strings.HasSuffix(doc, priorityLegend):
		delete(property, "type")
		property["anyOf"] = []object{
			{"type": "string", "enum": []string{abi.Info.String(), abi.Advisory.String(), abi.Steering.String(), abi.Interrupt.String()}},
			{"type": "integer", "minimum": abi.Info, "maximum": abi.Interrupt},
		}
	case key == "arguments":
		property["type"] = "object"
	case property["type"] == nil: // strict clients want a type for every value
		property["anyOf"] = []object{ofType("string"), ofType("number"), ofType("boolean"), ofType("object"), {"type": "array", "items": object{}}}
	}
}

// renderMCPTools writes the descriptions and schemas that the MCP server lists.
func renderMCPTools(m *model) ([]byte, error) {
	w := goFile("package mcpserver")
	w.line("var declarations = map[string]declaration{")
	for _, tool := range m.assistantTools() {
		schema, err := json.Marshal(tool.Schema, json.Deterministic(true))
		if err != nil {
			return nil, err
		}
		w.line("%q: {\ndescription: %q,\nschema: %#q,\n},", tool.Name, tool.Description, schema)
	}
	w.line("}")
	return w.gofmt()
}

// renderOpenClawTools writes the same for OpenClaw, which must know them before any process runs.
func renderOpenClawTools(m *model) ([]byte, error) {
	var w text
	w.line("// %s\n\n/** @type {{ name: string, description: string, parameters: any }[]} */", generatedNotice)
	w.line("export const generated = [")
	for _, tool := range m.assistantTools() {
		if tool.Name == "macp_register" || tool.Name == "macp_deregister" {
			continue // the plugin keeps the session
		}
		text, err := json.Marshal(tool, json.Deterministic(true))
		if err != nil {
			return nil, err
		}
		w.line("  %s,", text)
	}
	w.line("];")
	return w.Bytes(), nil
}
