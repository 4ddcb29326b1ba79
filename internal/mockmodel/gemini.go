package mockmodel

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
)

var geminiRoute = regexp.MustCompile(`^POST /v1(?:beta)?/models/([^/:]+):(generateContent|streamGenerateContent)$`)

type geminiContent struct {
	Role  string
	Parts []struct {
		Text             Text
		ThoughtSignature string
		FunctionCall     *struct {
			Name string
			Args json.RawMessage
		}
		FunctionResponse *struct {
			Name     string
			Response json.RawMessage
		}
	}
}

// parseGemini reads a generateContent request, and converts it to the form of a chat completion request.
// A call's name serves as its id, and a result's content is its JSON.
func parseGemini(r *http.Request, body []byte) (Request, error) {
	route := geminiRoute.FindStringSubmatch(r.Method + " " + r.URL.Path)
	request := Request{Authorization: r.Header.Get("X-Goog-Api-Key"), Body: string(body), api: geminiAPI, Model: route[1]}
	request.Stream = route[2] == "streamGenerateContent"
	var in struct {
		SystemInstruction struct{ Parts Text }
		Contents          []geminiContent
		Tools             []struct{ FunctionDeclarations []Function }
	}
	if err := json.Unmarshal(body, &in); err != nil {
		return request, err
	}
	request.system = in.SystemInstruction.Parts
	for _, tool := range in.Tools {
		for _, function := range tool.FunctionDeclarations {
			request.Tools = append(request.Tools, Tool{function})
		}
	}
	var signatures signatureCheck
	for i, content := range in.Contents {
		if i > 0 && content.Role == in.Contents[i-1].Role {
			return request, fmt.Errorf("contents %d: the user and the model must take turns", i)
		}
		messages, err := content.convert(&signatures)
		if err != nil {
			return request, fmt.Errorf("contents %d: %w", i, err)
		}
		request.Messages = append(request.Messages, messages...)
	}
	request.Signatures = signatures.found
	return request, signatures.err()
}

func (c geminiContent) convert(signatures *signatureCheck) ([]Message, error) {
	rest := Message{Role: "assistant"}
	var results []Message
	for _, part := range c.Parts {
		rest.Content += part.Text
		call := part.FunctionCall
		signatures.sawCall(call != nil && rest.ToolCalls == nil, part.ThoughtSignature)
		if call != nil {
			rest.ToolCalls = append(rest.ToolCalls, ToolCall{call.Name, Call{call.Name, string(call.Args)}})
		}
		if result := part.FunctionResponse; result != nil {
			results = append(results, Message{Role: "tool", Content: Text(result.Response), ToolCallID: result.Name})
		}
	}
	switch {
	case len(c.Parts) == 0:
		return nil, errors.New("parts must not be empty")
	case results != nil && len(results) < len(c.Parts):
		return nil, errors.New("function responses must have a content to themselves")
	case results != nil:
		return results, nil
	case c.Role != "model":
		rest.Role = "user"
		signatures.sawUser()
	}
	return []Message{rest}, nil
}

// geminiCandidate renders a turn as a response of generateContent.
type geminiCandidate struct{ completion }

// parts returns the answer's parts, with its text in pieces of a length. The first call is signed, or else the last part.
func (g geminiCandidate) parts(length int) (parts []object) {
	for piece := range slices.Chunk([]rune(g.Text), length) {
		parts = append(parts, object{"text": string(piece)})
	}
	signed := len(parts)
	for _, call := range g.Calls {
		parts = append(parts, object{"functionCall": object{"name": call.Name, "args": objectOf(call.Arguments)}})
	}
	if len(parts) > 0 {
		parts[min(signed, len(parts)-1)]["thoughtSignature"] = Signature(g.requestIndex)
	}
	return parts
}

func (g geminiCandidate) chunk(parts []object, last bool) object {
	candidate := object{"index": 0, "content": object{"role": "model", "parts": append([]object{}, parts...)}}
	usage := object{"promptTokenCount": 7}
	if last {
		usage = object{"promptTokenCount": 7, "candidatesTokenCount": 2, "thoughtsTokenCount": 1, "totalTokenCount": 10}
		candidate["finishReason"] = "STOP"
	}
	if last && g.CutOff {
		candidate["finishReason"] = "MAX_TOKENS"
	}
	return object{"candidates": []object{candidate}, "usageMetadata": usage, "modelVersion": g.request.Model}
}

func (g geminiCandidate) body() object { return g.chunk(g.parts(len(g.Text)+1), true) }

func (g geminiCandidate) stream(w http.ResponseWriter) {
	parts := g.parts(pieceLength)
	for i, part := range parts {
		sendData(w, g.chunk([]object{part}, i == len(parts)-1 && !g.Stall))
	}
	if len(parts) == 0 && !g.Stall {
		sendData(w, g.chunk(nil, true))
	}
}
