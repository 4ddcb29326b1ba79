package scheduler

import (
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/store"
)

// Runs is what the scheduler needs from coordination runs. Package runs, which is above this area, implements it.
type Runs interface {
	// Input returns the input of on_run_events for a seat, and whether it reaches the end of the run's log.
	Input(t *bus.Tx, seat *store.Seat) (input abi.RunCall, complete bool, err error)
	// Advance moves a seat past the events of an input.
	Advance(t *bus.Tx, seat store.Seat, input *abi.RunCall) error
	// Leave takes a seat out of its run.
	Leave(t *bus.Tx, seat store.Seat, reason string) error
	// IsLate reports whether a message was refused only because the run had moved on.
	IsLate(refusal error) bool
}

var errNoRunHandler = errors.New("it has no handler for runs")

// handleRunEvents calls on_run_events with the events that a seat has not seen.
func (a *agent) handleRunEvents(c bus.Caller, seat store.Seat) {
	events := &runEvents{runs: a.scheduler.options.Runs, seat: seat, log: a.log}
	err := a.bus.Read(a.ctx, func(t *bus.Tx) (err error) {
		events.input, events.reachesEnd, err = events.runs.Input(t, &events.seat)
		return err
	})
	if err != nil {
		a.log.Warn("cannot read a run; trying again", "run", seat.RunID, "error", err)
		a.pause(a.timing.Retry, a.quit)
		return
	}
	turns := []*turn{{id: store.TurnID{RunID: seat.RunID}, kind: runTurn, work: events, attempt: seat.Attempts + 1}}
	turns[0].conversation = store.ConversationOf(abi.Conversation{RunID: seat.RunID})
	key := fmt.Sprint(store.RunTurn, "/", seat.RunID, "/", seat.ParticipantID, "/", events.seat.Position)
	turns[0].identity.Journal = store.Journal{Kind: store.RunTurn, Key: key, Subject: seat.RunID}
	var out abi.RunOutput
	_ = a.execute(a.ctx, c, call{
		export: abi.ExportRunEvents,
		turns:  turns,
		input:  events.input,
		output: &out,
		answered: func() ([]*turn, error) {
			turns[0].outcome = outcome{
				effects:      parseEffects(out.Effects),
				err:          failure(out.Error),
				permanent:    out.Permanent,
				retryAfterMs: out.RetryAfterMs,
			}
			if !a.guest.handles(abi.ExportRunEvents) {
				turns[0].outcome = outcome{err: errNoRunHandler, permanent: true}
			}
			return turns, nil
		},
	})
}

// runEvents is the work of a turn that handles the new events of a run.
type runEvents struct {
	runs  Runs
	seat  store.Seat
	log   *slog.Logger
	input abi.RunCall
	// reachesEnd reports that input had the run's latest event when it was read.
	reachesEnd bool
}

func (*runEvents) pending(*bus.Tx) (bool, error) { return true, nil }

func (e *runEvents) complete(t *bus.Tx) error { return e.runs.Advance(t, e.seat, &e.input) }

// postpone has the plugin get the same events again, with any that come meanwhile.
func (e *runEvents) postpone(t *bus.Tx, failures int, until time.Time) error {
	seat := e.seat
	seat.Attempts = failures
	seat.Due = until
	t.Seats().Put(&seat)
	return nil
}

func (e *runEvents) giveUp(t *bus.Tx, _ int, cause error) error {
	reason := brief(cause)
	t.After(func() { e.log.Error("the plugin has left a run", "run", e.seat.RunID, "error", reason) })
	return e.runs.Leave(t, e.seat, reason)
}

// dropLateEffects deals with effects that came too late, which is no fault. If the run has moved on
// during the call, the call is made again with the new events. Otherwise the seat goes on without the effects.
func (e *runEvents) dropLateEffects(t *bus.Tx, refusal error) (isOver bool, err error) {
	run, err := t.Runs().Get(e.seat.RunID)
	if err != nil {
		return false, err
	}
	seen := e.input.Events
	if e.reachesEnd && len(seen) > 0 && run.LastSeq > seen[len(seen)-1].Seq {
		return false, nil
	}
	t.After(func() {
		e.log.Info("a call's effects are dropped, since they come too late", "run", e.seat.RunID, "error", refusal)
	})
	return true, e.complete(t)
}
