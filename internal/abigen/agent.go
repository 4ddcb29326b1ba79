package main

// renderAgent gives the embedding API a method for each operation.
func renderAgent(m *model) ([]byte, error) {
	w := goFile(`package host

import (
	"context"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/ops"
)`)
	for _, op := range m.operations {
		if op.PluginOnly {
			continue
		}
		name := goName(op.Name)
		w.comment(name + " " + lowerFirst(op.Description))
		parameter, argument := ", in abi."+op.Input.Name(), "in"
		if op.Input == emptyType {
			parameter, argument = "", "abi.Empty{}"
		}
		call := "ops.Typed[abi." + op.Result.Name() + "](ctx, a.dispatcher, a.caller, %q, " + argument + ")"
		if op.Result == emptyType {
			w.line("func (a *Agent) %s(ctx context.Context%s) error {\n_, err := "+call+"\nreturn err\n}\n", name, parameter, op.Name)
		} else {
			w.line("func (a *Agent) %s(ctx context.Context%s) (abi.%s, error) {\nreturn "+call+"\n}\n", name, parameter, op.Result.Name(), op.Name)
		}
	}
	return w.gofmt()
}
