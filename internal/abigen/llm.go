package main

import (
	"reflect"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/internal/shape"
)

// notForModels matches the operations that are never offered to a model. With them it could lose the plugin's mail,
// rewrite its history or stop it. The run operations are included because a plugin in a run has their grant, and
// another participant's text must not be able to talk the model into a Vote or a Commitment.
var notForModels = regexp.MustCompile(
	`^(register|deregister|poll|ack|cancel|wait|ask|answer|idempotency_key|steer|(un)?schedule|(un)?watch|` +
		`(state|history|conversation|http|run)_.*|(sleep|deactivate|delete)_agent)$`,
)

// agentToolSchema is promptSchema for a hosted agent's model. That model serves one conversation, and may not name another.
func (m *model) agentToolSchema(op abi.Operation) object {
	schema := m.promptSchema(op.Input)
	delete(schema["properties"].(object), "conversation")
	return schema
}

// renderLLMOperations writes the table of operations that llm-agent can offer to a model.
func renderLLMOperations(m *model) ([]byte, error) {
	w := goFile(`package main

import "github.com/macp-host/macp-host/sdk-guest/go/macp"`)
	w.line("var operations = map[string]tool{")
	for _, op := range m.operations {
		if notForModels.MatchString(op.Name) || op.Grant == abi.GrantTools { // llm-agent offers each plugin tool separately
			continue
		}
		schema, err := json.Marshal(m.agentToolSchema(op), json.Deterministic(true))
		if err != nil {
			return nil, err
		}
		adapter := "withInput"
		if op.Input == emptyType {
			adapter = "withoutInput"
		}
		w.line("%q: {\ndescription: %q,\nschema: %#q,\nrun: %s(macp.%s),\n},",
			op.Name, stripBackquotes(op.Description), schema, adapter, goName(op.Name))
	}
	w.line("}")
	return w.gofmt()
}

// renderAdapterOperations writes the same table for the adapters of JavaScript frameworks.
func renderAdapterOperations(m *model) ([]byte, error) {
	var w text
	w.line("// %s\n\n/** @type {Record<string, { description: string, grant: string, schema: any }>} */", generatedNotice)
	w.line("export const operations = {")
	for _, op := range m.operations {
		if notForModels.MatchString(op.Name) {
			continue
		}
		entry := object{"description": stripBackquotes(op.Description), "grant": op.Grant, "schema": m.agentToolSchema(op)}
		text, err := json.Marshal(entry, json.Deterministic(true))
		if err != nil {
			return nil, err
		}
		w.line("  %s: %s,", op.Name, text)
	}
	w.line("};")
	return w.Bytes(), nil
}

// promptSchema returns a struct's JSON Schema for a model. The schema has no references, because some providers do
// not follow them. It has no size limits, because the host's error names a limit that is exceeded.
func (m *model) promptSchema(t reflect.Type) object {
	properties, required := object{}, []string{}
	for _, f := range shape.Fields(t) {
		schema, doc := m.promptValue(f.Type, f.Rule), m.fieldDoc(t, f)
		if f.Default != "" {
			doc += " Default: " + f.Default + "."
		}
		if legend, has := schema["description"].(string); has {
			doc += " " + legend
		}
		if doc != "" {
			schema["description"] = stripBackquotes(strings.TrimSpace(doc))
		}
		properties[f.Key] = schema
		if f.Required {
			required = append(required, f.Key)
		}
	}
	schema := object{"type": "object", "properties": properties}
	if len(required) > 0 {
		schema["required"] = required
	}
	return schema
}

const priorityLegend = "0 is info, 1 advisory, 2 steering, 3 interrupt."

func (m *model) promptValue(t reflect.Type, r shape.Rule) object {
	switch {
	case t == priorityType:
		return object{"type": "integer", "description": priorityLegend}
	case t.Kind() == reflect.Pointer:
		return m.promptValue(t.Elem(), r)
	case t.Kind() == reflect.Struct:
		return m.promptSchema(t)
	case t.Kind() == reflect.Map:
		return object{"type": "object", "additionalProperties": m.promptValue(t.Elem(), shape.Rule{})}
	case t.Kind() == reflect.Slice && t != rawType && t != bytesType:
		return object{"type": "array", "items": m.promptValue(t.Elem(), r)}
	}
	schema := valueSchema(t, r)
	delete(schema, "x-maxBytes")
	delete(schema, "minLength")
	return schema
}

// stripBackquotes removes Markdown's backquotes, which a Go raw string cannot hold.
func stripBackquotes(doc string) string { return strings.ReplaceAll(doc, "`", "") }
