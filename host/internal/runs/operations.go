package runs

import (
	"cmp"
	"context"
	"slices"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/runs/modes"
)

// RunSend implements the operation run_send. An agent sends only from its own seats. The operator may send as anyone.
func RunSend(t *bus.Tx, c bus.Caller, in *abi.RunSendInput) (abi.RunSendResult, error) {
	sender, err := senderFor(t, c, in.RunID, in.From)
	if err != nil {
		return abi.RunSendResult{}, err
	}
	m := in.RunMessage
	m.From = sender
	return Send(t, in.RunID, m)
}

// RunEvents implements the operation run_events.
func RunEvents(ctx context.Context, b *bus.Bus, c bus.Caller, in *abi.RunEventsInput) (abi.RunEventsResult, error) {
	page, _, err := Await(ctx, b, *in, func(t *bus.Tx) error {
		if _, err := t.Identify(c); err != nil {
			return err
		}
		return checkMayRead(t, c, in.RunID)
	})
	return page, err
}

// RunState implements the operation run_state.
func RunState(t *bus.Tx, c bus.Caller, in *abi.RunStateInput) (abi.RunStateResult, error) {
	if err := checkMayRead(t, c, in.RunID); err != nil {
		return abi.RunStateResult{}, err
	}
	run, err := Find(t, in.RunID)
	if err != nil {
		return abi.RunStateResult{}, err
	}
	return summarize(t, run)
}

// senderFor returns the participant that the caller sends as. From may be empty if the caller has only one seat.
func senderFor(t *bus.Tx, c bus.Caller, runID, from string) (string, error) {
	if c.IsOperator() {
		return cmp.Or(from, c.AgentID), nil
	}
	seats, err := seatsOf(t, c, runID)
	switch {
	case err != nil:
		return "", err
	case from == "" && len(seats) > 1:
		return "", Errorf(ValidationError, "from is required: %q has %d seats in the run", c.AgentID, len(seats))
	case from == "":
		return seats[0], nil
	case !slices.Contains(seats, from):
		return "", Errorf(modes.Forbidden, "%q may not send as %q", c.AgentID, from)
	}
	return from, nil
}

func checkMayRead(t *bus.Tx, c bus.Caller, runID string) error {
	if c.IsOperator() {
		return nil
	}
	_, err := seatsOf(t, c, runID)
	return err
}

// seatsOf returns the participant ids of the caller's seats in a run. A plugin has the seats that it was bound to, and
// any other agent has the external seat with its own id. A missing run gives the same error as a run in which the
// caller has no seat.
//
// Store errors can be ignored here, since the transaction keeps the first one and fails with it.
func seatsOf(t *bus.Tx, c bus.Caller, runID string) ([]string, error) {
	var ids []string
	if c.Call != nil {
		seats, _ := t.Seats().OfRun(runID)
		for _, seat := range seats {
			if seat.AgentID == c.AgentID {
				ids = append(ids, seat.ParticipantID)
			}
		}
	} else if run, _ := t.Runs().Get(runID); run != nil {
		if _, err := externalSeat(t, run, c.AgentID); err == nil {
			ids = []string{c.AgentID}
		}
	}
	if len(ids) == 0 {
		return nil, Errorf(modes.Forbidden, "%q has no seat in run %s", c.AgentID, runID)
	}
	return ids, nil
}
