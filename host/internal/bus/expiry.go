package bus

import (
	"slices"
	"sync"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/store"
)

// A TTL that the sender chose is a deadline. The default TTL only clears away mail that
// its recipient could have fetched and did not, so time that the host is to blame for does not count.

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

// since is the zero time in a process that serves no bus.
func (u *uptime) since(now time.Time) time.Time {
	u.mu.Lock()
	defer u.mu.Unlock()
	if !u.confirmed.IsZero() && now.Sub(u.confirmed) > maxServingGap {
		return now
	}
	return u.start
}

// ttlOf is the TTL of a message that is about to be sent.
func (t *Tx) ttlOf(c Caller, draft *abi.Draft) (int64, error) {
	if draft.TTLSeconds != 0 {
		return draft.TTLSeconds, nil
	}
	if draft.ReplyTo == "" {
		return store.DefaultTTLSeconds, nil
	}
	if original, known := c.Call.original(draft.ReplyTo); known {
		return max(store.DefaultTTLSeconds, original.ttlSeconds), nil
	}
	copies, err := t.Deliveries().OfMessage(draft.ReplyTo)
	ttl := int64(store.DefaultTTLSeconds)
	for _, d := range copies {
		if d.AgentID == c.AgentID {
			ttl = max(ttl, d.TTLSeconds)
		}
	}
	return ttl, err
}

// expire settles what has run out, apart from what a call is working on, and
// returns the queue that is left.
func (t *Tx) expire(s *store.Session, call *Call) (queue store.Queue, expired []string, err error) {
	if queue, err = t.Deliveries().Queue(s.AgentID, t.Now); err != nil || !queue.HasOverdue {
		return queue, nil, err
	}
	lapsed, err := t.Deliveries().Overdue(s.AgentID, t.Now)
	if err != nil {
		return queue, nil, err
	}
	lapsed = slices.DeleteFunc(lapsed, func(d store.Overdue) bool { return call.holds(d.DeliveryID) })
	if expired, err = t.expireOrExtend(s, lapsed); err != nil {
		return queue, nil, err
	}
	queue, err = t.Deliveries().Queue(s.AgentID, t.Now)
	return queue, expired, err
}

// Expire settles some of what has run out for an agent that is not in a call, as its poll would.
func (t *Tx) Expire(agentID string) (more bool, err error) {
	const most = 200
	s, err := t.Sessions().Get(agentID)
	if err != nil {
		return false, err
	}
	lapsed, err := t.Deliveries().Overdue(agentID, t.Now)
	if err != nil {
		return false, err
	}
	if t.uptime.since(t.Now).IsZero() {
		// The host may be down, and then its next start extends these.
		lapsed = slices.DeleteFunc(lapsed, func(d store.Overdue) bool { return d.DefaultTTL })
	}
	_, err = t.expireOrExtend(s, lapsed[:min(len(lapsed), most)])
	return len(lapsed) > most, err
}

func (t *Tx) expireOrExtend(s *store.Session, lapsed []store.Overdue) (expired []string, err error) {
	for _, d := range lapsed {
		if until := t.extension(s, d); until.After(t.Now) {
			t.Deliveries().ExtendTTL(d.Ref, until.Unix()-d.SentAt.Unix())
			t.Announce(store.Event{Kind: store.NewMessage, AgentID: d.AgentID})
			continue
		}
		if s.Hosted() || d.NotifyOnFailure || d.Overflowed {
			// First, while the count of its attempts is still there.
			if err := t.bury(d.DeliveryID, ReasonExpired, "", 0); err != nil {
				return nil, err
			}
		}
		t.finish(d.Ref, store.Expired)
		t.auditDelivery("message.expire", d.Ref, abi.ErrTTLExpired, nil)
		expired = append(expired, d.DeliveryID)
	}
	return expired, nil
}

// extension is until when a lapsed delivery is to live on. It is in the past if the delivery expires.
func (t *Tx) extension(to *store.Session, d store.Overdue) time.Time {
	switch {
	case !d.DefaultTTL:
		return time.Time{}
	case to.Hosted():
		// Only the host can hand a plugin its mail. Doubling the TTL keeps the rewrites few.
		return t.Now.Add(t.Now.Sub(d.SentAt))
	}
	return t.uptime.since(t.Now).Add(defaultTTL)
}
