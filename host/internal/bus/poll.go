package bus

import (
	"cmp"
	"slices"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/store"
)

// Poll implements poll, without the waiting.
func (t *Tx) Poll(c Caller, in *abi.PollInput) (result abi.PollResult, err error) {
	s, err := t.ActiveSession(c, abi.ErrSessionUnknown)
	if err != nil {
		return result, err
	}
	queue, expired, err := t.expire(s, c.Call)
	result.ExpiredDeliveryIDs = expired
	c.Call.await(in.ReplyTo)
	if err != nil || queue.Live == 0 {
		return result, err
	}
	query := store.PendingQuery{AgentID: c.AgentID, Now: t.Now, MinPriority: in.MinPriority, ReplyTo: in.ReplyTo, Limit: in.MaxMessages}
	if err := t.restrict(&query, c, in.Conversation); err != nil {
		return result, err
	}
	if *in.ApplyBudgetPruning {
		query.MaxBytes = cmp.Or(in.BudgetBytes, s.MaxContextBytes)
	}
	if query.MaxBytes > 0 && queue.MaxBytes > query.MaxBytes {
		result.Oversized, err = t.oversized(query, c.Call)
		if err != nil {
			return result, err
		}
	}
	candidates, err := t.candidates(query, queue.Live, c.Call)
	if err != nil {
		return result, err
	}
	if query.MaxBytes > 0 {
		markPruned(candidates, query.MaxBytes, s.InterestTags, t.Now)
	}
	result.Deliveries = slices.Grow(result.Deliveries, len(candidates))
	for _, m := range candidates {
		if m.pruned {
			t.auditDelivery("message.prune", m.stored.Ref, abi.ErrBudgetPruned, nil)
			result.PrunedDeliveryIDs = append(result.PrunedDeliveryIDs, m.DeliveryID)
			continue
		}
		t.surface(m.stored.Ref)
		result.Deliveries = append(result.Deliveries, m.Delivery)
	}
	if c.Call != nil && len(result.Deliveries) > 0 {
		t.After(func() { c.Call.addPolled(candidates) })
	}
	return result, nil
}

func (call *Call) addPolled(candidates []candidate) {
	for _, m := range candidates {
		if !m.pruned {
			call.addDelivery(m.stored, false)
		}
	}
}

// restrict limits a query to what a call may see, and to a conversation's name if there is one.
func (t *Tx) restrict(query *store.PendingQuery, c Caller, name string) (err error) {
	if c.hasClaim() {
		query.Only, err = t.visibleTo(c.Call.Claim, query, c.Call.Claim.Steering.Offered)
	} else {
		err = t.RestrictToTurn(c, query)
	}
	if visible := query.Only; name != "" {
		query.Only = func(item *store.QueueItem) bool {
			return item.Routing.Name == name && (visible == nil || visible(item))
		}
	}
	return err
}

// RestrictToTurn limits a query to the conversation of the caller's turn, if the caller is a concurrent plugin.
func (t *Tx) RestrictToTurn(c Caller, query *store.PendingQuery) (err error) {
	switch {
	case c.Call == nil:
	case c.Call.Claim != nil:
		query.Only, err = t.visibleTo(c.Call.Claim, query, func(*store.QueueItem) bool { return false })
	case c.Call.Concurrent && c.Conversation != "": // a timer, a tool call or a run
		query.Only = func(item *store.QueueItem) bool {
			return item.Conversation(&item.Ref) == c.Conversation && !item.InTurn()
		}
	}
	return err
}

// HasNewMessages reports whether a poll for a priority would find a message that the caller's call has not been given.
func (t *Tx) HasNewMessages(c Caller, minPriority abi.Priority) (found bool, err error) {
	query := store.PendingQuery{AgentID: c.AgentID, Now: t.Now, MinPriority: minPriority, Limit: len(c.Call.delivered) + 1}
	if err := t.restrict(&query, c, ""); err != nil {
		return false, err
	}
	err = t.Deliveries().Pending(query, func(d *store.Delivery) bool {
		found = !c.Call.hasDelivery(d.DeliveryID)
		return !found
	})
	return found, err
}

// candidate is a delivery that a poll may return.
type candidate struct {
	abi.Delivery
	stored *store.Delivery
	sentAt time.Time
	pruned bool
}

func (t *Tx) candidates(query store.PendingQuery, live int64, call *Call) (found []candidate, err error) {
	want := query.Limit
	space := newPayloadSpace()
	found = make([]candidate, 0, min(int64(want), live))
	if call != nil {
		query.Limit += len(call.delivered)
	}
	err = t.Deliveries().Pending(query, func(d *store.Delivery) bool {
		if call.hasDelivery(d.DeliveryID) {
			return true
		}
		if !space.take(d) && len(found) > 0 {
			return false
		}
		found = append(found, candidate{Delivery: t.decodeAndWarn(d), stored: d, sentAt: d.SentAt})
		return len(found) < want
	})
	return found, err
}

func (t *Tx) oversized(query store.PendingQuery, call *Call) (list []abi.OversizedDelivery, err error) {
	larger, err := t.Deliveries().Oversized(query)
	for _, ref := range larger {
		if !call.hasDelivery(ref.DeliveryID) {
			list = append(list, abi.OversizedDelivery{DeliveryID: ref.DeliveryID, PayloadByteSize: ref.Bytes})
		}
	}
	return list, err
}

// decodeAndWarn decodes a delivery, and logs a malformed row the first time that it is delivered.
func (t *Tx) decodeAndWarn(d *store.Delivery) abi.Delivery {
	out, malformed := Decode(d)
	if malformed && d.State == store.Queued {
		t.Warn("a delivery has malformed JSON and goes out with defaults", "agent", d.AgentID, "delivery", d.DeliveryID)
	}
	return out
}

func (t *Tx) surface(ref store.Ref) {
	if ref.State == store.Queued {
		t.Deliveries().SetState(ref, store.Surfaced)
		t.Deliveries().RecordAck(ref.DeliveryID, "received", t.Now)
	}
}

// finish takes a delivery out of its queue, and wakes the senders that wait for space.
func (t *Tx) finish(ref store.Ref, state string) {
	t.Deliveries().SetState(ref, state)
	t.Announce(store.Event{Kind: store.Drained, AgentID: ref.AgentID})
}
