package host

import (
	"context"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/ops"
	"github.com/macp-host/macp-host/internal/ask"
)

// Agent is one session on the bus, with every grant. In an input, a field left
// zero takes its default.
type Agent struct {
	dispatcher ops.Dispatcher
	caller     bus.Caller
}

// Register starts a new session for the agent. An earlier session of that id
// ends, and its pending mail passes to this one.
func (h *Host) Register(ctx context.Context, agentID string, settings abi.RegisterInput) (*Agent, error) {
	a := &Agent{h.app.Ops, h.app.Ops.Operator(agentID)}
	a.caller.NewSession = true
	session, err := a.Register(ctx, settings)
	if err != nil {
		return nil, err
	}
	a.caller.SessionID, a.caller.NewSession = session.SessionID, false
	return a, nil
}

// ID returns the agent's id.
func (a *Agent) ID() string { return a.caller.AgentID }

// Ask sends a direct message and returns the first reply to it, acknowledged.
// It waits until ctx ends, or until the message is cancelled or becomes a dead letter, which are errors.
func (a *Agent) Ask(ctx context.Context, agentID string, question abi.Draft) (abi.Delivery, error) {
	return ask.Ask(ctx, a, agentID, question)
}
