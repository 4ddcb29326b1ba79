package scheduler

import (
	"errors"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
)

// step is one outcome of a call, ready to commit.
type step struct {
	// effects are what it costs under the rate limit, and what hooks decide on.
	effects []effect
	// postpones marks a "not now", which costs one write since it can repeat without end.
	postpones bool
	// run may be called more than once. If it returns a *bus.Backpressure or
	// an overSent, it must have written nothing.
	run func(*bus.Tx, *streak) (discardRest bool, err error)
}

func (s *step) writes() int {
	if s.postpones {
		return 1
	}
	return len(s.effects)
}

// overSent is how long an outcome has to wait for limits.sendMBPerHour.
type overSent time.Duration

func (overSent) Error() string { return "too much was sent" }

// commit commits steps in order, in as few transactions as it can. It holds
// them, without calling the guest again, through a full queue, the rate limits,
// a hook that fails and a store that is unavailable.
func (a *agent) commit(c bus.Caller, steps []step) error {
	for paid := 0; len(steps) > 0; {
		screened, err := a.screen(c, steps)
		if err == nil {
			paid, err = a.pay(c, steps[:screened], paid)
		}
		if err != nil {
			return err
		}
		var (
			done   int
			streak streak
			moved  <-chan struct{}
			over   overSent
		)
		err = a.bus.Write(a.ctx, func(t *bus.Tx) error {
			streak, moved, over, a.unspent = a.streak, nil, 0, 0
			if err := t.CheckLease(&a.spec.HostedAgent); err != nil {
				return err
			}
			for done = 0; done < paid; done++ {
				discardRest, err := steps[done].run(t, &streak)
				if full, ok := errors.AsType[*bus.Backpressure](err); ok {
					a.heldBy, moved = full.AgentID, a.scheduler.stalls.moved(full.AgentID)
					return nil
				}
				if errors.As(err, &over) {
					return nil
				}
				if err != nil || discardRest {
					done = len(steps)
					return err
				}
			}
			return nil
		})
		switch {
		case errors.Is(err, abi.ErrUnavailable):
			a.scheduler.troubles.Do(func() { a.log.Warn("cannot commit; holding the outcome", "error", err) })
			a.sleep(nil, a.timing.Retry)
			continue
		case err != nil:
			// If it is in doubt, the next turn finds out from the rows what is still to do.
			a.guest.storeFailed = a.guest.storeFailed || bus.StoreFailed(err)
			return err
		}
		a.streak, steps, paid = streak, steps[done:], paid-done
		a.guest.allowance.Sends.Spend(a.unspent)
		if over > 0 {
			a.waitOut(c, "an outcome waits: "+a.guest.allowance.TooMuchSent(), time.Duration(over))
		}
		if moved != nil {
			a.waitForRoom(c, moved)
		}
	}
	return nil
}

func (a *agent) waitOut(c bus.Caller, reason string, wait time.Duration) {
	a.guest.allowance.note(c, "%s", reason)
	if wait >= time.Second {
		defer a.status.Store(a.status.Swap(&Status{State: Paused, Reason: reason}))
	}
	select {
	case <-time.After(wait):
	case <-a.quit:
		a.abandon() // the grace period is for work, and the delivery comes again
	}
}

// pay charges steps to the rate limit, from the first unpaid one, and returns
// how many are then paid for. It waits only if none would be.
func (a *agent) pay(c bus.Caller, steps []step, paid int) (int, error) {
	limiter := a.guest.allowance.Writes
	for paid < len(steps) && limiter.AllowN(time.Now(), steps[paid].writes()) {
		paid++
	}
	if paid > 0 {
		return paid, nil
	}
	a.guest.allowance.note(c, "an outcome waits: %s", a.guest.allowance.TooManyWrites())
	for owed := steps[0].writes(); owed > 0; owed -= limiter.Burst() {
		if err := limiter.WaitN(a.ctx, min(owed, limiter.Burst())); err != nil {
			return 0, err
		}
	}
	return 1, nil
}

func (a *agent) sleep(until <-chan struct{}, atMost time.Duration) {
	select {
	case <-until:
	case <-time.After(atMost):
	case <-a.ctx.Done():
	}
}
