package admin

import (
	"context"
	"slices"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/store"
)

// Conversations reads and erases the conversations of plugins.
type Conversations struct{ Bus *bus.Bus }

// ConversationAddress is how the operator names one of an agent's conversations. An address with only a name
// means the operator's conversation of that name, or else the one that the agent has named so itself.
type ConversationAddress struct {
	abi.Conversation
	// Own means a conversation that the agent has named itself.
	Own bool `json:"own,omitzero"`
}

func addressOf(c store.Conversation) ConversationAddress {
	parts := c.Parts()
	return ConversationAddress{Conversation: parts, Own: parts == abi.Conversation{Name: parts.Name}}
}

// ConversationInfo describes a conversation that has history or state.
type ConversationInfo struct {
	ConversationAddress
	CreatedAt string `json:"createdAt"`
	UpdatedAt string `json:"updatedAt"`
	Exchanges int64  `json:"exchanges"`
	Bytes     int64  `json:"bytes"`
}

func describeConversation(s store.ConversationSummary) ConversationInfo {
	return ConversationInfo{
		ConversationAddress: addressOf(s.Conversation),
		CreatedAt:           store.FormatTime(s.CreatedAt),
		UpdatedAt:           store.FormatTime(s.UpdatedAt),
		Exchanges:           s.Exchanges,
		Bytes:               s.Bytes,
	}
}

// ConversationList is a page of an agent's conversations.
type ConversationList struct {
	Conversations []ConversationInfo `json:"conversations"`
	// Total counts the conversations of all pages.
	Total int64 `json:"total"`
}

// List returns a page of an agent's conversations, the most recently active first.
func (s Conversations) List(ctx context.Context, agentID string, offset, limit int64) (list ConversationList, err error) {
	err = s.Bus.Read(ctx, func(t *bus.Tx) error {
		list.Total, _ = t.Conversations().Count(agentID) // the transaction keeps any error, and fails with it
		if list.Total == 0 && !knows(t, agentID) {
			return unknownAgent(agentID)
		}
		var seen int64
		return t.Conversations().List(agentID, func(summary store.ConversationSummary) bool {
			seen++
			if seen > offset {
				list.Conversations = append(list.Conversations, describeConversation(summary))
			}
			return seen < offset+limit
		})
	})
	return list, err
}

// Exchange is a question with all the entries that answer it.
type Exchange struct {
	At string `json:"at"`
	// Restart reports that the plugin reads the history only from here on, as after a summary.
	Restart bool               `json:"restart,omitzero"`
	Entries []abi.HistoryEntry `json:"entries"`
}

// ConversationPage is a part of a conversation's history.
type ConversationPage struct {
	Conversation ConversationInfo `json:"conversation"`
	History      []Exchange       `json:"history"`
	// Cursor is where the next page starts. The last page has none, and has the state.
	Cursor int64            `json:"cursor,omitzero"`
	State  []abi.StateEntry `json:"state,omitzero"`
}

const (
	pageExchanges = 200
	pageBytes     = 4 << 20
)

// Show returns the page of a conversation that starts at a cursor. The first page starts at 0.
func (s Conversations) Show(ctx context.Context, agentID string, at ConversationAddress, cursor int64) (page ConversationPage, err error) {
	err = s.Bus.Read(ctx, func(t *bus.Tx) error {
		// The transaction keeps the first error, and fails with it.
		conversation := resolve(t, agentID, at)
		summary, _ := t.Conversations().Get(agentID, conversation)
		if summary == nil {
			return abi.Errorf(abi.ErrNotFound, "%.256q has no history or state in that conversation", agentID).With("agentId", agentID)
		}
		page.Conversation = describeConversation(*summary)
		end := endOfPage(t, summary, cursor)
		err := t.Conversations().Exchanges(agentID, conversation, cursor, end-1, func(e store.Exchange) bool {
			page.History = append(page.History, Exchange{At: store.FormatTime(e.At), Restart: e.Restart, Entries: e.Entries})
			return true
		})
		if end < summary.Exchanges {
			page.Cursor = end
			return err
		}
		page.State, err = t.Conversations().Values(agentID, conversation)
		return err
	})
	return page, err
}

// endOfPage returns the position after a page's last exchange. It reads only the exchanges' sizes.
func endOfPage(t *bus.Tx, summary *store.ConversationSummary, start int64) int64 {
	var sizes []int64
	_ = t.Conversations().Sizes(summary.AgentID, summary.Conversation, start, start+pageExchanges-1, func(e store.Exchange) bool {
		sizes = append(sizes, e.Bytes)
		return true
	})
	end := start
	var total int64
	for _, size := range slices.Backward(sizes) {
		if total >= pageBytes {
			break
		}
		total += size
		end++
	}
	return end
}

// Deletion says which conversation was deleted, and what that removed.
type Deletion struct {
	Conversation ConversationAddress `json:"conversation"`
	bus.Erased
}

// Delete erases a conversation. It is not an error if there is none, unless the agent is unknown too.
func (s Conversations) Delete(ctx context.Context, agentID string, at ConversationAddress) (Deletion, error) {
	var conversation store.Conversation
	var known bool
	err := s.Bus.Read(ctx, func(t *bus.Tx) error {
		conversation = resolve(t, agentID, at)
		known = knows(t, agentID)
		return nil
	})
	if err != nil {
		return Deletion{}, err
	}
	erased, err := s.Bus.DeleteConversation(ctx, agentID, conversation)
	if err == nil && !known && erased == (bus.Erased{}) {
		err = unknownAgent(agentID)
	}
	return Deletion{Conversation: addressOf(conversation), Erased: erased}, err
}

// resolve returns the conversation that an address means. The transaction keeps any error, and fails with it.
func resolve(t *bus.Tx, agentID string, at ConversationAddress) store.Conversation {
	if at.Own || at.Conversation != (abi.Conversation{Name: at.Name}) {
		return store.ConversationOf(at.Conversation)
	}
	candidates := []store.Conversation{
		store.ConversationOf(abi.Conversation{From: bus.OperatorID, Name: at.Name}),
		store.ConversationOf(abi.Conversation{Name: at.Name}),
	}
	for _, c := range candidates {
		summary, _ := t.Conversations().Get(agentID, c)
		if summary != nil {
			return c
		}
	}
	// A conversation whose turns have all failed has nothing but messages.
	for _, c := range candidates {
		messages, _ := t.Conversations().Messages(agentID, c)
		if len(messages) > 0 {
			return c
		}
	}
	return candidates[0]
}
