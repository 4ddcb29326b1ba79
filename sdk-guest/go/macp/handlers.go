package macp

import (
	"errors"
	"maps"
	"time"
)

// handleStart implements on_start.
func handleStart(input []byte) ([]byte, error) {
	instance = wireStartInput{}
	if err := decode(input, &instance); err != nil {
		return nil, err
	}
	if onStart != nil {
		if err := onStart(); err != nil {
			return nil, err
		}
	}
	out := wireStartOutput{Concurrent: concurrent, ManageModels: manageModels}
	// A Go module always has every export, so tell the host which ones have no handler.
	if onMessage == nil && onTask == nil {
		out.Unhandled = append(out.Unhandled, "on_messages")
	}
	if onTimer == nil {
		out.Unhandled = append(out.Unhandled, "on_timer")
	}
	if onRun == nil {
		out.Unhandled = append(out.Unhandled, "on_run_events")
	}
	if len(tools) == 0 {
		out.Unhandled = append(out.Unhandled, "on_tool")
	}
	if onSending == nil && onSent == nil && beforeToolCall == nil {
		out.Unhandled = append(out.Unhandled, "on_hook")
	}
	return encode(&out), nil
}

// outputSoftLimit is the output size at which a batch ends early, to stay under the host's limit of 8 MiB. The host
// delivers the remaining messages again, and does not count that as a failure.
const outputSoftLimit = 4 << 20

// handleMessages implements on_messages.
func handleMessages(input []byte) ([]byte, error) {
	var in wireMessagesInput
	if err := decode(input, &in); err != nil {
		return nil, err
	}
	if onMessage == nil && onTask == nil {
		return nil, errors.New("macp: OnMessage was never called")
	}
	var out wireMessagesOutput
	earlier := changes{}
	triedTasks := map[string]bool{}
	size := 0
	for i := 0; i < len(in.Deliveries) && size < outputSoftLimit; i++ {
		c := Context{message: &in.Deliveries[i], written: changes{}, earlier: earlier, conversation: in.Conversation}
		outcome := wireOutcome{DeliveryID: c.message.DeliveryID}
		err := route(&c, *c.message, triedTasks)
		if delay, ok := errors.AsType[retryError](err); ok {
			outcome.RetryAfterMs = new(time.Duration(delay).Milliseconds())
		} else if err != nil {
			outcome.Error = new(err.Error())
			_, outcome.Permanent = errors.AsType[permanentError](err)
		} else {
			outcome.Effects = c.effects
			maps.Copy(earlier, c.written)
		}
		for _, e := range outcome.Effects {
			size += len(e.Input)
		}
		out.Outcomes = append(out.Outcomes, outcome)
		if c.endsBatch && err == nil {
			break
		}
	}
	return encode(&out), nil
}

// handleTimer implements on_timer.
func handleTimer(input []byte) ([]byte, error) {
	var in wireTimerInput
	if err := decode(input, &in); err != nil {
		return nil, err
	}
	if onTimer == nil {
		return nil, nil
	}
	c := Context{written: changes{}}
	err := onTimer(&c, Timer(in))
	if delay, ok := errors.AsType[retryError](err); ok {
		return encode(&wireTimerOutput{RetryAfterMs: new(time.Duration(delay).Milliseconds())}), nil
	}
	if err != nil {
		return nil, err
	}
	return encode(&wireTimerOutput{Effects: c.effects}), nil
}
