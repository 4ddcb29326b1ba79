package scheduler

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"time"

	"github.com/macp-host/macp-host/host/internal/agent/journal"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/shape"
)

// turn is an agent's handling of one piece of work: a delivery, a timer, a run's events or a tool call.
// Every kind takes the same path: execute calls the guest, commit stores the outcome, and retry deals with a failure.
type turn struct {
	id   store.TurnID
	kind turnKind
	work work
	// conversation is empty for a turn that is in none.
	conversation store.Conversation
	// attempt counts from 1.
	attempt int
	// identity identifies the work to its journal. journal is that of the last attempt, and is nil if the turn has none.
	identity journal.Turn
	journal  *journal.Journal
	// outcome is set once the guest has answered or failed.
	outcome outcome
}

type turnKind uint8

const (
	deliveryTurn turnKind = iota
	timerTurn
	runTurn
	toolTurn
)

// work is what a turn handles, and knows how its progress is stored. Its methods
// run in the transaction that commits the outcome, and so may run more than once.
type work interface {
	// pending reports whether the work still needs an outcome. It is called before the other methods.
	pending(t *bus.Tx) (bool, error)
	// complete marks the work as done. It is undone if an effect is refused.
	complete(t *bus.Tx) error
	// postpone has the work come again at a time, with so many failed attempts counted.
	postpone(t *bus.Tx, failures int, until time.Time) error
	// giveUp ends work that has failed for the last time, and tells whoever waits for it.
	giveUp(t *bus.Tx, failures int, cause error) error
}

// outcome is what came of an attempt. With none of err, retryAfterMs, moveTo and waits it is a success.
type outcome struct {
	effects []effect
	err     error
	// permanent says that no retry can fix err.
	permanent    bool
	retryAfterMs *int64
	// awaitsModel says that the host has set retryAfterMs, since a model asks for a pause.
	awaitsModel bool
	// moveTo is the conversation in which a delivery is to come again.
	moveTo store.Conversation
	// waits says that the turn waits for an answer.
	waits bool
}

func (o *outcome) succeeded() bool {
	return o.err == nil && o.retryAfterMs == nil && o.moveTo == "" && !o.waits
}

// failure returns the error that a guest reported as text, or nil.
func failure(text *string) error {
	if text == nil {
		return nil
	}
	return errors.New(*text)
}

// effectsToCommit returns nil unless the outcome is a success.
func (o *outcome) effectsToCommit() []effect {
	if !o.succeeded() {
		return nil
	}
	return o.effects
}

// writes returns what the outcome costs under limits.writesPerSecond. A postponement or a move costs one, since it can repeat.
func (o *outcome) writes() int {
	if o.err == nil && !o.succeeded() {
		return 1
	}
	return len(o.effectsToCommit())
}

// call is one invocation of a guest's export. It carries one turn, or for deliveries a batch of them.
type call struct {
	export string
	turns  []*turn
	// The guest gets input, and what it returns is decoded into output.
	input, output any
	// answered gives the turns their outcomes from output, and returns those that are to commit, in order.
	answered func() ([]*turn, error)
}

// errCancelled is the cause that ends the call of a turn whose message was cancelled.
var errCancelled = errors.New("the message was cancelled")

// execute makes a call and commits its outcomes. It returns the error of a call that failed as a whole,
// after it has dealt with that in the way that retryCall does. ctx ends the call, and is w.ctx or a child of it.
func (w *worker) execute(ctx context.Context, c bus.Caller, call call) error {
	w.busySince.Store(new(time.Now()))
	defer w.busySince.Store(nil)

	err := w.attempt(ctx, c, call, false)
	if errors.Is(err, bus.ErrConflict) {
		err = w.attemptAlone(ctx, c, call, err)
	}
	// A tool's caller decides whether to try again.
	if err != nil && ctx.Err() == nil && call.turns[0].kind != toolTurn {
		w.retryCall(c, call, err)
	}
	if w.ctx.Err() != nil {
		w.log.Warn("a call was abandoned; what it had not committed comes again at the next start")
	}
	return err
}

// attemptAlone runs a turn again after a conflict, which counts no failure. It keeps this host's
// other conversations from committing changes to the state meanwhile, so that it does not lose again.
func (w *worker) attemptAlone(ctx context.Context, c bus.Caller, call call, err error) error {
	if c.Call.Claim != nil { // the turn that holds the lock could be waiting for a tool of the agent's loop
		unlock, err := w.lockState(ctx)
		if err != nil {
			return err
		}
		defer unlock()
	}
	for {
		conflict, ok := errors.AsType[*bus.ConflictError](err)
		if !ok {
			return err
		}
		identity := &call.turns[0].identity
		identity.Reread = append(identity.Reread, conflict.Key)
		c.Call.Restart()
		reflect.ValueOf(call.output).Elem().SetZero()
		err = w.attempt(ctx, c, call, true)
	}
}

// callGuest makes one attempt, and returns the turns that have an outcome to commit.
func (w *worker) callGuest(ctx context.Context, c bus.Caller, call call) (answered []*turn, err error) {
	first := call.turns[0]
	input := shape.Encode(call.input)
	w.guest.attempt = nil
	if err := w.openJournal(ctx, &call, input); err != nil {
		return nil, err
	}
	if first.journal != nil && first.journal.IsDone() {
		return nil, w.readStoredOutput(ctx, first, call.output)
	}
	err = w.guest.beginCall(ctx, call.caller(c), first.journal, call.export, input, call.output)
	if err == nil {
		answered, err = call.answered()
	}
	stopped := w.endAttempt(first, err == nil && first.outcome.succeeded())
	if stop, ok := errors.AsType[*journal.Stop](stopped); ok && ctx.Err() == nil {
		first.outcome = w.stoppedOutcome(stop)
		return call.turns, nil
	}
	if stopped != nil {
		return nil, stopped
	}
	if err == nil && len(answered) == 1 {
		only := answered[0]
		w.assignBlame(only)
		only.outcome.effects = slices.Concat(only.outcome.effects, w.guest.attempt.effects(), noteUnknownWrites(c, only))
	}
	return answered, err
}

func (w *worker) attempt(ctx context.Context, c bus.Caller, call call, hasStateLock bool) error {
	answered, err := w.callGuest(ctx, c, call)
	if err != nil {
		return err
	}
	if c.Call.Claim != nil && !hasStateLock && slices.ContainsFunc(answered, (*turn).writesState) {
		unlock, err := w.lockState(ctx)
		if err != nil {
			return err
		}
		defer unlock()
	}
	return w.commit(c, answered)
}

func (turn *turn) writesState() bool {
	return slices.ContainsFunc(turn.outcome.effectsToCommit(), func(e effect) bool { return e.refusal == nil && e.request.WritesState() })
}

// caller returns the agent as the caller of the guest's direct operations. They belong to the first turn of a batch.
func (call call) caller(c bus.Caller) bus.Caller {
	c = call.turns[0].caller(c)
	if slices.ContainsFunc(call.turns, func(t *turn) bool { return t.conversation != c.Conversation }) {
		c.Conversation = bus.SeveralConversations
	}
	if call.turns[0].kind == deliveryTurn {
		c.Turn.Batch = len(call.turns)
	}
	return c
}

// caller returns the agent as the caller of the turn's effects.
func (turn *turn) caller(c bus.Caller) bus.Caller {
	c.Turn = turn.id
	c.Conversation = turn.conversation
	return c
}
