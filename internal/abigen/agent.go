package main

import "fmt"

// renderAgent writes a method of the embedding API's Agent for each operation that is not only for plugins.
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
		call := fmt.Sprintf("ops.Typed[abi.%s](ctx, a.dispatcher, a.caller, %q, %s)", op.Result.Name(), op.Name, argument)
		signature := fmt.Sprintf("func (a *Agent) %s(ctx context.Context%s)", name, parameter)
		if op.Result == emptyType {
			w.line("%s error {\n_, err := %s\nreturn err\n}\n", signature, call)
		} else {
			w.line("%s (abi.%s, error) {\nreturn %s\n}\n", signature, op.Result.Name(), call)
		}
	}
	return w.gofmt()
}
