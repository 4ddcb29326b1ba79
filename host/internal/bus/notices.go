package bus

import (
	"cmp"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/shape"
)

// Notify sends a message from the host. It never evicts or waits: at a full queue the
// message becomes a dead letter, or is only audited if the caller can repeat it later.
func (t *Tx) Notify(agentID, conversation string, draft abi.Draft, repeatable bool) (hadRoom bool, err error) {
	unsent, err := t.notify(agentID, draft, store.Routing{Name: conversation}, fullQueueRule{})
	switch {
	case unsent == nil:
	case !repeatable:
		_, err = t.storeUndeliverable(*unsent, agentID, ReasonQueueFull)
	default:
		event := t.rejection(*unsent, agentID)
		event.Metadata = map[string]string{"type": unsent.Type}
		t.Audit(event)
	}
	return unsent == nil, err
}

// tellSender answers a delivery in the host's name. The notice becomes a dead letter if the queue's overflow is full too.
func (t *Tx) tellSender(d *store.Delivery, noticeType string, content any) error {
	if wasQuestion, err := t.failQuestion(d, content); wasQuestion || err != nil {
		return err
	}
	agentID := d.From.AgentID
	replyTo, err := t.awaitedReplyTo(d)
	if err != nil {
		return err
	}
	draft := abi.Draft{
		Type:        noticeType,
		ContentType: "application/json",
		ReplyTo:     replyTo,
		Content:     string(shape.Encode(content)),
		TTLSeconds:  max(store.DefaultTTLSeconds, d.TTLSeconds),
	}
	routing := replyRouting(agentID, d.Routing)
	if noticeType == abi.TypeFailed {
		routing.SentFrom = d.Conversation() // the error may quote the conversation, and is to be erased with it
	}
	unsent, err := t.notify(agentID, draft, routing, fullQueueRule{overflow: DefaultOverflow})
	if unsent != nil {
		_, err = t.storeUndeliverable(*unsent, agentID, ReasonQueueFull)
	}
	return err
}

// notify returns the message if there was no room for it.
func (t *Tx) notify(agentID string, draft abi.Draft, routing store.Routing, rule fullQueueRule) (*store.Delivery, error) {
	to, err := t.Sessions().Get(agentID)
	if to == nil || !to.Active {
		return nil, err
	}
	if err := shape.Check(&draft); err != nil {
		// Only what another program has stored can fail this check.
		t.Warn("a notice cannot be sent", "agent", agentID, "error", err)
		return nil, nil
	}
	notice := t.newMessage(abi.Sender{AgentID: abi.HostAgentID, Name: "macp-host"}, &draft,
		cmp.Or(draft.TTLSeconds, store.DefaultTTLSeconds))
	notice.DefaultTTL = notice.DefaultTTL || draft.ReplyTo != "" // nobody chose the TTL of an answer from the host
	notice.Routing = routing
	notice.To = agentID
	slot, err := t.findSlot(to, notice.Priority, rule)
	if err != nil {
		return nil, err
	}
	if !slot.free {
		return &notice, nil
	}
	notice.Overflowed = slot.overflows
	t.enqueue(notice, agentID)
	return nil, nil
}
