package scheduler

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/ops"
)

// effect is validated before the transaction, which others are waiting for.
type effect struct {
	abi.Effect
	request ops.Request
	// invalid is why it is refused, or dropped if a hook has cancelled it.
	invalid  error
	screened bool
}

// screen has hooks decide on the steps' sends, and returns how many steps are
// ready. It waits only if none would be.
func (a *agent) screen(c bus.Caller, steps []step) (ready int, err error) {
	for ready < len(steps) {
		switch err = a.screenEffects(c, steps[ready].effects); {
		case err == nil:
			ready++
		case a.ctx.Err() != nil:
			return 0, a.ctx.Err()
		case ready > 0:
			return ready, nil
		default:
			a.waitOut(c, "an outcome waits: "+err.Error(), a.timing.Retry)
		}
	}
	return ready, nil
}

func (a *agent) screenEffects(c bus.Caller, effects []effect) error {
	for i := range effects {
		e := &effects[i]
		if e.screened || e.invalid != nil {
			continue
		}
		err := a.scheduler.dispatcher.Screen(a.ctx, c, e.request)
		if errors.Is(err, abi.ErrUnavailable) || a.ctx.Err() != nil {
			return cmp.Or(a.ctx.Err(), err)
		}
		e.screened, e.invalid, e.Optional = true, err, e.Optional || errors.Is(err, abi.ErrForbidden)
	}
	return nil
}

// sentBytes is what the effects are to send. It is an overSent if they cannot yet.
func (a *agent) sentBytes(t *bus.Tx, c bus.Caller, effects []effect) (total int64, err error) {
	sends := &a.guest.allowance.Sends
	for i := 0; i < len(effects) && err == nil && !sends.Unlimited(); i++ {
		if e := effects[i]; e.invalid == nil {
			var bytes int64
			bytes, err = e.request.SentBytes(t, c)
			total += bytes
		}
	}
	if wait := sends.Wait(a.unspent, total); wait > 0 && err == nil {
		err = overSent(wait)
	}
	return total, err
}

func parseEffects(raw []abi.Effect) []effect {
	effects := make([]effect, len(raw))
	for i, e := range raw {
		effects[i].Effect = e
		effects[i].request, effects[i].invalid = ops.ParseEffect(e)
	}
	return effects
}

// applyEffects runs first and then the effects: all of them, or nothing. A
// refusal is the plugin's doing, and err is not.
func (a *agent) applyEffects(t *bus.Tx, c bus.Caller, effects []effect, first func() error) (refusal, err error) {
	bytes, err := a.sentBytes(t, c, effects)
	if err == nil {
		err = a.lookAhead(t, effects)
	}
	if err != nil {
		return nil, err
	}
	note := func(e effect, err error) { t.After(func() { a.scheduler.dispatcher.Note(c, e.request, nil, err) }) }
	var noteRefusal func()
	c.Effect = &bus.Effect{Overflow: a.timing.Overflow, GivesUp: a.givesUpOn}
	err = t.Atomic(func() error {
		if err := first(); err != nil {
			return err
		}
		for i, e := range effects {
			result, err := applyEffect(t, c, e)
			if err == nil {
				a.scheduler.dispatcher.Sent(t, c, e.request, result)
			}
			switch _, refused := errors.AsType[*abi.Error](err); {
			case refused && !e.Optional:
				refusal, noteRefusal = fmt.Errorf("effect %d (%.80s) was refused: %w", i+1, e.Op, err), func() { note(e, err) }
				return refusal
			case err != nil && !refused:
				return err
			case refused || a.spec.AuditAll:
				note(e, err)
			}
		}
		return nil
	})
	if refusal != nil {
		noteRefusal() // out here, or it would be undone with the rest
		return refusal, nil
	}
	if err == nil {
		a.unspent += bytes
	}
	return nil, err
}

func applyEffect(t *bus.Tx, c bus.Caller, e effect) (result any, err error) {
	apply := func() (err error) {
		result, err = ops.Apply(t, c, e.request)
		return err
	}
	switch {
	case e.invalid != nil:
		err = e.invalid
	case e.Optional:
		err = t.Atomic(apply)
	default:
		err = apply()
	}
	return result, err
}
