package abi

import "encoding/json"

// Conversation identifies one of an agent's conversations. With none of `from`, `channelId` and `runId`, it is a
// conversation that the agent has named itself, with `moveTo`.
type Conversation struct {
	// The sender, for direct messages and tool calls.
	From string `json:"from,omitzero" check:"name"`
	// The channel, for a channel's messages.
	ChannelID string `json:"channelId,omitzero" check:"name"`
	// The run, for a run's events.
	RunID string `json:"runId,omitzero" check:"name"`
	// Absent for the default conversation of the sender or the channel.
	Name string `json:"name,omitzero" check:"name"`
}

// CancelInput is the input of cancel.
type CancelInput struct {
	MessageID string `json:"messageId" check:"required,name"`
}

// CancelResult is the result of cancel.
type CancelResult struct {
	MessageID string `json:"messageId"`
	// The deliveries that were still pending. It is empty if all had been handled.
	CancelledDeliveryIDs []string `json:"cancelledDeliveryIds"`
}

// Cancellation is the content of a macp.cancelled notice.
type Cancellation struct {
	// The recipient.
	AgentID    string `json:"agentId"`
	DeliveryID string `json:"deliveryId"`
}

// The roles of a history's entries.
const (
	RoleSystem    = "system"
	RoleUser      = "user"
	RoleAssistant = "assistant"
	RoleTool      = "tool"
	RoleNote      = "note"
)

// HistoryEntry is one item of a conversation's history.
type HistoryEntry struct {
	// `tool` is for all the steps between a question and its answer: tool calls, their results and reasoning. A
	// `note` is from the host, and tells what a failed, cancelled or waiting turn did. A model gets it as a user's message.
	Role string `json:"role" check:"required,enum=system|user|assistant|tool|note"`
	// The entry in plain text, for the operator and for an abridged history.
	Text string `json:"text,omitzero"`
	// The entry in the plugin's own form, such as a framework's message. An abridged entry has none.
	Data json.RawMessage `json:"data,omitzero"`
}

// HistoryAppendInput is the input of history_append.
type HistoryAppendInput struct {
	// Each `user` entry begins an exchange, which `history_read` returns or leaves out as a whole.
	Entries []HistoryEntry `json:"entries" check:"items=10000"`
	// Makes `history_read` begin with these entries, as after a summary. The earlier entries stay stored.
	Restart bool `json:"restart,omitzero"`
	// Appends only if the history is empty, which makes an import safe to repeat.
	IfEmpty bool `json:"ifEmpty,omitzero"`
	// By default the conversation of the current turn.
	Conversation *Conversation `json:"conversation,omitzero"`
}

// HistoryReadInput is the input of history_read.
type HistoryReadInput struct {
	// How much to return. An exchange of over half this size is abridged to the start of its questions and answers.
	MaxBytes int `json:"maxBytes,omitzero" check:"min=1,max=2097152,default=65536"`
	// By default the conversation of the current turn.
	Conversation *Conversation `json:"conversation,omitzero"`
}

// HistoryReadResult is the result of history_read.
type HistoryReadResult struct {
	// The newest exchanges that fit, oldest first. A `system` entry that begins the history is always included.
	Entries []HistoryEntry `json:"entries"`
	// Whether older exchanges were left out.
	More bool `json:"more"`
	// The questions for which other turns of the conversation are waiting. `entries` ends with a note about those turns.
	Waiting []OpenQuestion `json:"waiting,omitzero"`
	// How many of the last `entries` are about waiting turns. They are not stored, so leave them out of a `restart`.
	WaitingEntries int `json:"waitingEntries,omitzero"`
}

// ConversationGetInput is the input of conversation_get.
type ConversationGetInput struct {
	Key string `json:"key" check:"required,max=256"`
	// As in `state_get`: it is no conflict if another turn changes the key before this turn writes it.
	Peek bool `json:"peek,omitzero"`
	// By default the conversation of the current turn.
	Conversation *Conversation `json:"conversation,omitzero"`
}

// ConversationSetInput is the input of conversation_set.
type ConversationSetInput struct {
	Key string `json:"key" check:"required,max=256"`
	// Null, or no value, removes the key.
	Value json.RawMessage `json:"value,omitzero" check:"max=7340032"`
	// By default the conversation of the current turn.
	Conversation *Conversation `json:"conversation,omitzero"`
}

// SteerInput is the input of steer. With neither field, steer only returns its result.
type SteerInput struct {
	// An urgent message that `poll` has returned to this turn. It is acknowledged with the turn, if a model has seen it.
	DeliveryID string `json:"deliveryId,omitzero" check:"name"`
	// A text from an earlier result of `steer`, for a turn that continues the work of an earlier turn.
	Text string `json:"text,omitzero" check:"max=1048576"`
}

// SteerResult is the result of steer.
type SteerResult struct {
	// The texts that the host has added to this turn's prompts so far, for the plugin to keep in its history.
	Shown []string `json:"shown"`
}
