package main

// renderC writes the C SDK's function for each operation.
func renderC(m *model) ([]byte, error) { //nolint:unparam // every renderer has this signature
	var w text
	w.line("// %s\n", generatedNotice)
	w.line("// Every operation as a direct call, which acts at once and is not undone:\n//")
	w.line("//     macp_result macp_op_NAME(macp_json input);\n//")
	w.line("// A field marked * is required, or in a result always present.")
	for _, op := range m.operations {
		w.line("\n%s", operationComment("//", op))
		w.line("MACP__OPERATION(macp_op_%s, %[1]q, %q)", op.Name, op.Import)
	}
	return w.Bytes(), nil
}
