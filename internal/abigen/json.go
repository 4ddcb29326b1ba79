package main

import (
	"reflect"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/internal/shape"
)

type object = map[string]any

// renderJSON describes the ABI for other tools. Types are JSON Schema, with
// x-maxBytes where a limit counts bytes and not characters.
func renderJSON(m *model) ([]byte, error) {
	var operations, exports, errors []object
	for _, op := range m.operations {
		operations = append(operations, object{
			"name":        op.Name,
			"import":      op.Import,
			"description": op.Description,
			"grant":       op.Grant,
			"writes":      op.Writes,
			"effect":      op.Effect,
			"pluginOnly":  op.PluginOnly,
			"extension":   op.Extension,
			"input":       ref(op.Input),
			"result":      ref(op.Result),
		})
	}
	for _, e := range m.exports {
		exports = append(exports, object{"name": e.name, "input": ref(e.input), "output": ref(e.output)})
	}
	for _, c := range m.constants["Code"] {
		errors = append(errors, object{"reasonCode": c.value, "description": c.doc})
	}
	inputs, results := m.operationTypes()
	calls, outputs := m.exportTypes()
	defs := object{}
	for _, t := range structsIn(inputs, results, calls, outputs, []reflect.Type{manifestType}) {
		defs[t.Name()] = m.structSchema(t)
	}
	data, err := json.Marshal(object{
		"abi":          abi.Version,
		"importModule": abi.ImportModule,
		"operations":   operations,
		"exports":      exports,
		"errors":       errors,
		"error":        ref(errorType),
		"manifest":     ref(manifestType),
		"$defs":        defs,
	}, json.Deterministic(true), jsontext.WithIndent("  "))
	return append(data, '\n'), err
}

func ref(t reflect.Type) object { return object{"$ref": "#/$defs/" + t.Name()} }

func (m *model) structSchema(t reflect.Type) object {
	properties, required := object{}, []string{}
	for _, f := range shape.Fields(t) {
		schema := valueSchema(f.Type, f.Rule)
		if f.Type.Kind() == reflect.Pointer && !f.Omitted {
			schema = object{"anyOf": []object{schema, {"type": "null"}}}
		}
		if doc := m.fieldDoc(t, f); doc != "" {
			schema["description"] = doc
		}
		if f.Default != "" {
			schema["default"] = jsontext.Value(defaultJSON(f))
		}
		properties[f.Key] = schema
		if !f.Omitted {
			required = append(required, f.Key)
		}
	}
	return object{"type": "object", "description": m.docs[t.Name()], "properties": properties, "required": required}
}

func defaultJSON(f shape.Field) string {
	if f.Type.Kind() == reflect.String {
		return strconv.Quote(f.Default)
	}
	return f.Default
}

func valueSchema(t reflect.Type, r shape.Rule) object {
	schema := object{}
	bound := func(key string, n *int64) {
		if n != nil {
			schema[key] = *n
		}
	}
	switch {
	case t == rawType:
		bound("x-maxBytes", r.Max)
	case t == bytesType:
		return object{"type": "string", "contentEncoding": "base64"}
	case t == priorityType:
		schema["enum"] = []any{0, 1, 2, 3, abi.Info.String(), abi.Advisory.String(), abi.Steering.String(), abi.Interrupt.String()}
	case t.Kind() == reflect.Pointer:
		return valueSchema(t.Elem(), r)
	case t.Kind() == reflect.Struct:
		return ref(t)
	case t.Kind() == reflect.Map:
		return object{"type": "object", "additionalProperties": valueSchema(t.Elem(), shape.Rule{})}
	case t.Kind() == reflect.Slice:
		schema = object{"type": "array", "items": valueSchema(t.Elem(), r)}
		if r.Items > 0 {
			schema["maxItems"] = r.Items
		}
	case t.Kind() == reflect.String:
		schema["type"] = "string"
		bound("x-maxBytes", r.Max)
		if r.NotEmpty() {
			schema["minLength"] = 1
		}
		if r.Enum != nil {
			schema["enum"] = r.Enum
		}
		if pattern := r.Pattern(); pattern != "" {
			schema["pattern"] = pattern
		}
	default:
		schema["type"] = scalarNames[t.Kind()]
		bound("minimum", r.Min)
		bound("maximum", r.Max)
	}
	return schema
}

var scalarNames = map[reflect.Kind]string{
	reflect.String:  "string",
	reflect.Bool:    "boolean",
	reflect.Int:     "integer",
	reflect.Int64:   "integer",
	reflect.Float64: "number",
}
