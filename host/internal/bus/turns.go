package bus

import (
	"errors"
	"slices"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/glob"
)

// This file has the stored side of a concurrent plugin's turns. The scheduler decides which turns start.

// Claim is a host's right to make an attempt at a delivery's turn.
type Claim struct {
	AgentID, DeliveryID string
	Host                string
	Conversation        store.Conversation
	Sequence            int64
	Steering            Steering
}

// Steering says which urgent messages may join a plugin's running turns.
type Steering struct {
	// Mode is that of abi.StartOutput.Steering.
	Mode string
	// From has the globs of steerFrom.
	From []string
}

// Offered reports whether a delivery is offered to the running turns of all conversations, in place of a turn of its own.
func (s Steering) Offered(item *store.QueueItem) bool {
	return s.supervises(item) || s.Mode == abi.SteeringChosen && isFreshAndUrgent(item)
}

func (s Steering) supervises(item *store.QueueItem) bool {
	return len(s.From) > 0 && s.Mode != abi.SteeringOff && isFreshAndUrgent(item) && glob.Covers(s.From, item.SenderID)
}

func isFreshAndUrgent(item *store.QueueItem) bool {
	return item.Priority >= abi.Steering && !item.InTurn() && item.RetryAtMs == 0
}

// ErrTurnOver refuses the writes of a turn that was cancelled, or that another host has taken over.
var ErrTurnOver = errors.New("the turn was cancelled, or has moved to another host")

// MarkConcurrent records that a plugin is concurrent, until it is next loaded.
func (t *Tx) MarkConcurrent(agentID string) error {
	owner, err := t.Owners().Get(agentID)
	if owner != nil && !owner.Concurrent {
		owner.Concurrent = true
		t.Owners().Put(*owner)
	}
	return err
}

// ExpireQueue expires an agent's overdue deliveries, and returns the queue that is left.
func (t *Tx) ExpireQueue(c Caller) (store.Queue, error) {
	s, err := t.ActiveSession(c, abi.ErrSessionUnknown)
	if err != nil {
		return store.Queue{}, err
	}
	queue, _, err := t.expire(s, nil)
	return queue, err
}

// StartTurn claims a pending delivery for a call, and sets the call's Claim. It returns nil if the delivery cannot be handled.
func (t *Tx) StartTurn(call *Call, item *store.QueueItem, host string, steering Steering) (*abi.Delivery, error) {
	d, err := t.Deliveries().Get(item.DeliveryID)
	if d == nil {
		return nil, err
	}
	if space := newPayloadSpace(); !space.take(d) {
		return nil, t.dropTooLarge(d.Ref)
	}
	conversation := item.Conversation(&item.Ref)
	call.Claim = &Claim{item.AgentID, item.DeliveryID, host, conversation, item.Sequence, steering}
	t.Deliveries().PutTurn(item.Ref, store.Turn{Conversation: conversation, Host: host})
	return &t.handOver(call, []*store.Delivery{d})[0], nil
}

// Claimed returns a claim's delivery, or nil if the claim no longer holds.
func (t *Tx) Claimed(claim *Claim) (*store.QueueItem, error) {
	item, err := t.Deliveries().Queued(claim.AgentID, claim.DeliveryID)
	if item == nil || item.Turn.Host != claim.Host {
		return nil, err
	}
	return item, err
}

// CheckClaim returns ErrTurnOver for a direct call of a turn whose claim no longer holds.
func (t *Tx) CheckClaim(c Caller) error {
	if !c.hasClaim() || c.Effect != nil {
		return nil
	}
	item, err := t.Claimed(c.Call.Claim)
	if err == nil && item == nil {
		return ErrTurnOver
	}
	return err
}

// ReleaseTurn ends an attempt that leaves its delivery pending, in a conversation.
func (t *Tx) ReleaseTurn(ref store.Ref, conversation store.Conversation) {
	t.Deliveries().PutTurn(ref, store.Turn{Conversation: conversation})
	t.Announce(store.Event{Kind: store.NewMessage, AgentID: ref.AgentID}) // it may be another host's to run
}

// visibleTo returns which deliveries a turn may see: those that come next in its own conversation, and those sent after
// its own for which fromOthers is true. A message that is passed over hides the later ones, so that none overtakes it.
func (t *Tx) visibleTo(
	claim *Claim, query *store.PendingQuery, fromOthers func(*store.QueueItem) bool,
) (func(*store.QueueItem) bool, error) {
	line, err := t.Deliveries().Line(claim.AgentID, claim.Conversation)
	next := map[string]bool{}
	for _, item := range line {
		if item.InTurn() { // this turn, or one that has waited
			continue
		}
		if item.Priority < query.MinPriority && query.ReplyTo == "" {
			break
		}
		next[item.DeliveryID] = true
	}
	return func(item *store.QueueItem) bool {
		return next[item.DeliveryID] || item.Sequence > claim.Sequence && fromOthers(item)
	}, err
}

// UrgentFor returns up to limit messages that the host adds to a turn's prompts by itself, leaving out the ids in known.
func (t *Tx) UrgentFor(claim *Claim, known []string, limit int) (urgent []abi.Delivery, err error) {
	query := store.PendingQuery{AgentID: claim.AgentID, Now: t.Now, MinPriority: abi.Steering, Limit: limit}
	visible, err := t.visibleTo(claim, &query, claim.Steering.supervises)
	if err != nil {
		return nil, err
	}
	query.Only = func(item *store.QueueItem) bool {
		// A reply may be what a paused run waits for, and so gets a turn of its own.
		own := claim.Steering.Mode == abi.SteeringConversation && item.ReplyTo == ""
		return (own || claim.Steering.supervises(item)) && visible(item) && !slices.Contains(known, item.DeliveryID)
	}
	err = t.Deliveries().Pending(query, func(d *store.Delivery) bool {
		delivery, _ := Decode(d)
		urgent = append(urgent, delivery)
		return true
	})
	slices.SortFunc(urgent, func(a, b abi.Delivery) int { return int(a.SequenceNumber - b.SequenceNumber) })
	return urgent, err
}

// Polled returns a delivery that a poll has returned to the caller's call, or nil if that is no longer pending.
func (t *Tx) Polled(c Caller, deliveryID string) (*abi.Delivery, error) {
	if inBatch, given := c.Call.delivered[deliveryID]; !given || inBatch {
		return nil, abi.Errorf(abi.ErrDeliveryNotFound, "poll has not returned delivery %s to this turn", deliveryID).
			With("deliveryId", deliveryID)
	}
	d, err := t.Deliveries().Get(deliveryID)
	if d == nil || !d.Pending() {
		return nil, err
	}
	delivery, _ := Decode(d)
	return &delivery, nil
}

// acknowledgeFromTurn is a turn's ack of another delivery. A delivery that is offered to all
// turns is only marked, and the scheduler acknowledges it once every turn has had its chance to see it.
func (t *Tx) acknowledgeFromTurn(claim *Claim, ref store.Ref) error {
	item, err := t.Deliveries().Queued(ref.AgentID, ref.DeliveryID)
	switch {
	case item == nil || item.InTurn():
	case claim.Steering.Offered(item):
		t.Deliveries().PutTurn(ref, store.Turn{Conversation: item.Turn.Conversation, Joined: true})
	default:
		t.Acknowledge(ref)
	}
	return err
}
