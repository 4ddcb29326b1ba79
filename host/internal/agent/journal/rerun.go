package journal

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/ops"
	"github.com/macp-host/macp-host/host/internal/runtime"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/shape"
)

// Guest is a plugin on which to run a recorded turn again.
type Guest struct {
	Module runtime.Module
	Start  abi.StartInput
	Log    *runtime.Log
}

// Rerun is what has come of running a recorded turn again.
type Rerun struct {
	// Calls counts the recorded calls that the guest has made.
	Calls int `json:"calls"`
	// Output is what the guest has returned, and Error is why it has crashed.
	Output json.RawMessage `json:"output,omitzero"`
	Error  string          `json:"error,omitzero"`
	// Stopped is the turn's status if the guest has come to where the recorded attempt was stopped, and Cause says why that was.
	Stopped string `json:"stopped,omitzero"`
	Cause   string `json:"cause,omitzero"`
	// Difference is nil if the guest has made the recorded calls, and no others.
	Difference *Difference `json:"difference,omitzero"`
	// StartOps lists the operations that the guest has called as it started. No journal has their results.
	StartOps []string `json:"startOps,omitzero"`
}

// Rerun runs the turn's last attempt on a new instance. Nothing that the guest does leaves the process.
func (r *Recording) Rerun(ctx context.Context, guest Guest) (result Rerun, err error) {
	j, err := Replay(r)
	if err != nil {
		return result, err
	}
	instance, err := result.start(ctx, guest, j.Start())
	if err != nil {
		return result, fmt.Errorf("the plugin did not start: %w", err)
	}
	defer instance.Close()

	var progress runtime.Progress
	var made *madeCall
	host := func(ctx context.Context, op string, input []byte) (any, error) {
		if op == opRequest {
			progress.Begin()(true) // the limits of the recorded attempt may have been renewed at each model call
		}
		wasStopped := j.stopped != nil
		value, err := j.Do(ctx, op, input)
		if _, differs := errors.AsType[*Difference](err); differs && !wasStopped {
			made = j.parseCall(op, input)
		}
		return value, err
	}
	output, callErr := instance.Call(runtime.WithProgress(runtime.WithSources(ctx, j), &progress), r.exportName(), r.Input, host)
	if ctx.Err() != nil {
		return result, ctx.Err()
	}
	result.noteEnd(j, output, callErr)
	// A turn stops at the write that is in doubt, though its attempt may have gone on until it tried that write again.
	if result.Stopped != store.TurnInDoubt {
		result.Difference, err = r.difference(j, made)
	}
	return result, err
}

func (result *Rerun) noteEnd(j *Journal, output []byte, callErr error) {
	for _, s := range j.steps {
		if s.matched {
			result.Calls++
		}
	}
	if callErr == nil {
		callErr = shape.DecodeKnown(output, new(abi.Empty))
	}
	switch stop, isStop := errors.AsType[*Stop](j.stopped); {
	case isStop:
		result.Stopped = stop.Status
		result.Cause = stop.Cause
	case j.stopped != nil:
	case callErr != nil:
		result.Error = callErr.Error()
	case len(output) > 0:
		result.Output = shape.Encode(json.RawMessage(output)) // without the guest's spacing, as a Recording's is once it was sent
	}
}

// start starts an instance as the scheduler does for a turn.
func (result *Rerun) start(ctx context.Context, guest Guest, sources *Start) (runtime.Instance, error) {
	ctx = runtime.WithSources(ctx, sources)
	host := func(ctx context.Context, op string, input []byte) (any, error) {
		sources.Run()
		if !slices.Contains(result.StartOps, op) {
			result.StartOps = append(result.StartOps, op)
		}
		return answerAtStart(ctx, sources, op, input)
	}
	instance, err := guest.Module.Instantiate(ctx, guest.Log, host)
	if err != nil || !instance.Exports(abi.ExportStart) {
		return instance, err
	}
	if _, err := instance.Call(ctx, abi.ExportStart, shape.Encode(guest.Start), host); err != nil {
		instance.Close()
		return nil, err
	}
	return instance, nil
}

// answerAtStart answers as an empty bus with no network would.
func answerAtStart(ctx context.Context, sources *Start, op string, input []byte) (any, error) {
	request, err := ops.Parse(op, input)
	if err != nil {
		return nil, err
	}
	switch in := request.Input().(type) {
	case *abi.HTTPStartInput, *abi.HTTPRequestInput, *abi.CallToolInput:
		return nil, abi.Errorf(abi.ErrUnavailable, "a replay has no result for a call of %s that the plugin makes as it starts", op)
	case *abi.WaitInput:
		err = sources.Sleep(ctx, time.Duration(in.TimeoutMs)*time.Millisecond)
	}
	return request.NewResult(), err
}
