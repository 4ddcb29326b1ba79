package bus

import (
	"slices"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/store"
)

// Ack implements ack.
func (t *Tx) Ack(c Caller, in *abi.AckInput) (result abi.AckResult, err error) {
	if _, err := t.ActiveSession(c, abi.ErrSessionUnknown); err != nil {
		return result, err
	}
	refuse := func(code abi.Code, why string) error {
		return abi.Errorf(code, "delivery %s %s", in.DeliveryID, why).With("deliveryId", in.DeliveryID)
	}
	ref, err := t.Deliveries().Ref(in.DeliveryID)
	switch {
	case err != nil:
		return result, err
	case ref == nil || ref.AgentID != c.AgentID:
		return result, refuse(abi.ErrDeliveryNotFound, "is not one of this agent's")
	case c.Effect == nil && c.Call != nil && c.Call.delivered[in.DeliveryID]:
		return result, refuse(abi.ErrWrongState, "is in this call's batch; return an outcome for it")
	case ref.Pending() && c.hasClaim():
		err = t.acknowledgeFromTurn(c.Call.Claim, *ref)
	case ref.Pending():
		t.Acknowledge(*ref)
	case ref.State != store.Acknowledged && c.Effect == nil:
		return result, refuse(abi.ErrDeliveryNotAckable, "is "+ref.State)
	}
	return abi.AckResult{DeliveryID: in.DeliveryID, State: store.Acknowledged}, err
}

// Acknowledge marks a pending delivery as processed.
func (t *Tx) Acknowledge(ref store.Ref) {
	t.Deliveries().RecordAck(ref.DeliveryID, "processed", t.Now)
	t.finish(ref, store.Acknowledged)
	t.auditDelivery("message.ack", ref, "", nil)
}

// MessageStatus implements message_status.
func (t *Tx) MessageStatus(c Caller, in *abi.MessageStatusInput) (result abi.MessageStatusResult, err error) {
	copies, err := t.Deliveries().OfMessage(in.MessageID)
	if err != nil {
		return result, err
	}
	format := func(at time.Time) string {
		if at.IsZero() {
			return ""
		}
		return store.FormatTime(at)
	}
	result.MessageID = in.MessageID
	for _, d := range copies {
		if d.SenderID == c.AgentID {
			result.Deliveries = append(result.Deliveries, abi.DeliveryStatus{
				DeliveryID:       d.DeliveryID,
				RecipientAgentID: d.AgentID,
				State:            d.State,
				QueuedAt:         format(d.QueuedAt),
				ReceivedAt:       format(d.ReceivedAt),
				ProcessedAt:      format(d.ProcessedAt),
			})
		}
	}
	if result.Deliveries == nil {
		return result, abi.Errorf(abi.ErrNotFound, "no message %s from this agent reached anyone", in.MessageID).
			With("messageId", in.MessageID)
	}
	return result, nil
}

// Received reports whether an agent got a message from a sender, and so may answer it.
func (t *Tx) Received(c Caller, messageID, senderID string) (bool, error) {
	if original, known := c.Call.original(messageID); known && senderID != unknownSender && original.senderID == senderID {
		return true, nil
	}
	copies, err := t.Deliveries().OfMessage(messageID)
	return slices.ContainsFunc(copies, func(d store.Copy) bool {
		return d.AgentID == c.AgentID && d.SenderID == senderID
	}), err
}

// Authored reports whether an agent sent a message.
func (t *Tx) Authored(agentID, messageID string) (bool, error) {
	copies, err := t.Deliveries().OfMessage(messageID)
	return len(copies) > 0 && copies[0].SenderID == agentID, err
}
