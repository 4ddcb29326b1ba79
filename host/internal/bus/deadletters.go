package bus

import (
	"cmp"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/clip"
)

// Why a delivery became a dead letter.
const (
	ReasonFailed        = "failed"
	ReasonInDoubt       = store.TurnInDoubt
	ReasonDiverged      = store.TurnDiverged
	ReasonExpired       = "expired"
	ReasonEvicted       = "evicted"
	ReasonQueueFull     = "queue_full"
	ReasonRecipientLeft = "recipient_left"
)

var defaultCauses = map[string]string{
	ReasonFailed:        "the plugin gave no reason",
	ReasonInDoubt:       "a request may or may not have taken effect, so the work has stopped until the operator decides",
	ReasonDiverged:      "a new request may repeat an earlier one, so the work has stopped until the operator decides",
	ReasonExpired:       "its time to live ran out before it was handled",
	ReasonEvicted:       "it was evicted from a full queue",
	ReasonQueueFull:     "the recipient's queue was full",
	ReasonRecipientLeft: "the recipient had left",
}

// PublicCause describes a reason with no details.
func PublicCause(reason string) string { return defaultCauses[reason] }

const maxCauseBytes = 4096

// DeadLetter drops a pending delivery that its plugin has failed for the last time.
func (t *Tx) DeadLetter(ref store.Ref, reason, cause string, attempts int) error {
	t.finish(ref, store.Dropped)
	t.auditDelivery("message.drop", ref, abi.ErrDeliveryNotAckable, map[string]string{"reason": reason})
	return t.recordDeadLetter(ref.DeliveryID, reason, cause, attempts)
}

// storeUndeliverable stores a message that cannot be delivered to an agent, as a dead letter.
func (t *Tx) storeUndeliverable(d store.Delivery, agentID, reason string) (abi.SendResult, error) {
	d.DeliveryID = NewID()
	d.AgentID = agentID
	d.State = store.Dropped
	t.Deliveries().Insert(&d)
	code := abi.ErrQueueFullRejectIncoming
	if reason == ReasonRecipientLeft {
		code = abi.ErrDestinationUnknown
	}
	t.auditDelivery("message.drop", d.Ref, code, map[string]string{"reason": reason})
	err := t.recordDeadLetter(d.DeliveryID, reason, "", 0)
	return abi.SendResult{MessageID: d.MessageID, RejectedAgentIDs: []string{agentID}}, err
}

// recordDeadLetter records a dead letter, and tells the sender if it asked to know.
func (t *Tx) recordDeadLetter(deliveryID, reason, cause string, attempts int) error {
	d, err := t.Deliveries().Get(deliveryID)
	if d == nil {
		return err
	}
	to, err := t.Sessions().Get(d.AgentID)
	if err != nil {
		return err
	}
	// Any agent that stops reading collects such dead letters, so retention must be able to remove them.
	unread := reason == ReasonEvicted || reason == ReasonExpired || d.ChannelID != "" || d.From.AgentID == abi.HostAgentID
	cause = cmp.Or(clip.To(cause, maxCauseBytes), defaultCauses[reason])
	t.DeadLetters().Put(store.DeadLetter{
		DeliveryID: deliveryID,
		AgentID:    d.AgentID,
		Reason:     reason,
		Error:      cause,
		Attempts:   max(attempts, d.Attempts),
		At:         t.Now,
		Prunable:   unread && !to.Hosted(),
	})
	if to.Hosted() {
		if err := t.failJournal(d, reason, cause); err != nil {
			return err
		}
	}
	if reason == ReasonInDoubt || reason == ReasonDiverged {
		cause = PublicCause(reason) // the dead letter quotes a request, which neither the sender nor the log may see
	}
	t.Warn("dead letter", "agent", d.AgentID, "delivery", deliveryID, "reason", reason, "error", cause)
	if waits, err := t.senderAwaitsAnswer(d, to); !waits {
		return err
	}
	return t.tellSender(d, abi.TypeFailed, abi.Failure{AgentID: d.AgentID, DeliveryID: deliveryID, Reason: reason, Error: cause})
}

// senderAwaitsAnswer is true of whoever writes directly to a concurrent plugin, whether or not it asked for notices.
func (t *Tx) senderAwaitsAnswer(d *store.Delivery, to *store.Session) (bool, error) {
	if d.NotifyOnFailure || d.ChannelID != "" || !to.Hosted() {
		return d.NotifyOnFailure, nil
	}
	owner, err := t.Owners().Get(d.AgentID)
	return d.Turn.Conversation != "" || owner != nil && owner.Concurrent, err
}

// RetryDeadLetter delivers the message again, with a fresh TTL, and returns the id of the new delivery.
// The new delivery takes the journal over.
func (t *Tx) RetryDeadLetter(deliveryID string) (string, error) {
	if _, err := t.RequireDeadLetter(deliveryID); err != nil {
		return "", err
	}
	j, _ := t.JournalOfDeadLetter(deliveryID) // errors are sticky
	if j != nil && j.Kind == store.TimerTurn {
		return j.ID, t.retryFiring(j)
	}
	d, err := t.Deliveries().Get(deliveryID)
	if err != nil {
		return "", err
	}
	if d == nil {
		return "", abi.Errorf(abi.ErrNotFound, "another program has deleted the message of dead letter %s", deliveryID)
	}
	to, err := t.Sessions().Get(d.AgentID)
	if err != nil {
		return "", err
	}
	if to == nil || !to.Active {
		return "", destinationUnknown(d.AgentID)
	}
	slot, err := t.findSlot(to, d.Priority, fullQueueRule{})
	if err != nil {
		return "", err
	}
	if !slot.free {
		return "", t.reject(*d, []string{d.AgentID})
	}
	t.DeadLetters().Close(deliveryID, t.Now)
	d.SentAt = t.Now
	newID := t.enqueue(*d, d.AgentID)
	if j != nil {
		j.Key = store.DeliveryKey(newID)
		j.Subject = newID
		t.setStatus(j, store.TurnRetrying, j.Error)
	}
	return newID, t.reopenQuestion(d.MessageID)
}

// DropDeadLetter closes a dead letter without retrying it.
func (t *Tx) DropDeadLetter(deliveryID string) error {
	if _, err := t.RequireDeadLetter(deliveryID); err != nil {
		return err
	}
	t.DeadLetters().Close(deliveryID, t.Now)
	j, err := t.JournalOfDeadLetter(deliveryID)
	if j != nil && j.Kind == store.TimerTurn {
		err = t.skipFiring(j)
	}
	if j == nil || err != nil {
		return err
	}
	return t.FinishJournal(j.ID)
}

// RequireDeadLetter returns an open dead letter, or an error if there is none.
func (t *Tx) RequireDeadLetter(deliveryID string) (store.DeadLetter, error) {
	found, err := t.DeadLetters().List(store.DeadLetterQuery{DeliveryID: deliveryID, Limit: 1})
	if err != nil {
		return store.DeadLetter{}, err
	}
	if len(found) == 0 || deliveryID == "" {
		return store.DeadLetter{}, abi.Errorf(abi.ErrNotFound, "there is no dead letter %q", deliveryID).With("deliveryId", deliveryID)
	}
	return found[0], nil
}
