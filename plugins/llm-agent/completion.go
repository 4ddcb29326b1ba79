package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/macp-host/macp-host/sdk-guest/go/macp"
)

// assistantMessage is a model's message, and the parts of it that the plugin acts on.
type assistantMessage struct {
	received         message
	content, refusal string
	toolCalls        []toolCall
}

func (m assistantMessage) text() string { return cmp.Or(m.content, m.refusal) }

type toolCall struct {
	ID       string `json:"id"`
	Type     string `json:"type"`
	Function struct {
		Name      string `json:"name"`
		Arguments string `json:"arguments"`
	} `json:"function"`
}

// contentText is a message's content. Mistral may give an array of parts, of which the text parts are the answer.
type contentText string

func (c *contentText) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, (*string)(c))
	}
	var parts []struct{ Type, Text string }
	if err := json.Unmarshal(data, &parts); err != nil {
		return err
	}
	var text strings.Builder
	for _, part := range parts {
		if part.Type == "text" {
			text.WriteString(part.Text)
		}
	}
	*c = contentText(text.String())
	return nil
}

// cutOffReasons are the values of finish_reason for a message that the model did not finish.
var cutOffReasons = []string{"length", "model_length", "content_filter"}

func parseCompletion(body []byte) (assistantMessage, error) {
	var completion struct {
		Choices []struct {
			FinishReason string `json:"finish_reason"`
			Message      json.RawMessage
		}
	}
	var fields struct {
		Content   contentText
		Refusal   string
		ToolCalls []toolCall `json:"tool_calls"`
	}
	if json.Unmarshal(body, &completion) != nil || len(completion.Choices) == 0 ||
		json.Unmarshal(completion.Choices[0].Message, &fields) != nil {
		return assistantMessage{}, fmt.Errorf("the answer from config.url is not a chat completion: %s", truncate(string(body), 500))
	}
	choice := completion.Choices[0]
	said := assistantMessage{received: choice.Message, content: string(fields.Content), refusal: fields.Refusal,
		toolCalls: fields.ToolCalls}
	if slices.Contains(cutOffReasons, choice.FinishReason) && (said.text() == "" || len(said.toolCalls) > 0) {
		err := fmt.Errorf("the model was cut off before it had an answer (finish_reason: %s)", choice.FinishReason)
		return assistantMessage{}, macp.Permanent(err)
	}
	return said, nil
}
