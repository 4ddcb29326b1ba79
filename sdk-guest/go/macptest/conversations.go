package macptest

import (
	"encoding/json"
	"slices"

	"github.com/macp-host/macp-host/sdk-guest/go/macp"
)

// conversationKey is a key of a conversation's state.
type conversationKey struct {
	conversation macp.Conversation
	key          string
}

// History returns the committed history of a conversation, since its last restart.
func (h *Host) History(conversation macp.Conversation) []macp.HistoryEntry {
	return h.histories[conversation]
}

// ConversationState is like [Host.State], for the state that is private to a conversation.
func (h *Host) ConversationState(conversation macp.Conversation, key string, v any) bool {
	h.t.Helper()
	value, found := h.conversationState[conversationKey{conversation, key}]
	if found {
		h.must(json.Unmarshal(value, v))
	}
	return found
}

// conversationOf returns the conversation that a message is in, unless it is a reply.
func conversationOf(m macp.Message) macp.Conversation {
	if m.ChannelID != nil {
		return macp.Conversation{ChannelID: *m.ChannelID, Name: m.Conversation}
	}
	return macp.Conversation{From: m.From.AgentID, Name: m.Conversation}
}

// runInConversation performs the operations on a conversation. A history is returned whole, whatever its size.
func (h *Host) runInConversation(op string, input json.RawMessage) any {
	conversation := h.conversation
	if named := parse[macp.HistoryReadInput](h, input).Conversation; named != nil {
		conversation = *named
	}
	switch op {
	case "history_read":
		return macp.HistoryReadResult{Entries: h.histories[conversation]}
	case "history_append":
		in := parse[macp.HistoryAppendInput](h, input)
		history := h.histories[conversation]
		if in.IfEmpty && len(history) > 0 {
			break
		}
		if in.Restart {
			history = nil
		}
		h.histories[conversation] = slices.Concat(history, in.Entries)
	case "conversation_get":
		key := conversationKey{conversation, parse[macp.ConversationGetInput](h, input).Key}
		return macp.StateGetResult{Value: h.conversationState[key]}
	case "conversation_set":
		in := parse[macp.ConversationSetInput](h, input)
		key := conversationKey{conversation, in.Key}
		h.conversationState[key] = in.Value
		if in.Value == nil || string(in.Value) == "null" {
			delete(h.conversationState, key)
		}
	}
	return struct{}{}
}
