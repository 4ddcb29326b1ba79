package bus

import (
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/store"
)

// The next firing of a timer could repeat a write that this firing has left in doubt. So the
// timer stops until the operator decides, and has a dead letter under the id of its turn.

// stoppedFor stands for never.
const stoppedFor = 100 * 365 * 24 * time.Hour

// StopTimer makes a dead letter of a timer's firing, whose journal stays open.
func (t *Tx) StopTimer(timer store.Timer, turnID, reason, cause string) {
	cause = "timer " + timer.Name + ": " + cause
	t.DeadLetters().Put(store.DeadLetter{
		DeliveryID: turnID, AgentID: timer.AgentID, Reason: reason, Error: cause, Attempts: timer.Attempts + 1, At: t.Now,
	})
	t.Warn("dead letter", "agent", timer.AgentID, "turn", turnID, "reason", reason, "error", PublicCause(reason))
	timer.Due = t.Now.Add(stoppedFor)
	t.Timers().Put(timer)
}

// JournalOfDeadLetter returns the open journal of a dead letter, or nil.
func (t *Tx) JournalOfDeadLetter(id string) (*store.Journal, error) {
	j, err := t.Journals().Open(store.DeliveryKey(id))
	if j == nil && err == nil {
		j, err = t.Journals().Get(id)
	}
	if j == nil || j.Key == "" {
		return nil, err
	}
	return j, nil
}

// timerOf returns the timer of a firing's journal, or nil if the plugin has since replaced or removed it.
func (t *Tx) timerOf(j *store.Journal) (*store.Timer, error) {
	timer, err := t.Timers().Get(j.AgentID, j.Subject)
	if timer == nil || store.TimerKey(timer) != j.Key {
		return nil, err
	}
	return timer, nil
}

func (t *Tx) retryFiring(j *store.Journal) error {
	timer, err := t.timerOf(j)
	if err != nil {
		return err
	}
	if timer == nil {
		return abi.Errorf(abi.ErrWrongState, "the plugin has since replaced or removed timer %q; drop the dead letter", j.Subject)
	}
	t.DeadLetters().Close(j.ID, t.Now)
	return t.wake(j)
}

// skipFiring lets a stopped timer go on with its next firing, if it repeats.
func (t *Tx) skipFiring(j *store.Journal) error {
	timer, err := t.timerOf(j)
	switch {
	case timer == nil:
	case timer.Every == 0:
		t.Timers().Delete(timer.AgentID, timer.Name)
	default:
		timer.Due = t.Now.Add(timer.Every)
		timer.Attempts = 0
		t.Timers().Put(*timer)
		t.Announce(store.Event{Kind: store.NewMessage, AgentID: timer.AgentID})
	}
	return err
}
