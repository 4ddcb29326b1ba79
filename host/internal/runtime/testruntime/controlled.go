package testruntime

import (
	"context"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/runtime"
	"github.com/macp-host/macp-host/internal/shape"
)

// Turn is a call of on_messages that a test plays step by step, with the first delivery of its batch.
type Turn struct {
	abi.Delivery
	// In is the conversation that the host gave a concurrent guest.
	In abi.Conversation

	ctx     context.Context
	host    runtime.Operations
	steps   chan func(runtime.Operations)
	outcome chan abi.Outcome
}

// Controlled returns a guest that starts as it is told, and sends each of its turns to a channel.
func Controlled(start abi.StartOutput, turns chan<- *Turn) *Guest {
	onMessages := func(ctx context.Context, in abi.MessagesInput, host runtime.Operations) (abi.MessagesOutput, error) {
		turn := &Turn{Delivery: in.Deliveries[0], ctx: ctx, steps: make(chan func(runtime.Operations)), outcome: make(chan abi.Outcome)}
		if in.Conversation != nil {
			turn.In = *in.Conversation
		}
		for announce := turns; ; {
			select {
			case announce <- turn:
				announce = nil
			case step := <-turn.steps:
				step(host)
			case outcome := <-turn.outcome:
				outcome.DeliveryID = turn.DeliveryID
				return abi.MessagesOutput{Outcomes: []abi.Outcome{outcome}}, nil
			case <-ctx.Done():
				return abi.MessagesOutput{}, ctx.Err()
			}
		}
	}
	return &Guest{Exports: map[string]Handler{
		abi.ExportStart:    func(context.Context, []byte, runtime.Operations) (any, error) { return start, nil },
		abi.ExportMessages: Handle(onMessages),
	}}
}

// Direct returns a Turn through which any handler can make its direct calls.
func Direct(ctx context.Context, host runtime.Operations) *Turn { return &Turn{ctx: ctx, host: host} }

// Do makes a direct call.
func (t *Turn) Do(op string, input any) (result any, err error) {
	if t.host != nil {
		return t.host(t.ctx, op, shape.Encode(input))
	}
	done := make(chan struct{})
	step := func(host runtime.Operations) {
		defer close(done)
		result, err = host(t.ctx, op, shape.Encode(input))
	}
	select {
	case t.steps <- step:
		<-done
		return result, err
	case <-t.ctx.Done():
		return nil, t.ctx.Err()
	}
}

// End returns an outcome, unless the host has ended the call.
func (t *Turn) End(outcome abi.Outcome) {
	select {
	case t.outcome <- outcome:
	case <-t.ctx.Done():
	}
}

// Commit ends the turn with effects.
func (t *Turn) Commit(effects ...abi.Effect) { t.End(abi.Outcome{Effects: effects}) }

// Reply returns the effect that answers the turn's message.
func (t *Turn) Reply(content string) abi.Effect {
	return Effect("send_direct", map[string]any{"destinationAgentId": t.From.AgentID, "replyTo": t.MessageID, "content": content})
}

// Ended is closed when the call is over.
func (t *Turn) Ended() <-chan struct{} { return t.ctx.Done() }

// Effect returns an operation as an effect.
func Effect(op string, input any) abi.Effect { return abi.Effect{Op: op, Input: shape.Encode(input)} }

// Sources returns the turn's clocks and randomness. Use them only between direct calls.
func (t *Turn) Sources() runtime.Sources { return runtime.SourcesOf(t.ctx) }
