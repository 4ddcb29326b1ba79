package mockmodel

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
)

// item is an item of the Responses API's input.
type item struct {
	Type, ID, Role           string
	Name, Arguments          string
	CallID                   string `json:"call_id"`
	Content, Output, Summary Text
}

// storedItem is an item that the server has sent. A request may refer to it by its id.
type storedItem struct {
	item
	// reasoningID names the reasoning item that must come before it, if there is one.
	reasoningID string
}

// parseResponses reads a request of the Responses API, and converts it to the form of a chat completion request.
func parseResponses(r *http.Request, body []byte, stored map[string]storedItem) (Request, error) {
	request := Request{Authorization: r.Header.Get("Authorization"), Body: string(body), api: responsesAPI}
	var in struct {
		Model        string
		Stream       bool
		Instructions Text
		Tools        []Function
		ToolChoice   any `json:"tool_choice"`
		Input        json.RawMessage
	}
	if err := json.Unmarshal(body, &in); err != nil {
		return request, err
	}
	request.Model = in.Model
	request.Stream = in.Stream
	request.ToolChoice = in.ToolChoice
	for _, function := range in.Tools {
		request.Tools = append(request.Tools, Tool{function})
	}
	if in.Instructions != "" {
		request.Messages = []Message{{Role: "system", Content: in.Instructions}}
	}
	var items []item
	if json.Unmarshal(in.Input, &items) != nil {
		items = []item{{Role: "user"}}
		if err := json.Unmarshal(in.Input, &items[0].Content); err != nil {
			return request, err
		}
	}
	for i, it := range items {
		if it.Type == "item_reference" {
			original, found := stored[it.ID]
			if !found {
				return request, refusal(fmt.Sprintf("Item with id '%s' not found.", it.ID))
			}
			items[i] = original.item
		}
		request.addItem(items[i])
	}
	return request, checkReasoning(items, stored)
}

func (r *Request) addItem(it item) {
	switch it.Type {
	case "reasoning":
		r.Thinking = append(r.Thinking, string(it.Summary))
	case "function_call":
		if len(r.Messages) == 0 || r.Messages[len(r.Messages)-1].Role != "assistant" {
			r.Messages = append(r.Messages, Message{Role: "assistant"})
		}
		last := &r.Messages[len(r.Messages)-1]
		last.ToolCalls = append(last.ToolCalls, ToolCall{it.CallID, Call{it.Name, it.Arguments}})
	case "function_call_output":
		r.Messages = append(r.Messages, Message{Role: "tool", Content: it.Output, ToolCallID: it.CallID})
	default:
		r.add(Message{Role: it.Role, Content: it.Content})
	}
}

// checkReasoning checks that a reasoning item and the items that it led to come back together.
func checkReasoning(items []item, stored map[string]storedItem) error {
	for i, it := range items {
		if it.Type == "reasoning" && (i == len(items)-1 || stored[items[i+1].ID].reasoningID != it.ID) {
			return refusal(fmt.Sprintf("Item '%s' of type 'reasoning' was provided without its required following item.", it.ID))
		}
		needed := stored[it.ID].reasoningID
		if needed != "" && !slices.ContainsFunc(items[:i], func(earlier item) bool { return earlier.ID == needed }) {
			const wording = "Item '%s' of type '%s' was provided without its required 'reasoning' item: '%s'."
			return refusal(fmt.Sprintf(wording, it.ID, stored[it.ID].Type, needed))
		}
	}
	return nil
}

// itemList renders a turn as a response of the Responses API.
type itemList struct {
	completion
	output []object
}

// newItemList makes a turn's items, and stores them.
func (s *Server) newItemList(c completion) itemList {
	s.mu.Lock()
	defer s.mu.Unlock()
	list := itemList{completion: c, output: []object{}}
	var reasoningID string
	add := func(it item, fields object) {
		s.items[it.ID] = storedItem{it, reasoningID}
		fields["type"] = it.Type
		fields["id"] = it.ID
		list.output = append(list.output, fields)
	}
	if c.Thinking != "" {
		id := fmt.Sprint("rs_", c.requestIndex)
		add(item{Type: "reasoning", ID: id, Summary: Text(c.Thinking)},
			object{"summary": []object{{"type": "summary_text", "text": c.Thinking}}})
		reasoningID = id
	}
	if c.Text != "" {
		add(item{Type: "message", ID: fmt.Sprint("msg_", c.requestIndex), Role: "assistant", Content: Text(c.Text)},
			object{"role": "assistant", "status": "completed", "content": []object{outputText(c.Text)}})
	}
	for i, call := range c.Calls {
		number := fmt.Sprintf("%d_%d", c.requestIndex, i)
		add(item{Type: "function_call", ID: "fc_" + number, CallID: "call_" + number, Name: call.Name, Arguments: call.Arguments},
			object{"call_id": "call_" + number, "name": call.Name, "arguments": call.Arguments, "status": "completed"})
	}
	return list
}

func outputText(text string) object {
	return object{"type": "output_text", "text": text, "annotations": []object{}}
}

func (l itemList) body() object {
	body := object{
		"id":         fmt.Sprint("resp_", l.requestIndex),
		"object":     "response",
		"created_at": 1780000000,
		"model":      l.request.Model,
		"status":     "completed",
		"error":      nil,
		"output":     l.output,
		"usage":      object{"input_tokens": 7, "output_tokens": 3, "total_tokens": 10},
	}
	if l.CutOff {
		body["status"] = "incomplete"
		body["incomplete_details"] = object{"reason": "max_output_tokens"}
	}
	return body
}

func (l itemList) stream(w http.ResponseWriter) {
	sequence := 0
	send := func(kind string, event object) {
		event["type"] = "response." + kind
		event["sequence_number"] = sequence
		sequence++
		fmt.Fprintf(w, "event: response.%s\n", kind)
		sendData(w, event)
	}
	opening := l.body()
	maps.Copy(opening, object{"status": "in_progress", "output": []object{}, "usage": nil, "incomplete_details": nil})
	send("created", object{"response": opening})
	for i, whole := range l.output {
		l.streamItem(whole, func(kind string, event object) {
			maps.Copy(event, object{"output_index": i, "item_id": whole["id"]})
			send(kind, event)
		})
	}
	if body := l.body(); !l.Stall {
		send(body["status"].(string), object{"response": body})
	}
}

// streamItem sends an item that starts empty, and whose content follows in deltas.
func (l itemList) streamItem(whole object, send func(kind string, event object)) {
	start := maps.Clone(whole)
	switch whole["type"] {
	case "message":
		start["content"] = []object{}
		send("output_item.added", object{"item": start})
		send("content_part.added", object{"content_index": 0, "part": outputText("")})
		for piece := range slices.Chunk([]rune(l.Text), pieceLength) {
			send("output_text.delta", object{"content_index": 0, "delta": string(piece)})
		}
		send("output_text.done", object{"content_index": 0, "text": l.Text})
		send("content_part.done", object{"content_index": 0, "part": outputText(l.Text)})
	case "function_call":
		start["arguments"] = ""
		send("output_item.added", object{"item": start})
		for piece := range slices.Chunk([]rune(whole["arguments"].(string)), pieceLength) {
			send("function_call_arguments.delta", object{"delta": string(piece)})
		}
		send("function_call_arguments.done", object{"arguments": whole["arguments"]})
	default:
		send("output_item.added", object{"item": start})
	}
	send("output_item.done", object{"item": whole})
}
