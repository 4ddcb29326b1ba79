package ops

import (
	"context"
	"reflect"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
)

// Runs is the operations on coordination runs. Package runs, which is above this area, implements it.
type Runs interface {
	Send(*bus.Tx, bus.Caller, *abi.RunSendInput) (abi.RunSendResult, error)
	State(*bus.Tx, bus.Caller, *abi.RunStateInput) (abi.RunStateResult, error)
	Events(context.Context, *bus.Bus, bus.Caller, *abi.RunEventsInput) (abi.RunEventsResult, error)
}

// onRuns makes a handler of a method of Runs.
func onRuns[In, Out any](method func(Runs, *bus.Tx, bus.Caller, *In) (Out, error)) handler {
	return handler{
		input:  reflect.TypeFor[In](),
		result: reflect.TypeFor[Out](),
		run: func(runs Runs, t *bus.Tx, c bus.Caller, in any) (any, error) {
			return method(runs, t, c, in.(*In))
		},
	}
}

func runEvents(ctx context.Context, d Dispatcher, c bus.Caller, in *abi.RunEventsInput) (abi.RunEventsResult, error) {
	if in.WaitMs > 0 {
		var cancel func()
		ctx, cancel = d.UntilClosing(ctx)
		defer cancel()
	}
	return d.Runs.Events(ctx, d.Bus, c, in)
}
