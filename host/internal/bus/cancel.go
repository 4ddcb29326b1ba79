package bus

import (
	"fmt"
	"strings"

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
		cancelled, err := t.cancelDelivery(d.DeliveryID, notify)
		if err != nil {
			return result, err
		}
		if cancelled {
			result.CancelledDeliveryIDs = append(result.CancelledDeliveryIDs, d.DeliveryID)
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
	if err := t.noteUnfinishedTurn(d, "was cancelled"); err != nil || !notify {
		return true, err
	}
	return true, t.tellSender(d, abi.TypeCancelled, abi.Cancellation{AgentID: d.AgentID, DeliveryID: deliveryID})
}

// noteUnfinishedTurn adds to the history what a turn changed before it ended with no outcome. The model would otherwise do it again.
func (t *Tx) noteUnfinishedTurn(d *store.Delivery, ending string) error {
	if d.Turn.Conversation == "" {
		return nil
	}
	writes, err := t.Conversations().Writes(d.DeliveryID)
	if len(writes) == 0 {
		return err
	}
	const maxListed = 20
	var note strings.Builder
	fmt.Fprintf(&note, "A note from the host. The work on the previous message %s, and it got no answer. "+
		"Before that, the work had made these requests, which are not undone:", ending)
	for _, w := range writes[max(0, len(writes)-maxListed):] {
		result := w.Result
		if result == "" {
			result = "no result, so it may or may not have taken effect"
		}
		fmt.Fprintf(&note, "\n- %s → %s", w.Request, result)
	}
	if len(writes) > maxListed {
		fmt.Fprintf(&note, "\n- and %d earlier requests", len(writes)-maxListed)
	}
	return t.appendHistory(d.AgentID, d.Turn.Conversation, &abi.HistoryAppendInput{Entries: []abi.HistoryEntry{
		{Role: abi.RoleUser, Text: strings.ToValidUTF8(d.Content, "\uFFFD")},
		{Role: abi.RoleNote, Text: note.String()},
	}})
}
