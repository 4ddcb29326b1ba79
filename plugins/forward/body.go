package main

import (
	"bytes"
	"encoding/json"
	"strings"

	"github.com/macp-host/macp-host/sdk-guest/go/macp"
)

// event is the JSON that the webhook gets: a message without the fields that matter only inside the bus.
type event struct {
	MessageID   string  `json:"messageId"`
	ReplyTo     string  `json:"replyTo,omitzero"`
	From        string  `json:"from"`
	ChannelID   *string `json:"channelId"`
	Type        string  `json:"type"`
	Priority    int     `json:"priority"`
	ContentType string  `json:"contentType"`
	Content     string  `json:"content"`
	Timestamp   string  `json:"timestamp"`
}

// slackEscaper keeps a message from forming mentions or links, which Slack writes between angle brackets.
var slackEscaper = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

func encode(m macp.Message, format string) ([]byte, error) {
	var body any = event{
		MessageID:   m.MessageID,
		ReplyTo:     m.ReplyTo,
		From:        m.From.AgentID,
		ChannelID:   m.ChannelID,
		Type:        m.Type,
		Priority:    int(m.Priority),
		ContentType: m.ContentType,
		Content:     m.Content,
		Timestamp:   m.Timestamp,
	}
	if format == "slack" {
		source := m.From.AgentID
		if m.ChannelID != nil {
			source += " in " + *m.ChannelID
		}
		body = map[string]string{"text": slackEscaper.Replace(source + ": " + m.Content)}
	}
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false) // escaping could make a body six times as large
	err := encoder.Encode(body)
	return out.Bytes(), err
}
