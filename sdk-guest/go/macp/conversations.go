package macp

import (
	"encoding/json"
	"slices"
)

var concurrent, manageModels bool

// Concurrent declares that the plugin may serve many conversations at the same time, each on an instance of its own.
// The turns of one conversation still run in order. Instances share no memory, so a concurrent plugin must not keep
// state in package variables from one call to the next. Call Concurrent in init or in the [OnStart] function.
func Concurrent() { concurrent = true }

// ManageModels has the host retry the plugin's model calls, repair their prompts and add urgent messages to them.
// If a model call fails and the handler then returns an error, the host decides whether the message is tried again.
// Call ManageModels in init or in the [OnStart] function.
func ManageModels() { manageModels = true }

// Conversation returns the conversation of the current message. It is nil unless the plugin is [Concurrent], and in the
// handler of a timer, a tool or a run. Those handlers can still use their conversation's history and state.
func (c *Context) Conversation() *Conversation { return c.conversation }

// History returns the newest exchanges of the conversation that fit in maxBytes, oldest first. With 0, the limit is
// 64 KiB. It does not include what this handler has appended.
func (c *Context) History(maxBytes int) ([]HistoryEntry, error) {
	result, err := HistoryRead(HistoryReadInput{MaxBytes: maxBytes})
	return result.Entries, err
}

// AppendHistory adds entries to the conversation's history.
func (c *Context) AppendHistory(entries ...HistoryEntry) { c.Do(HistoryAppendInput{Entries: entries}) }

// ConversationGet is like [Context.Get], for the state that is private to the conversation.
func (c *Context) ConversationGet(key string, v any) (found bool, err error) {
	value, known := c.conversationWritten[key]
	if !known {
		result, err := ConversationGet(ConversationGetInput{Key: key})
		if err != nil {
			return false, err
		}
		value = result.Value
	}
	return decodeValue(value, v)
}

// ConversationSet is like [Context.Set], for the state that is private to the conversation. A nil v removes the key.
func (c *Context) ConversationSet(key string, v any) error {
	value, err := json.Marshal(v)
	if err != nil {
		return err
	}
	c.Do(ConversationSetInput{Key: key, Value: value})
	return nil
}

// recordConversationChange remembers an effect that changes the conversation's state, so that this handler's reads see
// it. It reports whether the effect changes the state or the history of any conversation.
func (c *Context) recordConversationChange(e Effect) bool {
	switch in := e.(type) {
	case ConversationSetInput:
		if in.Conversation == nil || c.conversation != nil && *in.Conversation == *c.conversation {
			if c.conversationWritten == nil {
				c.conversationWritten = changes{}
			}
			c.conversationWritten[in.Key] = slices.Clone(in.Value) // the caller may reuse its buffer
		}
	case *ConversationSetInput:
		return c.recordConversationChange(*in)
	case HistoryAppendInput, *HistoryAppendInput:
	default:
		return false
	}
	return true
}
