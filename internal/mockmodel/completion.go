package mockmodel

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
)

type object = map[string]any

var usage = object{"prompt_tokens": 7, "completion_tokens": 3, "total_tokens": 10}

// completion renders a turn as a response of OpenAI's chat completions API.
type completion struct {
	Turn
	request      Request
	requestIndex int
	provider     Provider
}

func (c completion) envelope(kind string, choices ...object) object {
	return object{
		"id":      fmt.Sprint("chatcmpl-", c.requestIndex),
		"object":  kind,
		"created": 1780000000,
		"model":   c.request.Model,
		"choices": append([]object{}, choices...), // never null
	}
}

func (c completion) finishReason() string {
	if c.CutOff {
		return "length"
	}
	if len(c.Calls) > 0 {
		return "tool_calls"
	}
	return "stop"
}

func (c completion) toolCall(i int, arguments string) object {
	call := object{
		"id":       fmt.Sprintf("call_%d_%d", c.requestIndex, i),
		"type":     "function",
		"function": object{"name": c.Calls[i].Name, "arguments": arguments},
	}
	if c.provider == Gemini && i == 0 {
		call["extra_content"] = object{"google": object{"thought_signature": Signature(c.requestIndex)}}
	}
	return call
}

// reasoning returns DeepSeek's reasoning_content, which every answer has.
func (c completion) reasoning() string {
	return cmp.Or(c.Thinking, fmt.Sprint("reasoning ", c.requestIndex))
}

// thinkingParts returns the start of Mistral's content, or nil if the content is a string.
func (c completion) thinkingParts() []object {
	if c.provider != Mistral || c.Thinking == "" {
		return nil
	}
	return []object{{"type": "thinking", "thinking": []object{{"type": "text", "text": c.Thinking}}}}
}

func (c completion) body() object {
	message := object{"role": "assistant", "content": c.Text, "refusal": nil}
	var calls []object
	for i, call := range c.Calls {
		calls = append(calls, c.toolCall(i, call.Arguments))
	}
	if calls != nil {
		message["tool_calls"] = calls
		if c.Text == "" {
			message["content"] = nil
		}
	}
	if parts := c.thinkingParts(); parts != nil {
		message["content"] = append(parts, object{"type": "text", "text": c.Text})
	}
	if c.provider == DeepSeek {
		message["reasoning_content"] = c.reasoning()
	}
	body := c.envelope("chat.completion", object{"index": 0, "message": message, "finish_reason": c.finishReason(), "logprobs": nil})
	body["usage"] = usage
	return body
}

// pieceLength is how many characters of text or arguments a stream sends at a time, so that a client must join them.
const pieceLength = 5

func sendData(w http.ResponseWriter, event object) {
	data, _ := json.Marshal(event)
	fmt.Fprintf(w, "data: %s\n\n", data)
	_ = http.NewResponseController(w).Flush()
}

func (c completion) stream(w http.ResponseWriter) {
	const kind = "chat.completion.chunk"
	delta := func(delta object, finishReason any) {
		sendData(w, c.envelope(kind, object{"index": 0, "delta": delta, "finish_reason": finishReason}))
	}
	delta(object{"role": "assistant", "content": ""}, nil)
	if parts := c.thinkingParts(); parts != nil {
		delta(object{"content": parts}, nil)
	}
	if c.provider == DeepSeek {
		for piece := range slices.Chunk([]rune(c.reasoning()), pieceLength) {
			delta(object{"reasoning_content": string(piece)}, nil)
		}
	}
	for piece := range slices.Chunk([]rune(c.Text), pieceLength) {
		delta(object{"content": string(piece)}, nil)
	}
	for i, call := range c.Calls {
		opening := c.toolCall(i, "")
		opening["index"] = i
		delta(object{"tool_calls": []object{opening}}, nil)
		for piece := range slices.Chunk([]rune(call.Arguments), pieceLength) {
			delta(object{"tool_calls": []object{{"index": i, "function": object{"arguments": string(piece)}}}}, nil)
		}
	}
	if c.Stall {
		return
	}
	delta(object{}, c.finishReason())
	if c.request.StreamOptions.IncludeUsage {
		last := c.envelope(kind)
		last["usage"] = usage
		sendData(w, last)
	}
	fmt.Fprint(w, "data: [DONE]\n\n")
}

func (c completion) fail(w http.ResponseWriter) {
	kind := "invalid_request_error"
	if c.Status >= http.StatusInternalServerError {
		kind = "server_error"
	}
	problem := object{"message": cmp.Or(c.Text, http.StatusText(c.Status)), "type": kind, "param": nil, "code": nil}
	if c.request.api == geminiAPI {
		problem = object{"message": problem["message"], "code": c.Status}
	}
	if c.RetryAfter != "" && c.request.api == geminiAPI {
		problem["details"] = []object{{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": c.RetryAfter + "s"}}
	} else if c.RetryAfter != "" {
		w.Header().Set("Retry-After", c.RetryAfter)
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(c.Status)
	_ = json.NewEncoder(w).Encode(object{"error": problem})
}

// objectOf returns a call's arguments for an API in which they are an object, and so cannot be broken.
func objectOf(arguments string) json.RawMessage {
	if !json.Valid([]byte(arguments)) {
		return json.RawMessage("{}")
	}
	return json.RawMessage(arguments)
}
