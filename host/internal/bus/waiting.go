package bus

import (
	"time"

	"github.com/macp-host/macp-host/host/internal/store"
)

// A waiting turn has no instance and no claim. Its delivery stays pending, outside its conversation's line.

// Suspend has a delivery's turn wait until a time, or until an answer wakes it. conversation is empty unless the plugin is concurrent.
func (t *Tx) Suspend(ref store.Ref, conversation store.Conversation, until time.Time) {
	t.Deliveries().PutTurn(ref, store.Turn{Conversation: conversation, WakeAtMs: until.UnixMilli()})
	t.Announce(store.Event{Kind: store.NewMessage, AgentID: ref.AgentID}) // the conversation's next message may start
	t.Announce(store.Event{Kind: store.Drained, AgentID: ref.AgentID})
}

// WakeDue resumes an agent's turns that have waited until their time, and returns when to call it again.
func (t *Tx) WakeDue(agentID string) (next time.Time, err error) {
	due, next, err := t.Deliveries().Waking(agentID, t.Now)
	for _, item := range due {
		t.resume(item)
		if j, _ := t.Journals().Open(store.DeliveryKey(item.DeliveryID)); j != nil { // errors are sticky
			t.setStatus(j, store.TurnRunning, "")
		}
	}
	if len(due) > 0 {
		t.Announce(store.Event{Kind: store.NewMessage, AgentID: agentID}) // they may be for a pool, or for another host
	}
	return next, err
}

func (t *Tx) resume(item *store.QueueItem) {
	t.Deliveries().PutTurn(item.Ref, store.Turn{Conversation: item.Turn.Conversation, Resumed: true})
}

// wake has a waiting turn run again as soon as it can.
func (t *Tx) wake(j *store.Journal) error {
	t.setStatus(j, store.TurnRunning, "")
	t.Announce(store.Event{Kind: store.NewMessage, AgentID: j.AgentID})
	if j.Kind == store.TimerTurn {
		timer, err := t.timerOf(j)
		if timer != nil {
			timer.Due = t.Now
			t.Timers().Put(*timer)
		}
		return err
	}
	item, err := t.Deliveries().Queued(j.AgentID, j.Subject)
	if item != nil && item.Waiting() {
		t.resume(item)
	}
	return err
}
