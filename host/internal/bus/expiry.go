package bus

import (
	"slices"
	"sync"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/store"
)

// A TTL that the sender chose is a deadline. The default TTL only removes messages that the recipient
// could have fetched and did not. So time during which the host could not deliver them does not count.

const defaultTTL = store.DefaultTTLSeconds * time.Second

// maxServingGap is how long a host may go without ConfirmServing before it counts as having been down.
const maxServingGap = time.Minute

// uptime is the period for which this process has served the bus without a break.
type uptime struct {
	mu               sync.Mutex
	start, confirmed time.Time
}

// ConfirmServing notes that this process serves the bus and can reach its database.
func (b *Bus) ConfirmServing() {
	now := b.now().Round(0) // by the wall clock, which goes on while the machine sleeps
	b.uptime.mu.Lock()
	defer b.uptime.mu.Unlock()
	if now.Sub(b.uptime.confirmed) > maxServingGap {
		b.uptime.start = now
	}
	b.uptime.confirmed = now
}

// since returns when the current period began, or the zero time in a process that does not serve the bus.
func (u *uptime) since(now time.Time) time.Time {
	u.mu.Lock()
	defer u.mu.Unlock()
	if !u.confirmed.IsZero() && now.Sub(u.confirmed) > maxServingGap {
		return now
	}
	return u.start
}

// ttlOf is the TTL of a message that is about to be sent. answered is nil unless it is a reply to a message that the sender got.
func ttlOf(draft *abi.Draft, answered *original) int64 {
	switch {
	case draft.TTLSeconds != 0:
		return draft.TTLSeconds
	case answered != nil:
		return max(store.DefaultTTLSeconds, answered.ttlSeconds)
	}
	return store.DefaultTTLSeconds
}

// expire expires or extends the overdue deliveries, except those that the call has been given.
// It returns the queue that is left.
func (t *Tx) expire(s *store.Session, call *Call) (queue store.Queue, expired []string, err error) {
	queue, err = t.Deliveries().Queue(s.AgentID, t.Now)
	if err != nil || !queue.HasOverdue {
		return queue, nil, err
	}
	overdue, err := t.Deliveries().Overdue(s.AgentID, t.Now)
	if err != nil {
		return queue, nil, err
	}
	overdue = slices.DeleteFunc(overdue, func(d store.Overdue) bool { return call.hasDelivery(d.DeliveryID) })
	expired, err = t.expireOrExtend(s, overdue)
	if err != nil {
		return queue, nil, err
	}
	queue, err = t.Deliveries().Queue(s.AgentID, t.Now)
	return queue, expired, err
}

// Expire expires or extends a batch of overdue deliveries, as a poll would, for an agent that is not in a call.
func (t *Tx) Expire(agentID string) (more bool, err error) {
	const maxBatch = 200
	s, err := t.Sessions().Get(agentID)
	if err != nil {
		return false, err
	}
	overdue, err := t.Deliveries().Overdue(agentID, t.Now)
	if err != nil {
		return false, err
	}
	if t.bus.uptime.since(t.Now).IsZero() {
		// The host may be down, and then its next start extends these.
		overdue = slices.DeleteFunc(overdue, func(d store.Overdue) bool { return d.DefaultTTL })
	}
	_, err = t.expireOrExtend(s, overdue[:min(len(overdue), maxBatch)])
	return len(overdue) > maxBatch, err
}

func (t *Tx) expireOrExtend(s *store.Session, overdue []store.Overdue) (expired []string, err error) {
	for _, d := range overdue {
		if until := t.extendedDeadline(s, d); until.After(t.Now) {
			t.Deliveries().ExtendTTL(d.Ref, until.Unix()-d.SentAt.Unix())
			t.Announce(store.Event{Kind: store.NewMessage, AgentID: d.AgentID})
			continue
		}
		if s.Hosted() || d.NotifyOnFailure || d.Overflowed {
			// This comes first, because finishing the delivery clears its count of attempts.
			if err := t.recordDeadLetter(d.DeliveryID, ReasonExpired, "", 0); err != nil {
				return nil, err
			}
		}
		t.finish(d.Ref, store.Expired)
		t.auditDelivery("message.expire", d.Ref, abi.ErrTTLExpired, nil)
		expired = append(expired, d.DeliveryID)
	}
	return expired, nil
}

// extendedDeadline returns the new expiry time of an overdue delivery. The time is in the past if the delivery expires.
func (t *Tx) extendedDeadline(to *store.Session, d store.Overdue) time.Time {
	switch {
	case !d.DefaultTTL:
		return time.Time{}
	case to.Hosted():
		// Only the host can give a plugin its messages. Doubling the TTL keeps the rewrites few.
		return t.Now.Add(t.Now.Sub(d.SentAt))
	}
	return t.bus.uptime.since(t.Now).Add(defaultTTL)
}
