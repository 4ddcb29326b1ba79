package mockmodel

import (
	"bytes"
	"crypto/sha256"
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
	request := Request{Authorization: r.Header.Get("X-Api-Key"), Body: string(body), api: anthropicAPI}
	var in struct {
		Model     string
		MaxTokens int `json:"max_tokens"`
		Stream    bool
		System    Text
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
	request.system = in.System
	for _, tool := range in.Tools {
		request.Tools = append(request.Tools, Tool{Function{tool.Name, tool.Description, tool.InputSchema}})
	}
	for i, m := range in.Messages {
		if err := request.addBlocks(m.Role, m.Content); err != nil {
			return request, fmt.Errorf("messages.%d: %w", i, err)
		}
		if len(m.Content) <= len("[]") && i < len(in.Messages)-1 {
			return request, fmt.Errorf("messages.%d: only a final assistant message may have no content", i)
		}
	}
	return request, nil
}

// addBlocks converts a message's content blocks. Each tool result becomes a message of its own.
func (r *Request) addBlocks(role string, content json.RawMessage) error {
	rest := Message{Role: role}
	var blocks []struct {
		Type, ID, Name      string
		Thinking, Signature string
		Input               json.RawMessage
		ToolUseID           string `json:"tool_use_id"`
		Content             Text
	}
	if err := json.Unmarshal(content, &rest.Content); err != nil {
		return err
	}
	_ = json.Unmarshal(content, &blocks) // content that is a string has no blocks
	for i, block := range blocks {
		switch block.Type {
		case "thinking":
			if block.Signature != r.sign(block.Thinking) {
				return refusal("Invalid `signature` in `thinking` block. The block is bound to a different conversation.")
			}
			r.Thinking = append(r.Thinking, block.Thinking)
		case "tool_use":
			if !bytes.HasPrefix(block.Input, []byte("{")) {
				return errors.New("a tool_use's input must be an object")
			}
			rest.ToolCalls = append(rest.ToolCalls, ToolCall{block.ID, Call{block.Name, string(block.Input)}})
		case "tool_result":
			if i > 0 && blocks[i-1].Type != "tool_result" {
				return errors.New("tool results must come first in a message")
			}
			r.Messages = append(r.Messages, Message{Role: "tool", Content: block.Content, ToolCallID: block.ToolUseID})
		}
	}
	if rest.Content != "" || rest.ToolCalls != nil {
		r.add(rest)
	}
	return nil
}

// sign binds a thinking block to the system prompt, the tools and the messages so far.
func (r *Request) sign(thinking string) string {
	prefix, _ := json.Marshal([]any{r.system, r.Tools, r.Messages, thinking})
	return fmt.Sprintf("%x", sha256.Sum256(prefix))
}

// anthropicMessage renders a turn as a response of the Messages API.
type anthropicMessage struct{ completion }

func (m anthropicMessage) blocks() []object {
	blocks := []object{} // never null
	if m.Thinking != "" {
		blocks = append(blocks, object{"type": "thinking", "thinking": m.Thinking, "signature": m.request.sign(m.Thinking)})
	}
	if m.Text != "" {
		blocks = append(blocks, object{"type": "text", "text": m.Text})
	}
	for i, call := range m.Calls {
		blocks = append(blocks, object{
			"type":  "tool_use",
			"id":    fmt.Sprintf("toolu_%d_%d", m.requestIndex, i),
			"name":  call.Name,
			"input": objectOf(call.Arguments),
		})
	}
	return blocks
}

func (m anthropicMessage) body() object {
	reason := "end_turn"
	if m.CutOff {
		reason = "max_tokens"
	} else if len(m.Calls) > 0 {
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
	calls := m.Calls
	for i, block := range m.blocks() {
		// A block starts empty, and its content follows in deltas.
		kind, field, text := "text_delta", "text", m.Text
		signature := block["signature"]
		switch block["type"] {
		case "tool_use":
			kind, field, text = "input_json_delta", "partial_json", calls[0].Arguments
			calls = calls[1:]
			block["input"] = object{}
		case "thinking":
			kind, field, text = "thinking_delta", "thinking", m.Thinking
			block["thinking"] = ""
			block["signature"] = ""
		default:
			block["text"] = ""
		}
		send("content_block_start", object{"index": i, "content_block": block})
		for piece := range slices.Chunk([]rune(text), pieceLength) {
			send("content_block_delta", object{"index": i, "delta": object{"type": kind, field: string(piece)}})
		}
		if signature != nil {
			send("content_block_delta", object{"index": i, "delta": object{"type": "signature_delta", "signature": signature}})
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
