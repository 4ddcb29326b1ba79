package main

import (
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/macp-host/macp-host/internal/shape"
)

// renderJSOperations writes the JavaScript SDK's function for each operation.
func renderJSOperations(m *model) ([]byte, error) { //nolint:unparam // every renderer has this signature
	var w text
	w.line("// %s\n", generatedNotice)
	w.line("// Every operation as a direct call, which acts at once and is not undone.\n")
	w.line("import { call } from \"./link.js\";\n\n/** @import * as T from \"./types.gen.js\" */\n\nexport { call };")
	for _, op := range m.operations {
		input := "input"
		if !slices.ContainsFunc(shape.Fields(op.Input), func(f shape.Field) bool { return f.Required }) {
			input = "[input]"
		}
		w.line("\n/**\n * %s", jsComment(op.Description))
		w.line(" * @param {T.%s} %s\n * @returns {T.%s}\n */", op.Input.Name(), input, op.Result.Name())
		name := lowerFirst(strings.Replace(goName(op.Name), "HTTP", "Http", 1))
		w.line("export const %s = (input) => call(%q, input);", name, op.Name)
	}
	return w.Bytes(), nil
}

// renderJSValues writes the run-time values of the module that renderJSTypes declares.
func renderJSValues(m *model) ([]byte, error) { //nolint:unparam // every renderer has this signature
	var w text
	w.line("// %s\n\nexport const Priority = Object.freeze({ %s });", generatedNotice, priorityFields(m))
	return w.Bytes(), nil
}

func priorityFields(m *model) string {
	var fields []string
	for i, c := range m.constants[priorityType.Name()] {
		fields = append(fields, lowerFirst(c.name)+": "+strconv.Itoa(i))
	}
	return strings.Join(fields, ", ")
}

// renderJSTypes writes the TypeScript declarations of the ABI's types.
func renderJSTypes(m *model) ([]byte, error) { //nolint:unparam // every renderer has this signature
	var w text
	w.line("// %s\n\nexport const Priority: Readonly<{ %s }>;", generatedNotice, priorityFields(m))
	w.line("export type Priority = (typeof Priority)[keyof typeof Priority];")
	w.line("\n/** The input of each operation that can be an effect. */\nexport interface Effects {")
	for _, op := range m.operations {
		if op.Effect {
			w.line("  %s: %s;", op.Name, op.Input.Name())
		}
	}
	w.line("}")
	inputs, results := m.operationTypes()
	calls, outputs := m.exportTypes()
	for _, t := range structsIn(inputs, results, calls, outputs) {
		w.line("")
		if doc := m.docs[t.Name()]; doc != "" {
			w.line("/** %s */", jsComment(doc))
		}
		w.line("export interface %s {", t.Name())
		for _, f := range shape.Fields(t) {
			if doc := m.fieldDoc(t, f); doc != "" {
				w.line("  /** %s */", jsComment(doc))
			}
			switch name := jsType(f.Type, f.Enum); {
			case f.Omitted && !f.Required:
				w.line("  %s?: %s;", f.Key, name)
			case f.Type.Kind() == reflect.Pointer && !f.Required:
				w.line("  %s: %s | null;", f.Key, name)
			default:
				w.line("  %s: %s;", f.Key, name)
			}
		}
		w.line("}")
	}
	return w.Bytes(), nil
}

// jsComment keeps a glob such as **/*.go from ending the comment.
func jsComment(doc string) string { return strings.ReplaceAll(doc, "*/", `*\/`) }

func jsType(t reflect.Type, enum []string) string {
	switch t {
	case rawType:
		return "any"
	case bytesType:
		return "string"
	case priorityType:
		return t.Name()
	}
	switch t.Kind() {
	case reflect.Pointer:
		return jsType(t.Elem(), enum)
	case reflect.Slice:
		return "Array<" + jsType(t.Elem(), enum) + ">"
	case reflect.Map:
		return "Record<string, " + jsType(t.Elem(), nil) + ">"
	case reflect.Struct:
		return t.Name()
	case reflect.Bool:
		return "boolean"
	case reflect.String:
		if len(enum) > 0 {
			return `"` + strings.Join(enum, `" | "`) + `"`
		}
		return "string"
	case reflect.Interface:
		return "any"
	}
	return "number"
}
