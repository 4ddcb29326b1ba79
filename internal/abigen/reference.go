package main

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/internal/shape"
)

// renderReference writes docs/reference.md.
func renderReference(m *model) ([]byte, error) { //nolint:unparam // every renderer has this signature
	var w text
	w.line("<!-- %s -->\n\n# Reference: ABI version %d\n", generatedNotice, abi.Version)
	w.line("The same in machine-readable form: [abi/macp.v1.json](../abi/macp.v1.json). A field marked * is required, or in a result")
	w.line("always present. A priority is 0 to 3, and in an input also `info`, `advisory`, `steering` or `interrupt`.")
	w.line("A name is 1 to %d bytes with no control characters.\n", shape.MaxNameBytes)

	w.line("## Operations\n\n### The bus, state, the network, files and tools\n\nAs a Wasm import, the name has `macp_` in front.\n")
	operationTable(&w, m, false)
	w.line("\n### The workspace\n\nAs a Wasm import, the name has `macp_ext_` in front. [The workspace](workspace.md) has the rules.\n")
	operationTable(&w, m, true)

	w.line("\n## Exports\n\n| Export | Input | Output |\n|---|---|---|")
	for _, e := range m.exports {
		w.line("| `%s` | %s | %s |", e.name, typeName(e.input), typeName(e.output))
	}

	w.line("\n## Reason codes\n\nA refusal is an %s.\n\n| Code | Meaning |\n|---|---|", typeName(errorType))
	for _, c := range m.constants["Code"] {
		w.line("| `%s` | %s |", c.value, c.doc)
	}

	w.line("\n## Types")
	inputs, results := m.operationTypes()
	calls, outputs := m.exportTypes()
	types := structsIn(inputs, results, calls, outputs, []reflect.Type{manifestType})
	slices.SortFunc(types, func(a, b reflect.Type) int { return strings.Compare(a.Name(), b.Name()) })
	for _, t := range types {
		if t == emptyType {
			continue
		}
		w.line("\n### %s\n\n%s\n\n| Field | Type | Notes |\n|---|---|---|", t.Name(), strings.ReplaceAll(m.docs[t.Name()], "*", `\*`))
		for _, f := range shape.Fields(t) {
			required := "*"
			if f.Omitted {
				required = ""
			}
			notes := append([]string{m.fieldDoc(t, f)}, limitsInWords(f)...)
			w.line("| `%s`%s | %s | %s |", f.Key, required, typeName(f.Type), strings.TrimSpace(strings.Join(notes, " ")))
		}
	}
	return w.Bytes(), nil
}

func operationTable(w *text, m *model, extensions bool) {
	w.line("| Operation | Input | Result | Grant | Effect | What it does |\n|---|---|---|---|---|---|")
	for _, op := range m.operations {
		if op.Extension != extensions {
			continue
		}
		description := op.Description
		if op.PluginOnly {
			description += " Only for plugins."
		}
		effect := "no"
		if op.Effect {
			effect = "yes"
		}
		w.line("| `%s` | %s | %s | %s | %s | %s |",
			op.Name, typeName(op.Input), typeName(op.Result), grantInWords(op), effect, description)
	}
}

func grantInWords(op abi.Operation) string {
	part, inWorkspace := strings.CutPrefix(string(op.Grant), "workspace.")
	switch {
	case inWorkspace && op.Writes:
		return part + ": write"
	case inWorkspace:
		return part + ": read"
	case op.Grant == abi.GrantWorkspace:
		return "read, by kind"
	}
	return string(op.Grant)
}

// typeName returns a type's name for the reference, as a link if the type is a struct.
func typeName(t reflect.Type) string {
	switch {
	case t == rawType:
		return "any JSON"
	case t == bytesType:
		return "base64"
	case t == priorityType:
		return "priority"
	case t == emptyType:
		return "`{}`"
	case t.Kind() == reflect.Pointer:
		return typeName(t.Elem())
	case t.Kind() == reflect.Slice:
		return "list of " + typeName(t.Elem())
	case t.Kind() == reflect.Map:
		return "map of " + typeName(t.Elem())
	case t.Kind() == reflect.Struct:
		return fmt.Sprintf("[%s](#%s)", t.Name(), strings.ToLower(t.Name()))
	}
	return scalarNames[t.Kind()]
}

// limitsInWords turns a field's check tag into sentences.
func limitsInWords(f shape.Field) (notes []string) {
	note := func(format string, args ...any) { notes = append(notes, fmt.Sprintf(format, args...)) }
	t := f.Type
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if f.Items > 0 {
		note("Up to %s items.", withCommas(int64(f.Items)))
	}
	switch {
	case t == priorityType:
	case f.Enum != nil:
		note("One of `%s`.", strings.Join(f.Enum, "`, `"))
	case f.Format == "name" && f.Items > 0:
		note("Each is a name.")
	case f.Format == "name":
		note("A name.")
	case f.Format == "slug":
		note("A name of `a-z`, `0-9`, `-` and `_`.")
	case f.Format == "uuid":
		note("A UUID in lower case.")
	case f.Max != nil && f.Items > 0:
		note("Each up to %s bytes.", withCommas(*f.Max))
	case f.Max != nil && (t == rawType || t.Kind() == reflect.String):
		note("Up to %s bytes.", withCommas(*f.Max))
	case f.Max != nil:
		note("From %d to %s.", *f.Min, withCommas(*f.Max))
	case f.Min != nil && t.Kind() != reflect.String:
		note("At least %d.", *f.Min)
	}
	if f.Nonblank {
		note("Not blank.")
	}
	if f.Default != "" {
		note("Default `%s`.", f.Default)
	}
	return notes
}

// withCommas formats 1000000 as 1,000,000.
func withCommas(n int64) string {
	if n < 1000 {
		return strconv.FormatInt(n, 10)
	}
	return fmt.Sprintf("%s,%03d", withCommas(n/1000), n%1000)
}
