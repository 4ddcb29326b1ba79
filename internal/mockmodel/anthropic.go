package mockmodel

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
)

// anthropicPath is the path of Anthropic's Messages API.
const anthropicPath = "/v1/messages"

// parseAnthropic reads a Messages API request, and converts it to the form of a chat completion request.
func parseAnthropic(r *http.Request, body []byte) (Request, error) {
	request := Request{Authorization: r.Header.Get("X-Api-Key"), Body: string(body)}
	var in struct {
		Model     string
		MaxTokens int `json:"max_tokens"`
		Stream    bool
		Tools     []struct {
			Name, Description string
			InputSchema       json.RawMessage `json:"input_schema"`
		}
		Messages []struct {
			Role    string
			Content json.RawMessage
		}
	}
	if err := json.Unmarshal(body, &in); err != nil {
		return request, err
	}
	if in.MaxTokens == 0 || r.Header.Get("Anthropic-Version") == "" {
		return request, errors.New("max_tokens and the header anthropic-version are required")
	}
	request.Model = in.Model
	request.Stream = in.Stream
	for _, tool := range in.Tools {
		request.Tools = append(request.Tools, Tool{Function{tool.Name, tool.Description, tool.InputSchema}})
	}
	for _, m := range in.Messages {
		messages, err := fromBlocks(m.Role, m.Content)
		if err != nil {
			return request, err
		}
		request.Messages = append(request.Messages, messages...)
	}
	return request, nil
}

// fromBlocks converts a message's content blocks. Each tool result becomes a message of its own.
func fromBlocks(role string, content json.RawMessage) (messages []Message, err error) {
	rest := Message{Role: role}
	var blocks []struct {
		Type, ID, Name string
		Input          json.RawMessage
		ToolUseID      string `json:"tool_use_id"`
		Content        Text
	}
	if err := json.Unmarshal(content, &rest.Content); err != nil {
		return nil, err
	}
	_ = json.Unmarshal(content, &blocks) // content that is a string has no blocks
	for _, block := range blocks {
		switch block.Type {
		case "tool_use":
			rest.ToolCalls = append(rest.ToolCalls, ToolCall{block.ID, Call{block.Name, string(block.Input)}})
		case "tool_result":
			messages = append(messages, Message{Role: "tool", Content: block.Content, ToolCallID: block.ToolUseID})
		}
	}
	if rest.Content != "" || rest.ToolCalls != nil {
		messages = append(messages, rest)
	}
	return messages, nil
}

// anthropicMessage renders a turn as a response of the Messages API.
type anthropicMessage struct{ completion }

func (m anthropicMessage) blocks() (blocks []object) {
	if m.Text != "" {
		blocks = append(blocks, object{"type": "text", "text": m.Text})
	}
	for i, call := range m.Calls {
		blocks = append(blocks, object{
			"type":  "tool_use",
			"id":    fmt.Sprintf("toolu_%d_%d", m.requestIndex, i),
			"name":  call.Name,
			"input": json.RawMessage(call.Arguments),
		})
	}
	return blocks
}

func (m anthropicMessage) body() object {
	reason := "end_turn"
	if len(m.Calls) > 0 {
		reason = "tool_use"
	}
	return object{
		"id":            fmt.Sprint("msg_", m.requestIndex),
		"type":          "message",
		"role":          "assistant",
		"model":         m.request.Model,
		"content":       m.blocks(),
		"stop_reason":   reason,
		"stop_sequence": nil,
		"usage":         object{"input_tokens": 7, "output_tokens": 3},
	}
}

func (m anthropicMessage) stream(w http.ResponseWriter) {
	send := func(kind string, event object) {
		event["type"] = kind
		fmt.Fprintf(w, "event: %s\n", kind)
		sendData(w, event)
	}
	opening := m.body()
	reason := opening["stop_reason"]
	opening["content"] = []object{}
	opening["stop_reason"] = nil
	send("message_start", object{"message": opening})
	for i, block := range m.blocks() {
		// A block starts empty, and its content follows in deltas.
		kind, field, text := "text_delta", "text", m.Text
		if input, isCall := block["input"].(json.RawMessage); isCall {
			kind, field, text = "input_json_delta", "partial_json", string(input)
			block["input"] = object{}
		} else {
			block["text"] = ""
		}
		send("content_block_start", object{"index": i, "content_block": block})
		for piece := range slices.Chunk([]rune(text), pieceLength) {
			send("content_block_delta", object{"index": i, "delta": object{"type": kind, field: string(piece)}})
		}
		send("content_block_stop", object{"index": i})
	}
	if !m.Stall {
		send("message_delta", object{
			"delta": object{"stop_reason": reason, "stop_sequence": nil},
			"usage": object{"output_tokens": 3},
		})
		send("message_stop", object{})
	}
}
