package scheduler

import (
	"log/slog"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/store"
)

// handleTimer calls on_timer.
func (a *agent) handleTimer(c bus.Caller, timer store.Timer) {
	work := &firing{timer: timer, log: a.log}
	turns := []*turn{{id: store.TurnID{Timer: timer.Name}, kind: timerTurn, work: work, attempt: timer.Attempts + 1}}
	turns[0].conversation = timer.Conversation
	turns[0].identity.Journal = store.Journal{Kind: store.TimerTurn, Key: store.TimerKey(&timer), Subject: timer.Name}
	var output abi.TimerOutput
	_ = a.execute(a.ctx, c, call{
		export: abi.ExportTimer,
		turns:  turns,
		input:  abi.TimerInput{Name: timer.Name, Data: timer.Data},
		output: &output,
		answered: func() ([]*turn, error) {
			turns[0].outcome = outcome{effects: parseEffects(output.Effects), retryAfterMs: output.RetryAfterMs}
			return turns, nil
		},
	})
}

// firing is the work of a turn that handles a timer.
type firing struct {
	timer store.Timer
	log   *slog.Logger
	// replaced reports that the call itself has set or removed the timer, which is then left alone. It is set by pending.
	replaced bool
}

// pending is true even for a timer that was replaced, since the effects of its firing still count.
func (f *firing) pending(t *bus.Tx) (bool, error) {
	current, err := t.Timers().Get(f.timer.AgentID, f.timer.Name)
	f.replaced = current == nil || current.Token != f.timer.Token
	return true, err
}

// complete removes the timer, or sets its next firing if it repeats. Firings that were missed are not made up for.
func (f *firing) complete(t *bus.Tx) error {
	timer := f.timer
	switch {
	case f.replaced:
	case timer.Every == 0:
		t.Timers().Delete(timer.AgentID, timer.Name)
	default:
		late := max(0, t.Now.Sub(timer.Due))
		timer.Due = timer.Due.Add(late.Truncate(timer.Every) + timer.Every)
		timer.Attempts = 0
		t.Timers().Put(timer)
	}
	return nil
}

func (f *firing) postpone(t *bus.Tx, failures int, until time.Time) error {
	if !f.replaced {
		timer := f.timer
		timer.Attempts = failures
		timer.Due = until
		t.Timers().Put(timer)
	}
	return nil
}

func (f *firing) suspend(t *bus.Tx, until time.Time) { _ = f.postpone(t, f.timer.Attempts, until) }

func (f *firing) giveUp(t *bus.Tx, _ int, cause error) error {
	if f.replaced {
		return nil
	}
	t.Audit(store.AuditEvent{
		Type:     "timer.drop",
		AgentID:  f.timer.AgentID,
		At:       t.Now,
		Metadata: map[string]string{"name": f.timer.Name, "error": brief(cause)},
	})
	t.After(func() { f.log.Error("a timer failed for the last time", "timer", f.timer.Name, "error", cause) })
	return f.complete(t)
}
