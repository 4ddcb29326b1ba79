package scheduler

import (
	"errors"
	"fmt"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/ops"
)

// effect is an operation that a guest returned, to commit with its outcome.
// It is parsed and shown to hooks before the transaction, which others are waiting for.
type effect struct {
	abi.Effect
	request ops.Request
	// refusal is set if the effect is invalid, or a hook has cancelled it.
	refusal  error
	screened bool
}

func parseEffects(raw []abi.Effect) []effect {
	effects := make([]effect, len(raw))
	for i, e := range raw {
		effects[i].Effect = e
		effects[i].request, effects[i].refusal = ops.ParseEffect(e)
	}
	return effects
}

// screen has hooks decide on the turns' sends, and returns how many turns are ready. It waits only if none would be.
func (w *worker) screen(c bus.Caller, turns []*turn) (ready int, err error) {
	for ready < len(turns) {
		caller := turns[ready].caller(c)
		err := w.screenEffects(caller, turns[ready].outcome.effectsToCommit())
		switch {
		case err == nil:
			ready++
		case w.ctx.Err() != nil:
			return 0, w.ctx.Err()
		case ready > 0:
			return ready, nil
		default:
			w.holdOutcome(caller, err, w.timing.Retry)
		}
	}
	return ready, nil
}

// screenEffects returns an error only if a hook could not decide.
func (w *worker) screenEffects(c bus.Caller, effects []effect) error {
	for i := range effects {
		e := &effects[i]
		if e.screened || e.refusal != nil {
			continue
		}
		err := w.spec.Ops.Screen(w.ctx, c, e.request)
		if w.ctx.Err() != nil {
			return w.ctx.Err()
		}
		if errors.Is(err, abi.ErrUnavailable) {
			return err
		}
		e.screened = true
		e.refusal = err
		if errors.Is(err, abi.ErrForbidden) {
			e.Optional = true // a send that a hook cancels is dropped, and the turn still succeeds
		}
	}
	return nil
}

// applyEffects completes a turn's work and applies its effects: all of that, or nothing.
// A refusal is the plugin's doing, and err is not.
func (w *worker) applyEffects(t *commitTx, c bus.Caller, turn *turn) (refusal, err error) {
	effects := turn.outcome.effects
	bytes, err := w.takeSentBytes(t.Tx, c, effects)
	if err != nil {
		return nil, err
	}
	c.Effect = &bus.EffectOptions{Overflow: w.timing.Overflow, GivesUp: w.givesUpOn}
	err = w.checkRoom(t.Tx, effects)
	if err == nil {
		err = t.Atomic(func() error { return w.applyAll(t.Tx, c, turn) })
	}
	if err == nil {
		t.sentBytes += bytes
		return nil, nil
	}
	w.limiter.RefundBytes(bytes)
	if refused, ok := errors.AsType[*refusedEffect](err); ok {
		w.auditEffect(t.Tx, c, effects[refused.index].request, refused.cause) // out here, or it would be undone with the rest
		return refused, nil
	}
	return nil, err
}

// refusedEffect is the refusal of an effect that is not optional.
type refusedEffect struct {
	index int
	op    string
	cause error
}

func (r *refusedEffect) Error() string {
	return fmt.Sprintf("effect %d (%.80s) was refused: %v", r.index+1, r.op, r.cause)
}

func (r *refusedEffect) Unwrap() error { return r.cause }

func (w *worker) applyAll(t *bus.Tx, c bus.Caller, turn *turn) error {
	// First, so that an effect can set the timer that has just fired again.
	if err := turn.work.complete(t); err != nil {
		return err
	}
	for i := range turn.outcome.effects {
		e := &turn.outcome.effects[i]
		err := w.applyEffect(t, c, e)
		_, refused := errors.AsType[*abi.Error](err)
		switch {
		case err != nil && !refused:
			return err
		case refused && !e.Optional:
			return &refusedEffect{index: i, op: e.Op, cause: err}
		case refused || w.spec.AuditAll:
			w.auditEffect(t, c, e.request, err)
		}
	}
	return nil
}

func (w *worker) applyEffect(t *bus.Tx, c bus.Caller, e *effect) error {
	apply := func() error {
		result, err := w.spec.Ops.Apply(t, c, e.request)
		if err == nil {
			w.spec.Ops.Sent(t, c, e.request, result)
		}
		return err
	}
	switch {
	case e.refusal != nil:
		return e.refusal
	case e.Optional:
		return t.Atomic(apply)
	}
	return apply()
}

func (w *worker) auditEffect(t *bus.Tx, c bus.Caller, r ops.Request, err error) {
	t.After(func() { w.spec.Ops.Note(c, r, nil, err) })
}

// takeSentBytes charges what the effects are to send to the limiter. The error is a *limits.ExceededError if there is no room yet.
func (w *worker) takeSentBytes(t *bus.Tx, c bus.Caller, effects []effect) (total int64, err error) {
	if !w.limiter.LimitsBytes() {
		return 0, nil
	}
	for i := range effects {
		if effects[i].refusal != nil {
			continue
		}
		bytes, err := effects[i].request.SentBytes(t, c)
		if err != nil {
			return 0, err
		}
		total += bytes
	}
	if exceeded := w.limiter.TakeBytes(total); exceeded != nil {
		return 0, exceeded
	}
	return total, nil
}
