package main

import (
	"reflect"
	"strings"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/internal/shape"
)

// renderRust writes the Rust SDK's function for each operation.
func renderRust(m *model) ([]byte, error) { //nolint:unparam // every renderer has this signature
	var w text
	w.line("// %s\n", generatedNotice)
	w.line("//! Every operation as a direct call, which acts at once and is not undone.")
	w.line("//! A field marked * is required, or in a result always present.\n")
	w.line("use crate::sys::operation;\nuse crate::{Json, Refusal};")
	for _, op := range m.operations {
		w.line("\n%s", operationComment("///", op))
		w.line("#[rustfmt::skip]\npub fn %s(input: Json) -> Result<Json, Refusal> {", op.Name)
		w.line("    operation!(%q, %q, input)\n}", op.Name, op.Import)
	}
	return w.Bytes(), nil
}

// operationComment returns a comment that lists an operation's fields, for an SDK that has no types to show them.
func operationComment(marker string, op abi.Operation) string {
	var w text
	w.comment(op.Description)
	w.line("//")
	w.comment("Takes " + fieldList(op.Input) + ". Returns " + fieldList(op.Result) + ".")
	comment := strings.TrimPrefix(strings.TrimSpace(w.String()), "//")
	return marker + strings.ReplaceAll(comment, "\n//", "\n"+marker)
}

func fieldList(t reflect.Type) string {
	var keys []string
	for _, f := range shape.Fields(t) {
		if !f.Omitted {
			f.Key += "*"
		}
		keys = append(keys, f.Key)
	}
	return "{" + strings.Join(keys, ", ") + "}"
}
