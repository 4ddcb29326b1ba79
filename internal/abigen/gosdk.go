package main

import (
	"reflect"
	"slices"
	"strings"

	"github.com/macp-host/macp-host/abi"
)

// This file renders the Go guest SDK. The SDK gets copies of abi's types, so that a plugin depends on nothing else.

// sdkName returns a type's name in the Go SDK. A type that plugin authors never see gets an unexported name.
func (m *model) sdkName(t reflect.Type) string {
	switch {
	case t == rawType:
		return "json.RawMessage"
	case t == bytesType:
		return "[]byte"
	case t.Kind() == reflect.Pointer:
		return "*" + m.sdkName(t.Elem())
	case t.Kind() == reflect.Slice:
		return "[]" + m.sdkName(t.Elem())
	case t.Kind() == reflect.Map:
		return "map[string]" + m.sdkName(t.Elem())
	case t == emptyType, m.onlyInExports(t):
		return "wire" + t.Name()
	}
	return t.Name()
}

func (m *model) onlyInExports(t reflect.Type) bool {
	return slices.Contains(structsIn(m.exportTypes()), t) && !slices.Contains(structsIn(m.operationTypes()), t)
}

// renderTypes writes the SDK's constants and structs.
func renderTypes(m *model) ([]byte, error) {
	w := goFile("package macp\n\nimport \"encoding/json\"")
	w.line("// Code says why an operation was refused.\ntype Code string\n\n// The reason codes.\nconst (")
	for _, c := range m.constants["Code"] {
		w.comment(c.doc)
		w.line("%s Code = %q", c.name, c.value)
	}
	w.line(")\n\n// Priority orders mail.\ntype Priority int\n\n// The priorities, lowest first.\nconst (")
	for i, c := range m.constants["Priority"] {
		w.comment(c.doc)
		w.line("%s Priority = %d", c.name, i)
	}
	w.line(")\n")
	for _, group := range m.stringGroups {
		w.comment(group.doc)
		w.line("const (")
		for _, c := range group.constants {
			w.comment(c.doc)
			w.line("%s = %q", c.name, c.value)
		}
		w.line(")\n")
	}

	inputs, results := m.operationTypes()
	calls, outputs := m.exportTypes()
	types := structsIn(inputs, results, calls, outputs)
	for i := 0; i < len(types); i++ {
		t := types[i]
		w.comment(strings.Replace(m.docs[t.Name()], t.Name(), m.sdkName(t), 1))
		w.line("type %s struct {", m.sdkName(t))
		for f := range t.Fields() {
			if !f.Anonymous {
				w.comment(m.docs[t.Name()+"."+f.Name])
				w.line("%s %s `json:%q`", f.Name, m.sdkName(f.Type), f.Tag.Get("json"))
				continue
			}
			w.line("%s", f.Name)
			if !slices.Contains(types, f.Type) {
				types = append(types, f.Type) // an embedded struct needs a declaration too
			}
		}
		w.line("}\n")
	}
	return w.gofmt()
}

// renderOperations writes a function for each operation, and makes the input of each effect an Effect.
func renderOperations(m *model) ([]byte, error) {
	w := goFile("package macp")
	for _, op := range m.operations {
		name := goName(op.Name)
		w.comment(name + " " + lowerFirst(op.Description))
		parameter, argument := "in "+m.sdkName(op.Input), "&in"
		if op.Input == emptyType {
			parameter, argument = "", "&wireEmpty{}"
		}
		if op.Result == emptyType {
			w.line("func %s(%s) error {\nreturn readReply(import%s(encode(%s)), &wireEmpty{})\n}\n", name, parameter, name, argument)
		} else {
			w.line("func %s(%s) (result %s, err error) {\nerr = readReply(import%s(encode(%s)), &result)\nreturn result, err\n}\n",
				name, parameter, m.sdkName(op.Result), name, argument)
		}
		switch {
		case op.Effect && op.Input == emptyType:
			w.line("// %sInput is %s as an Effect.\ntype %[1]sInput struct{}\n", name, op.Name)
			w.line("func (%sInput) effect() (string, []byte) { return %q, nil }\n", name, op.Name)
		case op.Effect:
			w.line("func (in %s) effect() (string, []byte) { return %q, encode(&in) }\n", m.sdkName(op.Input), op.Name)
		}
	}
	return w.gofmt()
}

// renderImports writes the Wasm import of each operation.
func renderImports(m *model) ([]byte, error) {
	w := goFile("//go:build wasip1\n\npackage macp\n\nimport \"github.com/macp-host/macp-host/sdk-guest/go/internal/extism\"")
	for _, op := range m.operations {
		w.line("//go:wasmimport %s %s\nfunc host%s(input uint64) uint64\n", abi.ImportModule, op.Import, goName(op.Name))
		w.line("func import%s(input []byte) []byte {", goName(op.Name))
		w.line("block := extism.Put(input)\nreturn extism.Take(block, host%s(block))\n}\n", goName(op.Name))
	}
	return w.gofmt()
}

// renderNativeImports writes the imports for a native build, which call package macptest in place of the host.
func renderNativeImports(m *model) ([]byte, error) {
	w := goFile("//go:build !wasip1\n\npackage macp\n\nimport \"github.com/macp-host/macp-host/sdk-guest/go/internal/link\"")
	for _, op := range m.operations {
		w.line("func import%s(input []byte) []byte { return link.Import(%q, input) }\n", goName(op.Name), op.Name)
	}
	return w.gofmt()
}
