package main

import (
	"regexp"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/macp-host/macp-host/abi"
)

// assistantTool describes an operation as an MCP tool.
type assistantTool struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Schema      object `json:"parameters"`
}

var (
	// These patterns depend on the wording of the descriptions and comments in package abi.
	sentenceAboutPlugins = regexp.MustCompile(` A plugin [^.]*\.`)
	statedDefault        = regexp.MustCompile(` ?(Default: \w+|By default the agent's id)\.`)
)

// assistantTools lists the MCP tools. It leaves out what only a plugin can do, which includes taking part in a run.
func (m *model) assistantTools() (tools []assistantTool) {
	for _, op := range m.operations {
		if op.PluginOnly || op.Grant == abi.GrantRuns {
			continue
		}
		schema := m.promptSchema(op.Input)
		for key, property := range schema["properties"].(object) {
			adaptForMCP(op, key, property.(object))
		}
		description := stripBackquotes(sentenceAboutPlugins.ReplaceAllString(op.Description, ""))
		tools = append(tools, assistantTool{Name: op.Import, Description: description, Schema: schema})
	}
	return tools
}

// adaptForMCP adjusts a property's schema where MCP differs from the other entry points.
func adaptForMCP(op abi.Operation, key string, property object) {
	doc, _ := property["description"].(string)
	ofType := func(name string) object { return object{"type": name} }
	switch {
	case key == "channelId" && op.Name != "watch":
		property["description"] = "By default the project's channel."
	case op.Name == "register" && key != "profileSlug":
		property["description"] = statedDefault.ReplaceAllString(doc, "") + " By default as at the start."
	case strings.HasSuffix(doc, priorityLegend):
		delete(property, "type")
		names := []string{abi.Info.String(), abi.Advisory.String(), abi.Steering.String(), abi.Interrupt.String()}
		property["anyOf"] = []object{
			{"type": "string", "enum": names},
			{"type": "integer", "minimum": abi.Info, "maximum": abi.Interrupt},
		}
	case key == "arguments":
		property["type"] = "object"
	case property["type"] == nil: // strict clients want a type for every value
		property["anyOf"] = []object{
			ofType("string"), ofType("number"), ofType("boolean"), ofType("object"),
			{"type": "array", "items": object{}},
		}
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

// renderOpenClawTools writes the MCP tools' declarations for OpenClaw, which needs them before any process runs.
func renderOpenClawTools(m *model) ([]byte, error) {
	var w text
	w.line("// %s\n\n/** @type {{ name: string, description: string, parameters: any }[]} */", generatedNotice)
	w.line("export const generated = [")
	for _, tool := range m.assistantTools() {
		if tool.Name == "macp_register" || tool.Name == "macp_deregister" {
			continue // the OpenClaw plugin manages the session itself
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
