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
	if len(c.Calls) > 0 {
		return "tool_calls"
	}
	return "stop"
}

func (c completion) toolCall(i int, arguments string) object {
	return object{
		"id":       fmt.Sprintf("call_%d_%d", c.requestIndex, i),
		"type":     "function",
		"function": object{"name": c.Calls[i].Name, "arguments": arguments},
	}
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
	if c.RetryAfter != "" {
		w.Header().Set("Retry-After", c.RetryAfter)
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(c.Status)
	message := cmp.Or(c.Text, http.StatusText(c.Status))
	_ = json.NewEncoder(w).Encode(object{"error": object{"message": message, "type": kind, "param": nil, "code": nil}})
}
