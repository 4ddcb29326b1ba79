package main

import (
	"strings"

	"github.com/macp-host/macp-host/sdk-guest/go/macp"
)

// maxToolTextBytes bounds the plain text of a tool's entry, which only the operator reads. The entry's data is whole.
const maxToolTextBytes = 1 << 10

// startPrompt returns the system message and the newest part of the conversation's history.
func startPrompt(c *macp.Context) ([]message, error) {
	prompt := []message{systemMessage()}
	if config.HistoryBytes == 0 {
		return prompt, nil
	}
	entries, err := c.History(config.HistoryBytes)
	for _, entry := range entries {
		prompt = append(prompt, messageOf(entry))
	}
	return prompt, err
}

func remember(c *macp.Context, entries ...macp.HistoryEntry) {
	if config.HistoryBytes > 0 {
		c.AppendHistory(entries...)
	}
}

// messageOf returns an entry as a prompt has it. The host's notes and abridged entries have only a text.
func messageOf(entry macp.HistoryEntry) message {
	switch {
	case entry.Data != nil:
		return entry.Data
	case entry.Role == macp.RoleAssistant:
		return plainMessage("assistant", entry.Text)
	case entry.Role == macp.RoleUser:
		return quotedMessage{Content: entry.Text}.message()
	}
	return plainMessage("user", entry.Text)
}

func userEntry(m quotedMessage) macp.HistoryEntry {
	text := m.Content
	if m.ChannelID != nil {
		text = m.From + ": " + text
	}
	m.Content = truncate(m.Content, maxTextBytes)
	return macp.HistoryEntry{Role: macp.RoleUser, Text: text, Data: m.message()}
}

// assistantEntry keeps a message as it was received, since providers want their signatures and reasoning back.
func assistantEntry(said assistantMessage) (entry macp.HistoryEntry, worthKeeping bool) {
	if len(said.toolCalls) > 0 {
		lines := []string{said.content}
		for _, call := range said.toolCalls {
			lines = append(lines, call.Function.Name+" "+call.Function.Arguments)
		}
		text := truncate(strings.TrimSpace(strings.Join(lines, "\n")), maxToolTextBytes)
		return macp.HistoryEntry{Role: macp.RoleTool, Text: text, Data: said.received}, true
	}
	// An API refuses a prompt in which an assistant's message has neither content nor calls.
	entry = macp.HistoryEntry{Role: macp.RoleAssistant, Text: said.text()}
	if said.content != "" {
		entry.Data = said.received
	}
	return entry, entry.Text != ""
}

func toolResultEntry(callID, result string) macp.HistoryEntry {
	data := encodeStrings(map[string]string{"role": "tool", "tool_call_id": callID, "content": result})
	return macp.HistoryEntry{Role: macp.RoleTool, Text: truncate(result, maxToolTextBytes), Data: data}
}
