package runs

import (
	"cmp"
	"context"
	"slices"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/runs/modes"
)

// seatsOf lists the participants that an agent is in a run: for a plugin the
// seats that it was given, and for another agent the one with its own id. It
// does not tell a run that is missing from one that is none of the caller's.
func seatsOf(t *bus.Tx, c bus.Caller, runID string) (ids []string, err error) {
	if c.Call != nil {
		seats, _ := t.Seats().OfRun(runID) // an error sticks
		for _, seat := range seats {
			if seat.AgentID == c.AgentID {
				ids = append(ids, seat.ParticipantID)
			}
		}
	} else if run, _ := t.Runs().Get(runID); run != nil {
		if seat, _ := outsidersSeat(t, run, c.AgentID); seat != nil {
			ids = []string{c.AgentID}
		}
	}
	if ids == nil {
		return nil, Errorf(modes.Forbidden, "%q has no seat in run %s", c.AgentID, runID)
	}
	return ids, nil
}

func mayRead(t *bus.Tx, c bus.Caller, runID string) (err error) {
	if !c.IsOperator() {
		_, err = seatsOf(t, c, runID)
	}
	return err
}

// RunSend is the operation run_send. The operator may send as anyone.
func RunSend(t *bus.Tx, c bus.Caller, in *abi.RunSendInput) (result abi.RunSendResult, err error) {
	m := in.RunMessage
	if c.IsOperator() {
		m.From = cmp.Or(m.From, c.AgentID)
		return Send(t, in.RunID, m)
	}
	switch seats, err := seatsOf(t, c, in.RunID); {
	case err != nil:
		return result, err
	case m.From == "" && len(seats) > 1:
		return result, Errorf(ValidationError, "from is required: %q has %d seats in the run", c.AgentID, len(seats))
	case m.From == "":
		m.From = seats[0]
	case !slices.Contains(seats, m.From):
		return result, Errorf(modes.Forbidden, "%q may not send as %q", c.AgentID, m.From)
	}
	return Send(t, in.RunID, m)
}

// RunEvents is the operation run_events.
func RunEvents(ctx context.Context, b *bus.Bus, c bus.Caller, in *abi.RunEventsInput) (abi.RunEventsResult, error) {
	page, _, err := Await(ctx, b, *in, func(t *bus.Tx) error {
		_, err := t.Identify(c)
		return cmp.Or(err, mayRead(t, c, in.RunID))
	})
	return page, err
}

// RunState is the operation run_state.
func RunState(t *bus.Tx, c bus.Caller, in *abi.RunStateInput) (result abi.RunStateResult, err error) {
	if err := mayRead(t, c, in.RunID); err != nil {
		return result, err
	}
	run, err := Find(t, in.RunID)
	if err != nil {
		return result, err
	}
	if result.Run, err = summarize(t, run); err == nil {
		result.Session, err = viewOf(t, run)
	}
	return result, err
}
