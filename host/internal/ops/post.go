package ops

import (
	"context"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/shape"
)

// Post sends a trigger's message, past the hooks as any other, if fresh says so
// in the same transaction. Nobody could try again, so at a full queue or an
// ended session it becomes a dead letter.
func (d Dispatcher) Post(ctx context.Context, trigger string, m abi.Outgoing, fresh func(*bus.Tx) (bool, error)) (sent abi.SendResult, err error) {
	c := bus.Caller{Kind: bus.TriggerCaller, AgentID: bus.HostPrefix + trigger, Effect: &bus.Effect{GivesUp: func(*store.Session) bool { return true }}}
	r := Request{operations["send_direct"], &abi.SendDirectInput{DestinationAgentID: m.DestinationAgentID, Draft: m.Draft}}
	if m.ChannelID != "" {
		r = Request{operations["send_channel"], &abi.SendChannelInput{ChannelID: m.ChannelID, Draft: m.Draft}}
	}
	if err = Invalid(shape.Check(r.input)); err == nil {
		err = d.Screen(ctx, c, r)
	}
	if err != nil {
		return sent, err
	}
	var result any
	if err := d.Bus.Write(ctx, func(t *bus.Tx) error {
		send, err := fresh(t)
		if result = nil; send && err == nil {
			if result, err = r.op.run(d.Runs, t, c, r.input); err == nil {
				d.Sent(t, c, r, result)
			}
		}
		return err
	}); err != nil {
		return sent, err
	}
	sent, _ = result.(abi.SendResult)
	return sent, nil
}
