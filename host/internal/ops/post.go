package ops

import (
	"context"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/shape"
)

// Post sends a trigger's message, which hooks see like any other. It sends only if isNew returns true in the same transaction.
// Nobody can retry the send, so a full queue or an ended session makes the message a dead letter.
func (d Dispatcher) Post(ctx context.Context, trigger string, m abi.Outgoing, isNew func(*bus.Tx) (bool, error)) (abi.SendResult, error) {
	c := bus.Caller{
		Kind:    bus.TriggerCaller,
		AgentID: bus.HostPrefix + trigger,
		Effect:  &bus.EffectOptions{GivesUp: func(*store.Session) bool { return true }},
	}
	r := sendRequest(m)
	if err := shape.Check(r.input); err != nil {
		return abi.SendResult{}, Invalid(err)
	}
	if err := d.Screen(ctx, c, r); err != nil {
		return abi.SendResult{}, err
	}
	var sent abi.SendResult
	err := d.Bus.Write(ctx, func(t *bus.Tx) error {
		sent = abi.SendResult{} // the transaction may be retried
		send, err := isNew(t)
		if err != nil || !send {
			return err
		}
		result, err := r.op.run(d.Runs, t, c, r.input)
		if err != nil {
			return err
		}
		d.Sent(t, c, r, result)
		sent = result.(abi.SendResult)
		return nil
	})
	if err != nil {
		return abi.SendResult{}, err
	}
	return sent, nil
}

func sendRequest(m abi.Outgoing) Request {
	if m.ChannelID != "" {
		return Request{operations["send_channel"], &abi.SendChannelInput{ChannelID: m.ChannelID, Draft: m.Draft}}
	}
	return Request{operations["send_direct"], &abi.SendDirectInput{DestinationAgentID: m.DestinationAgentID, Draft: m.Draft}}
}
