package bus

import (
	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/store"
)

// reasonCancelled is the reason of the closed dead letter that tells a cancelled delivery from one that another program evicted.
const reasonCancelled = "cancelled"

// Cancel implements cancel.
func (t *Tx) Cancel(c Caller, in *abi.CancelInput) (abi.CancelResult, error) {
	return t.cancelMessage(c, in.MessageID, true)
}

// CancelAwaited cancels the messages for whose replies a cancelled call was waiting. Nobody is left to hear of that.
func (t *Tx) CancelAwaited(c Caller) error {
	for _, messageID := range c.Call.Awaited {
		authored, err := t.Authored(c.AgentID, messageID)
		if authored {
			_, err = t.cancelMessage(c, messageID, false)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *Tx) cancelMessage(c Caller, messageID string, notify bool) (abi.CancelResult, error) {
	result := abi.CancelResult{MessageID: messageID}
	copies, err := t.Deliveries().OfMessage(messageID)
	if err != nil {
		return result, err
	}
	if len(copies) == 0 || copies[0].SenderID != c.AgentID && !c.IsOperator() {
		return result, abi.Errorf(abi.ErrNotFound, "no message %s from this agent reached anyone", messageID).With("messageId", messageID)
	}
	for _, d := range copies {
		deliveryID, err := t.continuedBy(&d)
		if err != nil {
			return result, err
		}
		cancelled, err := t.cancelDelivery(deliveryID, notify)
		if err != nil {
			return result, err
		}
		if cancelled {
			result.CancelledDeliveryIDs = append(result.CancelledDeliveryIDs, deliveryID)
		}
	}
	return result, nil
}

// cancelDelivery reports whether the delivery was pending.
func (t *Tx) cancelDelivery(deliveryID string, notify bool) (bool, error) {
	d, err := t.Deliveries().Get(deliveryID)
	if d == nil || !d.Pending() {
		return false, err
	}
	t.finish(d.Ref, store.Dropped)
	t.Announce(store.Event{Kind: store.Cancelled, AgentID: d.AgentID})
	t.auditDelivery("message.cancel", d.Ref, "", nil)
	t.DeadLetters().Put(store.DeadLetter{DeliveryID: deliveryID, AgentID: d.AgentID, Reason: reasonCancelled, At: t.Now})
	t.DeadLetters().Close(deliveryID, t.Now)
	if notify {
		if err := t.tellSender(d, abi.TypeCancelled, abi.Cancellation{AgentID: d.AgentID, DeliveryID: deliveryID}); err != nil {
			return true, err
		}
	}
	return true, t.cancelJournal(d)
}
