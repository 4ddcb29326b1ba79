package scheduler

import (
	"errors"
	"time"

	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/store"
)

// turn is an agent's handling of one piece of work: a delivery, a timer, a run's events or a tool call.
// Every kind takes the same path: execute calls the guest, commit stores the outcome, and retry deals with a failure.
type turn struct {
	id   store.TurnID
	kind turnKind
	work work
	// attempt counts from 1.
	attempt int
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

// outcome is what came of an attempt. With neither err nor retryAfterMs it is a success, and its effects commit.
type outcome struct {
	effects []effect
	err     error
	// permanent says that no retry can fix err.
	permanent    bool
	retryAfterMs *int64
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
	if o.err != nil || o.retryAfterMs != nil {
		return nil
	}
	return o.effects
}

// writes returns what the outcome costs under limits.writesPerSecond. A postponement costs one, since it can repeat without end.
func (o *outcome) writes() int {
	if o.retryAfterMs != nil {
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

// execute makes a call and commits its outcomes. It returns the error of a call
// that failed as a whole, after it has dealt with that in the way that retryCall does.
func (a *agent) execute(c bus.Caller, call call) error {
	a.busySince.Store(new(time.Now()))
	defer a.busySince.Store(nil)

	err := a.attempt(c, call)
	if err != nil && call.turns[0].kind != toolTurn { // a tool's caller decides whether to try again
		a.retryCall(c, call, err)
	}
	if a.ctx.Err() != nil {
		a.log.Warn("a call was abandoned; what it had not committed comes again at the next start")
	}
	return err
}

func (a *agent) attempt(c bus.Caller, call call) error {
	if err := a.guest.call(a.ctx, call.caller(c), call.export, call.input, call.output); err != nil {
		return err
	}
	answered, err := call.answered()
	if err != nil {
		return err
	}
	return a.commit(c, answered)
}

// caller returns the agent as the caller of the guest's direct operations. They belong to the first turn of a batch.
func (call call) caller(c bus.Caller) bus.Caller {
	c.Turn = call.turns[0].id
	if call.turns[0].kind == deliveryTurn {
		c.Turn.Batch = len(call.turns)
	}
	return c
}

// caller returns the agent as the caller of the turn's effects.
func (turn *turn) caller(c bus.Caller) bus.Caller {
	c.Turn = turn.id
	return c
}
