package main

import (
	"reflect"

	"github.com/macp-host/macp-host/internal/shape"
)

// renderCodecs writes the Go SDK's JSON encoders and decoders. They avoid reflection, which is slow in Wasm. Each
// type gets only the direction that a guest needs.
func renderCodecs(m *model) ([]byte, error) {
	w := goFile("package macp\n\nimport \"github.com/macp-host/macp-host/sdk-guest/go/internal/wire\"")
	inputs, results := m.operationTypes()
	calls, outputs := m.exportTypes()
	for _, t := range structsIn(inputs, outputs) {
		w.line("func (v *%s) encode(w *wire.Writer) {\nw.Open('{')", m.sdkName(t))
		for _, f := range shape.Fields(t) {
			if f.Omitted {
				w.line("if %s {", isSet(f.Type, "v."+f.Name))
			}
			w.line("w.Key(%q)", f.Key)
			encodeValue(w, f.Type, "v."+f.Name)
			if f.Omitted {
				w.line("}")
			}
		}
		w.line("w.Close('}')\n}\n")
	}
	for _, t := range structsIn(results, calls) {
		w.line("func (v *%s) decode(r *wire.Reader) {\nr.Object(func(key string) {\nswitch key {", m.sdkName(t))
		for _, f := range shape.Fields(t) {
			w.line("case %q:", f.Key)
			m.decodeValue(w, f.Type, "v."+f.Name)
		}
		w.line("default:\nr.Raw()\n}\n})\n}\n")
	}
	return w.gofmt()
}

// isSet returns a Go expression that is true if v, of type t, is not the zero value.
func isSet(t reflect.Type, v string) string {
	switch t.Kind() {
	case reflect.String:
		return v + ` != ""`
	case reflect.Bool:
		return v
	case reflect.Pointer, reflect.Slice, reflect.Map:
		return v + " != nil"
	}
	return v + " != 0"
}

// scalars maps a kind to the method of wire's reader and writer that handles it, and to that method's Go type.
var scalars = map[reflect.Kind]struct{ method, goType string }{
	reflect.String:  {"String", "string"},
	reflect.Bool:    {"Bool", "bool"},
	reflect.Float64: {"Float", "float64"},
	reflect.Int:     {"Int", "int64"},
	reflect.Int64:   {"Int", "int64"},
}

// convert returns a Go expression that converts value between two types, if they differ.
func convert(to, from, value string) string {
	if to == from {
		return value
	}
	return to + "(" + value + ")"
}

func encodeValue(w *text, t reflect.Type, v string) {
	switch {
	case t == rawType:
		w.line("w.Raw(%s)", v)
	case t == bytesType:
		w.line("w.Base64(%s)", v)
	case t.Kind() == reflect.Map:
		w.line("w.Strings(%s)", v)
	case t.Kind() == reflect.Pointer:
		encodeValue(w, t.Elem(), "*"+v)
	case t.Kind() == reflect.Struct:
		w.line("(%s).encode(w)", v)
	case t.Kind() == reflect.Slice:
		w.line("w.Open('[')\nfor _, item := range %s {", v)
		encodeValue(w, t.Elem(), "item")
		w.line("}\nw.Close(']')")
	default:
		scalar := scalars[t.Kind()]
		w.line("w.%s(%s)", scalar.method, convert(scalar.goType, t.Name(), v))
	}
}

func (m *model) decodeValue(w *text, t reflect.Type, v string) {
	switch {
	case t == rawType:
		w.line("%s = []byte(r.Raw())", v)
	case t == bytesType:
		w.line("%s = r.Base64()", v)
	case t.Kind() == reflect.Pointer:
		w.line("%s = new(%s)", v, m.sdkName(t.Elem()))
		m.decodeValue(w, t.Elem(), "(*"+v+")")
	case t.Kind() == reflect.Struct:
		w.line("%s.decode(r)", v)
	case t.Kind() == reflect.Slice:
		w.line("r.Array(func() {\nvar item %s", m.sdkName(t.Elem()))
		m.decodeValue(w, t.Elem(), "item")
		w.line("%s = append(%[1]s, item)\n})", v)
	case t.Kind() == reflect.Map:
		w.line("%s = %s{}\nr.Object(func(key string) {\nvar item %s", v, m.sdkName(t), m.sdkName(t.Elem()))
		m.decodeValue(w, t.Elem(), "item")
		w.line("%s[key] = item\n})", v)
	default:
		scalar := scalars[t.Kind()]
		w.line("%s = %s", v, convert(t.Name(), scalar.goType, "r."+scalar.method+"()"))
	}
}
