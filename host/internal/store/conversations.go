package store

import (
	"encoding/json"
	"strings"
	"time"

	"github.com/macp-host/macp-host/abi"
)

// Conversation identifies one of an agent's conversations, as its peer, a newline and its name.
// A name has no control characters, so the text is unambiguous. The empty Conversation means none.
type Conversation string

// The prefixes of peers. A conversation that its agent has named itself has no peer.
const (
	agentPeer   = "agent/"
	channelPeer = "channel/"
	runPeer     = "run/"
)

// ConversationOf returns the stored form of a conversation.
func ConversationOf(c abi.Conversation) Conversation {
	switch {
	case c.ChannelID != "":
		return Conversation(channelPeer + c.ChannelID + "\n" + c.Name)
	case c.From != "":
		return Conversation(agentPeer + c.From + "\n" + c.Name)
	case c.RunID != "":
		return Conversation(runPeer + c.RunID + "\n" + c.Name)
	}
	return Conversation("\n" + c.Name)
}

// Parts is the inverse of ConversationOf.
func (c Conversation) Parts() (parts abi.Conversation) {
	end := strings.LastIndexByte(string(c), '\n')
	if end < 0 {
		return parts
	}
	peer := string(c[:end])
	parts.Name = string(c[end+1:])
	if id, found := strings.CutPrefix(peer, agentPeer); found {
		parts.From = id
	} else if id, found := strings.CutPrefix(peer, channelPeer); found {
		parts.ChannelID = id
	} else {
		parts.RunID = strings.TrimPrefix(peer, runPeer)
	}
	return parts
}

// AgentConversation is a conversation of any agent.
type AgentConversation struct {
	AgentID      string
	Conversation Conversation
}

// Routing is what a message stores to place itself, and the replies to it, in conversations.
type Routing struct {
	// Name is the conversation's name, as the recipients see it.
	Name string
	// SentFrom is the sender's own conversation, to which replies return.
	SentFrom Conversation
	// Asker is the sender of the message that this one answers, and AskedFrom is that message's SentFrom.
	Asker     string
	AskedFrom Conversation
}

// Turn is the stored part of a delivery's handling by a concurrent plugin, or by a turn that has waited.
type Turn struct {
	// Conversation is empty until the turn starts. The plugin may then move the delivery to another.
	Conversation Conversation
	// Host names the host that runs the turn. It is empty while no attempt is under way.
	Host string
	// Joined reports that the delivery has steered another turn, and so needs none of its own.
	Joined bool
	// WakeAtMs is set while the turn waits for an answer, and is when it goes on without one. The delivery is then in no line.
	WakeAtMs int64
	// Resumed reports that the wait is over, and that the next attempt has yet to start.
	Resumed bool
}

// Placement holds all that decides which of its recipient's conversations a delivery is in.
type Placement struct {
	SenderID string
	Routing  Routing
	Turn     Turn
}

// Conversation returns the conversation of a delivery at its recipient.
func (p *Placement) Conversation(ref *Ref) Conversation {
	switch {
	case p.Turn.Conversation != "":
		return p.Turn.Conversation
	case p.Routing.AskedFrom != "" && p.Routing.Asker == ref.AgentID:
		return p.Routing.AskedFrom
	}
	return ConversationOf(abi.Conversation{From: p.SenderID, ChannelID: ref.ChannelID, Name: p.Routing.Name})
}

// Conversations holds the histories and the private state of plugins' conversations.
type Conversations interface {
	Get(agentID string, c Conversation) (*ConversationSummary, error)
	// Put stores a summary. A conversation with history or state must have one.
	Put(ConversationSummary)
	// List visits an agent's conversations, the most recently active first.
	List(agentID string, visit func(ConversationSummary) bool) error
	// Named returns all agents' conversations with a name, even those with no history. It reads every summary and message.
	Named(name string) ([]AgentConversation, error)
	Count(agentID string) (int64, error)
	// Idle returns up to limit conversations that were last active in a period, the oldest first.
	Idle(from, before time.Time, limit int) ([]ConversationSummary, error)
	// Delete removes a conversation with its history and state.
	Delete(agentID string, c Conversation)

	// Append adds an exchange to a history.
	Append(agentID string, c Conversation, e Exchange)
	// Sizes visits the exchanges from one position to another, both included, the newest first and without their entries.
	Sizes(agentID string, c Conversation, from, to int64, visit func(Exchange) bool) error
	// Exchanges visits the exchanges from one position to another, both included, the oldest first.
	Exchanges(agentID string, c Conversation, from, to int64, visit func(Exchange) bool) error

	GetValue(agentID string, c Conversation, key string) (json.RawMessage, error)
	// PutValue removes the key if value is nil.
	PutValue(agentID string, c Conversation, key string, value json.RawMessage)
	// Values returns a conversation's state, in the order of its keys.
	Values(agentID string, c Conversation) ([]abi.StateEntry, error)

	// Messages returns the deliveries that an agent has received in a conversation or sent from it, and the
	// notices of their failures. It reads every message.
	Messages(agentID string, c Conversation) ([]Ref, error)
	// EraseMessage removes the content of a finished delivery, and closes its dead letter.
	EraseMessage(deliveryID string, now time.Time)
}

// ConversationSummary describes a conversation that has history or state.
type ConversationSummary struct {
	AgentID              string
	Conversation         Conversation
	CreatedAt, UpdatedAt time.Time
	// Exchanges counts the exchanges, whose positions start at 0.
	Exchanges int64
	// Start is the position at which reading begins. A restart moves it.
	Start int64
	// StartsWithSystem reports that the exchange at Start is a system entry.
	StartsWithSystem bool
	// Bytes is the size of the history.
	Bytes int64
}

// Exchange is a question with all the entries that answer it: the unit in which a history is stored and read.
type Exchange struct {
	Position int64
	At       time.Time
	// Restart reports that the history that is read began anew here.
	Restart bool
	// Bytes is what the exchange counts toward the size that a reader asks for.
	Bytes   int64
	Entries []abi.HistoryEntry
}
