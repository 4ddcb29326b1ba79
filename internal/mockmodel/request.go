package mockmodel

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
)

// Request is what a client asked.
type Request struct {
	// Authorization is the Authorization header, or the header that has the key in Anthropic's and Gemini's APIs.
	Authorization string `json:"-"`
	// Body is the raw JSON, for checking fields that are not listed below.
	Body string `json:"-"`

	Model         string
	Messages      []Message
	Tools         []Tool
	ToolChoice    any `json:"tool_choice"`
	Stream        bool
	StreamOptions struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`

	// Signatures has Gemini's thought signatures in the prompt. Thinking has the reasoning that was sent back, in any API.
	Signatures, Thinking []string `json:"-"`

	api    api
	system Text
	hungUp bool
}

type api int

const (
	chatAPI api = iota
	responsesAPI
	anthropicAPI
	geminiAPI
)

// Tool is a tool that the request offers to the model.
type Tool struct{ Function Function }

// Function describes a tool.
type Function struct {
	Name, Description string
	Parameters        json.RawMessage
}

// Message is one message of a prompt.
type Message struct {
	Role       string
	Content    Text
	ToolCalls  []ToolCall `json:"tool_calls"`
	ToolCallID string     `json:"tool_call_id"`
}

// ToolCall is a call that the model made earlier.
type ToolCall struct {
	ID       string
	Function Call
}

// Text is a message's content, whether that was a string or a list of parts.
type Text string

// UnmarshalJSON joins the parts.
func (t *Text) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return json.Unmarshal(data, (*string)(t))
	}
	var parts []struct{ Text Text }
	if err := json.Unmarshal(data, &parts); err != nil {
		return err
	}
	for _, part := range parts {
		*t += part.Text
	}
	return nil
}

// add appends a message. In Anthropic's API and in Responses, the assistant's calls and its messages after them are one answer.
func (r *Request) add(m Message) {
	last := len(r.Messages) - 1
	if last >= 0 && m.Role == "assistant" && r.Messages[last].ToolCalls != nil {
		r.Messages[last].Content += m.Content
		r.Messages[last].ToolCalls = append(r.Messages[last].ToolCalls, m.ToolCalls...)
		return
	}
	r.Messages = append(r.Messages, m)
}

// Last returns the content of the prompt's last message.
func (r Request) Last() string { return string(r.Messages[len(r.Messages)-1].Content) }

// Roles returns the role of each message in the prompt.
func (r Request) Roles() (roles []string) {
	for _, m := range r.Messages {
		roles = append(roles, m.Role)
	}
	return roles
}

var functionName = regexp.MustCompile(`^[\w-]{1,64}$`)

func (s *Server) parseRequest(r *http.Request, body []byte) (request Request, err error) {
	switch route := r.Method + " " + r.URL.Path; {
	case route == "POST /v1/chat/completions":
		request, err = parseChat(r, body, s.options.Provider)
	case route == "POST /v1/responses":
		request, err = parseResponses(r, body, s.items)
	case route == "POST "+anthropicPath:
		request, err = parseAnthropic(r, body)
	case geminiRoute.MatchString(route):
		request, err = parseGemini(r, body)
	default:
		err = fmt.Errorf("%s is not served", route)
	}
	if err != nil {
		return request, err
	}
	if request.Model == "" || len(request.Messages) == 0 {
		return request, errors.New("model and messages are required")
	}
	for _, tool := range request.Tools {
		if !functionName.MatchString(tool.Function.Name) {
			return request, fmt.Errorf("%q cannot be a function's name", tool.Function.Name)
		}
	}
	if err := checkPairs(request.Messages); err != nil {
		return request, err
	}
	return request, checkWindow(request, s.options)
}

// checkPairs checks that each tool call is followed by its result, and that there are no other results.
func checkPairs(messages []Message) error {
	var open []string
	for _, m := range messages {
		if m.Role == "tool" {
			i := slices.Index(open, m.ToolCallID)
			if i < 0 {
				return fmt.Errorf("the result for %q follows no such call", m.ToolCallID)
			}
			open = slices.Delete(open, i, i+1)
			continue
		}
		if len(open) > 0 {
			break
		}
		for _, call := range m.ToolCalls {
			open = append(open, call.ID)
		}
	}
	if len(open) > 0 {
		return fmt.Errorf("the calls %q are not followed by results", open)
	}
	return nil
}
