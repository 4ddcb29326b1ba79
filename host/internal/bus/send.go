package bus

import (
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/shape"
)

// SendDirect implements send_direct.
func (t *Tx) SendDirect(c Caller, in *abi.SendDirectInput) (abi.SendResult, error) {
	draft, err := t.withAwaitedReplyTo(c, in)
	if err != nil {
		return abi.SendResult{}, err
	}
	peer := abi.Conversation{From: in.DestinationAgentID}
	return t.send(c, draft, peer, func(message store.Delivery) (result abi.SendResult, err error) {
		message.To = in.DestinationAgentID
		to, err := t.Sessions().Get(message.To)
		switch {
		case err != nil:
			return result, err
		case in.ReplyTo != "" && strings.HasPrefix(message.To, HostPrefix) && message.To != abi.HostAgentID:
			// A handler that answers every message should not fail on a trigger's message.
			t.Audit(store.AuditEvent{Type: "message.discard", MessageID: message.MessageID, AgentID: message.To, At: t.Now})
			return abi.SendResult{MessageID: message.MessageID}, nil
		case to == nil, !to.Active && c.Effect == nil:
			return result, destinationUnknown(message.To)
		case !to.Active:
			return t.storeUndeliverable(message, to.AgentID, ReasonRecipientLeft)
		}
		question, err := t.questionAnsweredBy(c, &message, to)
		switch {
		case err != nil:
			return result, err
		case question != nil:
			return t.deliverAnswer(message, question)
		}
		return t.deliverDirect(c, message, to, in.IfFull)
	})
}

// deliverDirect puts a direct message in its recipient's queue, if there is room.
func (t *Tx) deliverDirect(c Caller, message store.Delivery, to *store.Session, ifFull string) (result abi.SendResult, err error) {
	rule := fullQueueRule{senderID: c.AgentID, evict: c.mayEvict() && ifFull == "evict"}
	switch {
	case c.Effect != nil:
		rule.overflow = c.Effect.Overflow
	case c.Asking:
		rule.overflow = DefaultOverflow
	}
	slot, err := t.findSlot(to, message.Priority, rule)
	switch {
	case err != nil:
		return result, err
	case slot.free:
		message.Overflowed = slot.overflows
		return t.deliver(message, []queueSlot{slot})
	case c.Effect == nil:
		return result, t.reject(message, []string{to.AgentID})
	case message.ReplyTo != "", !to.Hosted(), c.Effect.GivesUp(to):
		// Whoever can write to a plugin could otherwise stop it, by reading slowly.
		return t.storeUndeliverable(message, to.AgentID, ReasonQueueFull)
	}
	return result, &Backpressure{AgentID: to.AgentID}
}

func destinationUnknown(agentID string) error {
	return abi.Errorf(abi.ErrDestinationUnknown, "no agent %q has an active session", agentID).With("destinationAgentId", agentID)
}

// SendChannel implements send_channel. Unlike the schema's step 14, a full
// member does not fail the send: one stuck agent would silence the channel.
func (t *Tx) SendChannel(c Caller, in *abi.SendChannelInput) (abi.SendResult, error) {
	return t.send(c, &in.Draft, abi.Conversation{ChannelID: in.ChannelID}, func(message store.Delivery) (result abi.SendResult, err error) {
		message.DestinationType = "channel"
		message.To = in.ChannelID
		message.ChannelID = in.ChannelID
		recipients, err := t.channelRecipients(c, in.ChannelID)
		if err != nil {
			return result, err
		}
		rule := fullQueueRule{senderID: c.AgentID, evict: c.mayEvict() && in.IfFull == "evict"}
		slots, full, err := t.findSlots(recipients, message.Priority, rule)
		if err != nil {
			return result, err
		}
		if len(full) > 0 && (in.IfFull == "reject" || len(slots) == 0 && c.Effect == nil) {
			return result, t.reject(message, full)
		}
		result, err = t.deliver(message, slots)
		if err != nil {
			return result, err
		}
		result.RejectedAgentIDs = full
		return result, t.skipFullMembers(c, message, full)
	})
}

// findSlots returns a slot for each recipient that can take a message, and the ids of those whose queues are full.
func (t *Tx) findSlots(recipients []string, priority abi.Priority, rule fullQueueRule) (slots []queueSlot, full []string, err error) {
	t.Deliveries().Preload(recipients)
	for _, agentID := range recipients {
		to, err := t.Sessions().Get(agentID)
		if err != nil {
			return nil, nil, err
		}
		if to == nil || !to.Active {
			continue // another program left a membership under someone else's session
		}
		slot, err := t.findSlot(to, priority, rule)
		if err != nil {
			return nil, nil, err
		}
		if slot.free {
			slots = append(slots, slot)
		} else {
			full = append(full, agentID)
		}
	}
	return slots, full, nil
}

// skipFullMembers records that a channel's message did not reach the members with full queues.
// The sender of an effect sees no result, so those copies become dead letters.
func (t *Tx) skipFullMembers(c Caller, message store.Delivery, full []string) error {
	for _, agentID := range full {
		if c.Effect == nil {
			t.Audit(t.rejection(message, agentID))
		} else if _, err := t.storeUndeliverable(message, agentID, ReasonQueueFull); err != nil {
			return err
		}
	}
	return nil
}

// channelRecipients lists the other members of a channel that the caller is in.
func (t *Tx) channelRecipients(c Caller, channelID string) ([]string, error) {
	open, err := t.Channels().IsOpen(channelID)
	if err != nil {
		return nil, err
	}
	if !open {
		return nil, abi.Errorf(abi.ErrChannelNotFound, "there is no channel %q; join_channel creates it", channelID).
			With("channelId", channelID)
	}
	members, err := t.Channels().Members(channelID)
	if err != nil {
		return nil, err
	}
	if c.Kind != TriggerCaller && !slices.Contains(members, c.AgentID) {
		return nil, NotMember(c, channelID)
	}
	return without(members, c.AgentID), nil
}

// NotMember refuses a caller that has not joined a channel.
func NotMember(c Caller, channelID string) error {
	return abi.Errorf(abi.ErrSenderNotMember, "%q has not joined channel %q", c.AgentID, channelID).
		With("agentId", c.AgentID).With("sessionId", c.SessionID).With("channelId", channelID)
}

// send does what both kinds of send share, around deliver. peer has the destination, as the peer of a conversation.
func (t *Tx) send(
	c Caller, draft *abi.Draft, peer abi.Conversation, deliver func(store.Delivery) (abi.SendResult, error),
) (result abi.SendResult, err error) {
	t.Replayed = false
	sender := &store.Session{AgentID: c.AgentID, Name: strings.TrimPrefix(c.AgentID, HostPrefix)}
	if c.Kind != TriggerCaller {
		sender, err = t.ActiveSession(c, abi.ErrSenderNotActive)
		if err != nil {
			return result, err
		}
	}
	if draft.IdempotencyKey != "" {
		receipt, err := t.Receipts().Get(c.AgentID, draft.IdempotencyKey, t.Now)
		if err != nil {
			return result, err
		}
		if receipt != nil {
			t.Replayed = true
			err = json.Unmarshal(receipt, &result)
			return result, err
		}
	}
	if err := t.checkMessageIDIsFree(draft.MessageID); err != nil {
		return result, err
	}
	answered, err := t.findOriginal(c, draft.ReplyTo)
	if err != nil {
		return result, err
	}
	ttlSeconds := ttlOf(draft, answered)
	message := t.newMessage(abi.Sender{AgentID: sender.AgentID, SessionID: sender.ID, Name: sender.Name}, draft, ttlSeconds)
	message.Routing, err = t.route(c, draft.Conversation, peer, answered)
	if err != nil {
		return result, err
	}
	result, err = deliver(message)
	if err == nil && draft.IdempotencyKey != "" {
		t.Receipts().Put(c.AgentID, draft.IdempotencyKey, shape.Encode(result), time.Unix(t.Now.Unix()+ttlSeconds, 0))
	}
	return result, err
}

// checkMessageIDIsFree refuses an id that the sender chose, if another message has it.
func (t *Tx) checkMessageIDIsFree(messageID string) error {
	if messageID == "" {
		return nil
	}
	copies, err := t.Deliveries().OfMessage(messageID)
	if err != nil {
		return err
	}
	if len(copies) > 0 {
		return abi.Errorf(abi.ErrInvalid, "messageId %s is already in use", messageID).With("field", "messageId")
	}
	return nil
}

// queueSlot is a place in a recipient's queue. All slots are found before anything
// is written, so that a refusal has nothing to undo.
type queueSlot struct {
	to   *store.Session
	free bool
	// overflows reports that the place is beyond the size of the queue.
	overflows bool
	// victim is evicted to free the slot.
	victim *store.Ref
}

// fullQueueRule is what a send may do at a full queue.
type fullQueueRule struct {
	evict bool
	// overflow is by how many deliveries it may exceed the queue's size.
	overflow int64
	// senderID is empty for a message from the host.
	senderID string
}

func (t *Tx) findSlot(to *store.Session, priority abi.Priority, rule fullQueueRule) (queueSlot, error) {
	queue, err := t.Deliveries().Queue(to.AgentID, t.Now)
	slot := queueSlot{to: to, free: queue.Size()-rule.overflow < to.MaxPending}
	slot.overflows = slot.free && queue.Size() >= to.MaxPending
	if err == nil && !slot.free && queue.InTurn > 0 && queue.Size()-DefaultOverflow < to.MaxPending {
		slot.free, err = t.hasFewPending(to, rule.senderID)
		slot.overflows = slot.free
	}
	if err != nil || slot.free || !rule.evict {
		return slot, err
	}
	next, err := t.Deliveries().NextToEvict(to.AgentID, t.Now)
	if next != nil && next.Priority <= priority {
		slot.free = true
		slot.victim = next
	}
	return slot, err
}

// hasFewPending reports whether a sender holds under a tenth of a queue. Such a sender may use the
// overflow of a concurrent plugin, so that one busy sender cannot lock the others out.
func (t *Tx) hasFewPending(to *store.Session, senderID string) (bool, error) {
	if senderID == "" {
		return false, nil
	}
	count, err := t.Deliveries().CountFrom(to.AgentID, senderID)
	return 10*count < to.MaxPending, err
}

func (t *Tx) deliver(message store.Delivery, slots []queueSlot) (abi.SendResult, error) {
	result := abi.SendResult{MessageID: message.MessageID}
	for _, slot := range slots {
		if slot.victim != nil {
			t.Deliveries().SetState(*slot.victim, store.Dropped)
			metadata := map[string]string{"incoming_message_id": message.MessageID}
			t.auditDelivery("message.drop", *slot.victim, abi.ErrQueueFullDropOldest, metadata)
			result.DroppedDeliveryIDs = append(result.DroppedDeliveryIDs, slot.victim.DeliveryID)
		}
		result.DeliveryIDs = append(result.DeliveryIDs, t.enqueue(message, slot.to.AgentID))
		result.RecipientAgentIDs = append(result.RecipientAgentIDs, slot.to.AgentID)
	}
	// The dead letters come last, because a notice of failure could take a slot found above.
	for _, slot := range slots {
		if slot.victim != nil {
			if err := t.recordDeadLetter(slot.victim.DeliveryID, ReasonEvicted, "", 0); err != nil {
				return result, err
			}
		}
	}
	return result, nil
}

func (t *Tx) enqueue(d store.Delivery, agentID string) (deliveryID string) {
	d.DeliveryID = NewID()
	d.AgentID = agentID
	d.State = store.Queued
	t.Deliveries().Insert(&d)
	t.Deliveries().RecordAck(d.DeliveryID, "queued", t.Now)
	t.auditDelivery("message.send", d.Ref, "", nil)
	t.Announce(store.Event{Kind: store.NewMessage, AgentID: agentID})
	return d.DeliveryID
}

func (t *Tx) reject(message store.Delivery, full []string) error {
	for _, agentID := range full {
		t.rejections = append(t.rejections, t.rejection(message, agentID))
	}
	agents := strings.Join(full, ", ")
	return abi.Errorf(abi.ErrQueueFullRejectIncoming, "the queue of %s is full", agents).
		With("messageId", message.MessageID).With("rejectedAgentIds", agents)
}

func (t *Tx) rejection(message store.Delivery, agentID string) store.AuditEvent {
	return store.AuditEvent{
		Type: "message.reject", MessageID: message.MessageID, AgentID: agentID, ChannelID: message.ChannelID,
		Code: abi.ErrQueueFullRejectIncoming, At: t.Now,
	}
}
