package scheduler

import (
	"errors"
	"time"

	"github.com/macp-host/macp-host/host/internal/runtime"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/store"
)

// fire calls on_timer and commits its effects together with the firing.
func (a *agent) fire(c bus.Caller, timer store.Timer) {
	var out abi.TimerOutput
	c.Turn.Timer = timer.Name
	err := a.guest.run(a.ctx, c, abi.ExportTimer, abi.TimerInput{Name: timer.Name, Data: timer.Data}, &out)
	if errors.Is(err, runtime.ErrNoMemory) {
		a.sleep(a.quit, a.timing.Retry)
		return
	}
	if err == nil {
		effects := parseEffects(out.Effects)
		err = a.commit(c, []step{{effects: effects, run: func(t *bus.Tx, _ *streak) (bool, error) {
			// First, so that an effect can set the same timer again.
			refusal, err := a.applyEffects(t, c, effects, func() error { return ifUnchanged(t, timer, spend) })
			if refusal != nil {
				err = a.chargeTimer(t, timer, refusal)
			}
			return false, err
		}}})
	}
	if err == nil || a.ctx.Err() != nil || a.guest.excused(time.Now()) {
		return
	}
	if a.commit(c, []step{{run: func(t *bus.Tx, _ *streak) (bool, error) { return false, a.chargeTimer(t, timer, err) }}}) != nil {
		a.sleep(nil, a.timing.Retry)
	}
}

// ifUnchanged leaves a timer alone if the call itself has set or removed it.
func ifUnchanged(t *bus.Tx, timer store.Timer, change func(*bus.Tx, store.Timer)) error {
	current, err := t.Timers().Get(timer.AgentID, timer.Name)
	if current != nil && current.Token == timer.Token {
		change(t, timer)
	}
	return err
}

// spend removes a timer that has fired, or sets its next firing. Firings that
// were missed are not made up for.
func spend(t *bus.Tx, timer store.Timer) {
	if timer.Every == 0 {
		t.Timers().Delete(timer.AgentID, timer.Name)
		return
	}
	missed := max(0, t.Now.Sub(timer.Due)/timer.Every)
	timer.Due, timer.Attempts = timer.Due.Add((missed+1)*timer.Every), 0 //nolint:durationcheck // missed is a count
	t.Timers().Put(timer)
}

// chargeTimer retries a failed firing as a delivery is retried.
func (a *agent) chargeTimer(t *bus.Tx, timer store.Timer, cause error) error {
	return ifUnchanged(t, timer, func(t *bus.Tx, timer store.Timer) {
		wait := a.timing.backoff(max(timer.Attempts+1, a.probing.count))
		if !a.streak.paused() {
			timer.Attempts++
		}
		if timer.Attempts < a.spec.Limits.MaxAttempts {
			timer.Due = t.Now.Add(wait)
			t.Timers().Put(timer)
			t.After(func() { a.log.Warn("a timer failed", "timer", timer.Name, "retryIn", wait, "error", cause) })
			return
		}
		spend(t, timer)
		t.Audit(store.AuditEvent{
			Type: "timer.drop", AgentID: timer.AgentID, At: t.Now,
			Metadata: map[string]string{"name": timer.Name, "error": brief(cause.Error())},
		})
		t.After(func() { a.log.Error("a timer failed for the last time", "timer", timer.Name, "error", cause) })
	})
}
