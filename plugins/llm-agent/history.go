package main

import (
	"encoding/json"
	"slices"

	"github.com/macp-host/macp-host/sdk-guest/go/macp"
)

const (
	// recentKey is the state key of the list of conversations, most recent last.
	recentKey = "recent"
	// maxConversations is chosen so that this many histories of the largest historyBytes fit in the default
	// limits.stateMB.
	maxConversations = 200
)

// history is one conversation: the messages of a channel, or the direct messages of one sender. It is kept as whole
// exchanges, because an API refuses a tool's result without the call that led to it.
type history struct {
	key       string
	exchanges [][]message
}

func loadHistory(c *macp.Context, m macp.Message) (h history, err error) {
	h.key = "agent/" + m.From.AgentID
	if m.ChannelID != nil {
		h.key = "channel/" + *m.ChannelID
	}
	if _, err := c.Get(h.key, &h.exchanges); err != nil {
		return h, err
	}
	h.exchanges = newestThatFit(h.exchanges) // historyBytes may have been lowered
	return h, nil
}

func (h history) messages() []message { return slices.Concat(h.exchanges...) }

// save adds an exchange to the stored history, as an effect.
func (h history) save(c *macp.Context, latest []message) error {
	// Drop the tool calls of a large exchange, so that it does not push the whole conversation out of the history.
	if storedSize(latest) > config.HistoryBytes/2 {
		latest = slices.DeleteFunc(latest, func(m message) bool { return m.Role == "tool" || len(m.ToolCalls) > 0 })
	}
	if err := c.Set(h.key, newestThatFit(append(h.exchanges, latest))); err != nil {
		return err
	}
	return markRecent(c, h.key)
}

func newestThatFit(exchanges [][]message) [][]message {
	room := config.HistoryBytes
	for i, messages := range slices.Backward(exchanges) {
		room -= storedSize(messages)
		if room < 0 {
			return exchanges[i+1:]
		}
	}
	return exchanges
}

func storedSize(messages []message) int {
	stored, _ := json.Marshal(messages) // strings cannot fail
	return len(stored)
}

// markRecent marks a conversation as the most recent. If there are too many, it deletes the least recent.
func markRecent(c *macp.Context, key string) error {
	var recent []string
	if _, err := c.Get(recentKey, &recent); err != nil {
		return err
	}
	recent = append(slices.DeleteFunc(recent, func(k string) bool { return k == key }), key)
	if len(recent) > maxConversations {
		c.Delete(recent[0])
		recent = recent[1:]
	}
	return c.Set(recentKey, recent)
}
