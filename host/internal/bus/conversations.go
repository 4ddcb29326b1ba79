package bus

import (
	"context"
	"math"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/store"
)

// ConversationGet implements conversation_get.
func (t *Tx) ConversationGet(c Caller, in *abi.ConversationGetInput) (abi.StateGetResult, error) {
	conversation, err := conversationFor(c, in.Conversation)
	if err != nil {
		return abi.StateGetResult{}, err
	}
	value, err := t.Conversations().GetValue(c.AgentID, conversation, in.Key)
	if err == nil && !in.Peek {
		noteRead(c, stateKey{conversation, in.Key}, value)
	}
	return abi.StateGetResult{Value: orNull(value)}, err
}

// ConversationSet implements conversation_set.
func (t *Tx) ConversationSet(c Caller, in *abi.ConversationSetInput) (abi.Empty, error) {
	conversation, err := conversationFor(c, in.Conversation)
	if err != nil {
		return abi.Empty{}, err
	}
	value := in.Value
	if string(value) == "null" {
		value = nil
	}
	if err := t.checkWrite(c, stateKey{conversation, in.Key}, value); err != nil {
		return abi.Empty{}, err
	}
	summary, err := t.touch(c.AgentID, conversation)
	t.Conversations().PutValue(c.AgentID, conversation, in.Key, value)
	if value != nil {
		t.Conversations().Put(summary)
	}
	return abi.Empty{}, err
}

// Erased counts what DeleteConversation removed.
type Erased struct {
	// Conversations includes those that other plugins held on the conversation's behalf.
	Conversations int64 `json:"conversations"`
	Deliveries    int64 `json:"deliveries"`
	Cancelled     int64 `json:"cancelled"`
}

// DeleteConversation removes a conversation's history, state and journals, cancels its pending messages and timers, and erases the
// content of all its messages. It does the same with the conversations that its turns have opened with other plugins.
// It is safe to repeat.
func (b *Bus) DeleteConversation(ctx context.Context, agentID string, conversation store.Conversation) (erased Erased, err error) {
	todo := []store.AgentConversation{{AgentID: agentID, Conversation: conversation}}
	seen := map[store.AgentConversation]bool{todo[0]: true}
	for i := 0; i < len(todo); i++ {
		delegated, err := b.deleteOne(ctx, todo[i], &erased)
		if err != nil {
			return erased, err
		}
		for _, next := range delegated {
			if !seen[next] {
				seen[next] = true
				todo = append(todo, next)
			}
		}
	}
	return erased, nil
}

// deleteOne stops the conversation's turns first, so that none commits after its messages were listed.
func (b *Bus) deleteOne(
	ctx context.Context, target store.AgentConversation, erased *Erased,
) (delegated []store.AgentConversation, err error) {
	var removed Erased
	err = b.Write(ctx, func(t *Tx) (err error) {
		removed, err = t.dropConversation(target)
		return err
	})
	if err != nil {
		return nil, err
	}
	erased.Conversations += removed.Conversations
	erased.Cancelled += removed.Cancelled
	if err := b.eraseJournalsOf(ctx, target); err != nil {
		return nil, err
	}

	var messages []store.Ref
	err = b.Read(ctx, func(t *Tx) (err error) {
		messages, err = t.Conversations().Messages(target.AgentID, target.Conversation)
		if err != nil {
			return err
		}
		delegated, err = t.delegatedBy(target)
		return err
	})
	for len(messages) > 0 && err == nil {
		batch := messages[:min(len(messages), 200)]
		messages = messages[len(batch):]
		var emptied int64
		err = b.Write(ctx, func(t *Tx) (err error) {
			emptied, err = t.eraseMessages(target.AgentID, batch)
			return err
		})
		erased.Deliveries += emptied
	}
	return delegated, err
}

func (t *Tx) dropConversation(target store.AgentConversation) (removed Erased, err error) {
	waiting, _ := t.waitingIn(target.AgentID, target.Conversation, math.MaxInt) // errors are sticky
	line, _ := t.Deliveries().Line(target.AgentID, target.Conversation)
	var pending []string
	for _, item := range line {
		pending = append(pending, item.DeliveryID)
	}
	for _, j := range waiting {
		pending = append(pending, j.Subject)
	}
	for _, deliveryID := range pending {
		item, _ := t.Deliveries().Queued(target.AgentID, deliveryID)
		if item == nil {
			continue
		}
		if _, err := t.cancelDelivery(deliveryID, item.SenderID != target.AgentID); err != nil {
			return removed, err
		}
		removed.Cancelled++
	}
	timers, _ := t.Timers().List(target.AgentID, math.MaxInt) // errors are sticky
	for _, timer := range timers {
		if timer.Conversation == target.Conversation {
			t.Timers().Delete(target.AgentID, timer.Name)
			removed.Cancelled++
		}
	}
	summary, err := t.Conversations().Get(target.AgentID, target.Conversation)
	if summary != nil {
		removed.Conversations++
		t.Conversations().Delete(target.AgentID, target.Conversation)
	}
	return removed, err
}

// delegatedBy returns the conversations that go by a conversation's opaque name, at any agent.
func (t *Tx) delegatedBy(target store.AgentConversation) ([]store.AgentConversation, error) {
	name, err := t.OpaqueName(target.AgentID, target.Conversation)
	if name == "" {
		return nil, err
	}
	return t.Conversations().Named(name)
}

// eraseMessages also cancels what is still pending, such as an unread reply. It counts the messages that still had content.
func (t *Tx) eraseMessages(agentID string, messages []store.Ref) (emptied int64, err error) {
	for _, ref := range messages {
		d, _ := t.Deliveries().Get(ref.DeliveryID) // errors are sticky
		if d == nil {
			continue
		}
		if d.Content != "" {
			emptied++
		}
		// This comes first: while a turn has recorded changes, cancelling it copies the message's text into the history.
		if err := t.eraseJournals(store.JournalQuery{AgentID: d.AgentID, MessageID: d.MessageID}); err != nil {
			return emptied, err
		}
		arrivedMeanwhile := d.AgentID == agentID && d.From.AgentID != agentID
		if _, err := t.cancelDelivery(ref.DeliveryID, arrivedMeanwhile); err != nil {
			return emptied, err
		}
		t.Conversations().EraseMessage(ref.DeliveryID, t.Now)
	}
	return emptied, nil
}

// PruneConversations removes the conversations that have been idle since before a time, and returns how many it removed.
func (b *Bus) PruneConversations(ctx context.Context, before time.Time) (total int64, err error) {
	const pageSize = 200
	for from := time.UnixMilli(0); ; {
		var page []store.ConversationSummary
		err := b.Read(ctx, func(t *Tx) (err error) {
			page, err = t.Conversations().Idle(from, before, pageSize)
			return err
		})
		if err != nil || len(page) == 0 {
			return total, err
		}
		removed, err := b.prunePage(ctx, page, before)
		total += removed
		if err != nil {
			return total, err
		}
		from = page[len(page)-1].UpdatedAt
		if removed == 0 {
			from = from.Add(time.Millisecond) // all that are left up to there are in use
		}
	}
}

// prunePage takes a transaction for each conversation, since one can have a long history.
func (b *Bus) prunePage(ctx context.Context, page []store.ConversationSummary, before time.Time) (total int64, err error) {
	for _, s := range page {
		idle := false
		err := b.Write(ctx, func(t *Tx) error {
			line, _ := t.Deliveries().Line(s.AgentID, s.Conversation) // errors are sticky
			waiting, _ := t.waitingIn(s.AgentID, s.Conversation, 1)
			current, err := t.Conversations().Get(s.AgentID, s.Conversation)
			idle = len(line)+len(waiting) == 0 && current != nil && current.UpdatedAt.Before(before)
			if idle {
				t.Conversations().Delete(s.AgentID, s.Conversation)
			}
			return err
		})
		if err != nil {
			return total, err
		}
		if idle {
			total++
		}
	}
	return total, nil
}
