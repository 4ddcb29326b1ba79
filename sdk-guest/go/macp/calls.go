package macp

import (
	"cmp"
	"errors"
	"maps"
	"time"

	"github.com/macp-host/macp-host/sdk-guest/go/internal/wire"
)

type (
	encodable interface{ encode(*wire.Writer) }
	decodable interface{ decode(*wire.Reader) }
)

func encode(v encodable) []byte {
	w := wire.Writer{Bytes: make([]byte, 0, 640)}
	v.encode(&w)
	return w.Bytes
}

func decode(data []byte, v decodable) error {
	r := wire.NewReader(data)
	v.decode(r)
	return r.Err
}

// readReply reads the host's answer to an operation.
func readReply(reply []byte, result decodable) (refusal error) {
	r := wire.NewReader(reply)
	r.Object(func(key string) {
		switch key {
		case "ok":
			result.decode(r)
		case "error":
			e := new(Error)
			e.decode(r)
			refusal = e
		default:
			r.Raw()
		}
	})
	return cmp.Or(r.Err, refusal)
}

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
	// Go exports every function that is marked, whether it has a handler or not.
	var out wireStartOutput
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

// outputSoftLimit is where a batch is cut short, to stay under the host's
// 8 MiB. The rest is delivered again at no penalty.
const outputSoftLimit = 4 << 20

func handleMessages(input []byte) ([]byte, error) {
	var in wireMessagesInput
	if err := decode(input, &in); err != nil {
		return nil, err
	}
	if onMessage == nil && onTask == nil {
		return nil, errors.New("macp: OnMessage was never called")
	}
	var out wireMessagesOutput
	earlier, tried, size := changes{}, map[string]bool{}, 0
	for i := 0; i < len(in.Deliveries) && size < outputSoftLimit; i++ {
		c := Context{message: &in.Deliveries[i], written: changes{}, earlier: earlier}
		outcome := wireOutcome{DeliveryID: c.message.DeliveryID}
		err := route(&c, *c.message, tried)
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
		if c.unsure && err == nil {
			break // only the commit can tell what the next handler is to read
		}
	}
	return encode(&out), nil
}

func handleTimer(input []byte) ([]byte, error) {
	var in wireTimerInput
	if err := decode(input, &in); err != nil || onTimer == nil {
		return nil, err
	}
	c := Context{written: changes{}}
	err := onTimer(&c, Timer(in))
	if delay, ok := errors.AsType[retryError](err); ok {
		c.effects, err = nil, nil
		c.Do(ScheduleInput{Name: in.Name, AfterMs: time.Duration(delay).Milliseconds(), Data: in.Data})
	}
	if err != nil {
		return nil, err
	}
	return encode(&wireTimerOutput{Effects: c.effects}), nil
}
