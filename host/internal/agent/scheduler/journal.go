package scheduler

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/agent/journal"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/runtime"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/clip"
	"github.com/macp-host/macp-host/internal/shape"
)

// This file joins a turn to its journal: the journal is opened before an attempt, and stored with the outcome.

// waiter is work whose turn can wait for an answer.
type waiter interface {
	// suspend has the work come again at a time, or when an answer wakes it.
	suspend(t *bus.Tx, until time.Time)
}

func (w *worker) keepsJournal(call *call) bool {
	request, isTool := call.turns[0].work.(*toolCall)
	isWanted := w.hasJournal || w.guest.inPool || w.guest.declared.Concurrent || isTool && request.key.TurnID != ""
	return isWanted && !w.spec.NoJournal && len(call.turns) == 1
}

// openJournal gives the call's turn a journal for a new attempt, if the plugin needs one.
func (w *worker) openJournal(ctx context.Context, call *call, input []byte) (err error) {
	turn := call.turns[0]
	turn.journal = nil
	if !w.keepsJournal(call) {
		return nil
	}
	identity := turn.identity
	identity.AgentID = w.spec.AgentID
	identity.Conversation = turn.conversation
	identity.Input = input
	identity.Digest = w.spec.Digest
	identity.Limits = &w.spec.Limits
	identity.Repeatable = w.spec.Repeatable
	identity.Check = func(t *bus.Tx) error {
		if err := t.CheckLease(&w.spec.HostedAgent); err != nil {
			return err
		}
		pending, err := turn.work.pending(t)
		if err == nil && !pending {
			return bus.ErrTurnOver
		}
		return err
	}
	turn.journal, err = journal.Open(ctx, w.bus, identity)
	if err == nil {
		err = w.checkJournalSpace(ctx)
	}
	w.guest.storeFailed = bus.StoreFailed(err)
	return err
}

// isWaiting reports whether a call has ended because its turn waits for an answer.
func isWaiting(err error) bool {
	stop, ok := errors.AsType[*journal.Stop](err)
	return ok && stop.Status == store.TurnWaiting
}

// endAttempt ends the guest's requests. If the journal has stopped the attempt, it returns why, whatever the guest has made of that.
func (w *worker) endAttempt(turn *turn, succeeded bool) error {
	w.guest.attempt.end(succeeded)
	j := turn.journal
	if j == nil {
		return nil
	}
	if w.guest.attempt != nil {
		w.journalSpace.left.Add(-j.Bytes() - int64(len(w.guest.attempt.output)))
	}
	if save := j.UnsavedResults(); save != nil {
		_ = w.writeUntilStored(save) // without them the writes are in doubt, which is safe
	}
	if j.Stopped() != nil {
		w.guest.closeInstance()
	}
	if errors.Is(j.Stopped(), journal.ErrStore) {
		w.guest.storeFailed = true
	}
	return j.Stopped()
}

// stoppedOutcome returns the outcome of an attempt that its journal has stopped.
func (w *worker) stoppedOutcome(stop *journal.Stop) outcome {
	if stop.Status == store.TurnWaiting {
		// The urgent messages that a model has seen must not get turns of their own meanwhile.
		return outcome{waits: true, effects: w.guest.attempt.acknowledgements()}
	}
	return outcome{err: stop, permanent: true}
}

// noteUnknownWrites tells a conversation of the changes that the turn's own entries cannot show, so that a model does not make them again.
func noteUnknownWrites(c bus.Caller, turn *turn) []effect {
	if turn.journal == nil || c.Call.Claim == nil {
		return nil
	}
	unknown := turn.journal.UnknownWrites()
	if len(unknown) == 0 {
		return nil
	}
	note := bus.HostNote("The work on the previous message has also made these requests:" + bus.ListChanges(unknown))
	input := abi.HistoryAppendInput{Entries: []abi.HistoryEntry{note}}
	return parseEffects([]abi.Effect{{Op: "history_append", Input: shape.Encode(input), Optional: true}})
}

// hasToStore reports whether a journal has to be stored even if its turn has nothing else to commit. Reads can simply be made again.
func (turn *turn) hasToStore() bool {
	return turn.journal != nil && (turn.journal.IsStored() || turn.journal.HasWritten())
}

// saveJournal stores a turn's journal in the transaction that settles the turn.
func (w *worker) saveJournal(t *bus.Tx, turn *turn, status string, ending journal.Ending, cause error) {
	if turn.journal == nil {
		return
	}
	end := journal.End{Status: status, Ending: ending}
	if cause != nil {
		end.Error = clip.To(detailsOf(cause), 4096)
	}
	if w.guest.attempt != nil {
		end.Output = w.guest.attempt.output
	}
	turn.journal.Save(t, end)
}

// finishJournal closes the journal of a turn that will not be run again. A tool's journal is closed with its caller's.
func finishJournal(t *bus.Tx, turn *turn) error {
	if turn.journal == nil {
		return nil
	}
	if turn.identity.ParentID != "" {
		if callerMayResume, err := t.IsOpenJournal(turn.identity.ParentID); callerMayResume || err != nil {
			return err
		}
	}
	return t.FinishJournal(turn.journal.ID())
}

// endingOf says what the next attempt is to replay, after one that has failed or has asked to be tried later.
func endingOf(turn *turn, cause error, isLast bool) journal.Ending {
	_, stopped := errors.AsType[*journal.Stop](cause)
	switch {
	case stopped:
		return journal.Interrupted // the guest has not failed, and is to go on from the same place
	case errors.Is(cause, runtime.ErrTimeLimit), turn.outcome.awaitsModel:
		return journal.AtLimit
	case cause == nil:
		return journal.Postponed
	case turn.attempt == 1 && !isLast:
		return journal.FailedOnce
	}
	return journal.Failed
}

// giveUp ends a turn that has failed for the last time.
func (w *worker) giveUp(t *bus.Tx, turn *turn, failures int, cause error) error {
	reason := reasonOf(cause)
	w.saveJournal(t, turn, reason, endingOf(turn, cause, true), cause)
	if f, ok := turn.work.(*firing); ok && reason != bus.ReasonFailed && !f.replaced {
		t.StopTimer(f.timer, turn.journal.ID(), reason, detailsOf(cause))
		return nil
	}
	if err := turn.work.giveUp(t, failures, cause); err != nil || turn.kind == deliveryTurn {
		return err // a dead letter keeps its journal open
	}
	return finishJournal(t, turn)
}

// reasonOf returns the reason of the dead letter that a failure leads to.
func reasonOf(cause error) string {
	if stop, ok := errors.AsType[*journal.Stop](cause); ok {
		return stop.Status
	}
	return bus.ReasonFailed
}

// detailsOf returns a failure as the operator is to read it.
func detailsOf(cause error) string {
	if stop, ok := errors.AsType[*journal.Stop](cause); ok {
		return stop.Cause
	}
	return cause.Error()
}

// postpone has a turn come again.
func (w *worker) postpone(t *bus.Tx, turn *turn, failures int, until time.Time, cause error) error {
	ending := endingOf(turn, cause, false)
	if ending == journal.Postponed && turn.journal != nil && turn.journal.HasOnlyReplayed() {
		t.After(func() {
			w.limiter.Record(turn.caller(w.spec.Caller()), "a turn keeps asking to be tried later, and all its calls are replayed; "+
				"if it polls with a write or before one, name that write under repeatable")
		})
	}
	w.saveJournal(t, turn, store.TurnRetrying, ending, cause)
	return turn.work.postpone(t, failures, until)
}

// suspend lets a turn wait for its answer.
func (w *worker) suspend(t *bus.Tx, c bus.Caller, turn *turn) error {
	c.Effect = new(bus.EffectOptions)
	for i := range turn.outcome.effects {
		_ = w.applyEffect(t, c, &turn.outcome.effects[i]) // they are optional, and the store's errors are sticky
	}
	until, err := turn.journal.WakeAt(t)
	if err != nil {
		return fmt.Errorf("reading its questions: %w", err)
	}
	if until.IsZero() {
		until = t.Now
	}
	w.saveJournal(t, turn, store.TurnWaiting, journal.Interrupted, nil)
	turn.work.(waiter).suspend(t, until)
	return nil
}
