package runs

import (
	"context"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/store"
)

// Operations implements ops.Runs.
type Operations struct{}

// Send is the operation run_send.
func (Operations) Send(t *bus.Tx, c bus.Caller, in *abi.RunSendInput) (abi.RunSendResult, error) {
	return RunSend(t, c, in)
}

// State is the operation run_state.
func (Operations) State(t *bus.Tx, c bus.Caller, in *abi.RunStateInput) (abi.RunStateResult, error) {
	return RunState(t, c, in)
}

// Events is the operation run_events.
func (Operations) Events(ctx context.Context, b *bus.Bus, c bus.Caller, in *abi.RunEventsInput) (abi.RunEventsResult, error) {
	return RunEvents(ctx, b, c, in)
}

// PluginSeats implements scheduler.Runs.
type PluginSeats struct{}

// Input returns the input of on_run_events for a seat, and whether it reaches the end of the run's log.
func (PluginSeats) Input(t *bus.Tx, seat *store.Seat) (input abi.RunCall, complete bool, err error) {
	return Feed(t, seat)
}

// Advance moves a seat past the events of a call.
func (PluginSeats) Advance(t *bus.Tx, seat store.Seat, input *abi.RunCall) error {
	return Advance(t, seat, input)
}

// Leave takes a seat out of its run.
func (PluginSeats) Leave(t *bus.Tx, seat store.Seat, reason string) error {
	return Leave(t, seat.RunID, seat.ParticipantID, reason)
}

// IsLate reports whether a message was refused only because the run had moved on.
func (PluginSeats) IsLate(refusal error) bool { return IsLate(refusal) }
