package model

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

const openAISecret = `env: OPENAI_API_KEY, origin: %q, prefix: "Bearer "`

// chatAPI is OpenAI's chat completions, which most other providers offer too.
var chatAPI = api{
	paths:       []string{"/chat/completions"},
	accepts:     func(body *node) bool { return allHave(body.get("messages"), "role") },
	promptField: "messages",
	secret:      openAISecret,
	roleOf:      chatRole,
	userEntry:   userMessage,
	usage: func(event *node) Usage {
		u := event.get("usage")
		return Usage{u.count("prompt_tokens"), u.count("prompt_tokens_details", "cached_tokens"), u.count("completion_tokens")}
	},
	callsOf: func(entry *node) (calls []toolRef) {
		for _, call := range entry.get("tool_calls").items() {
			calls = append(calls, toolRef{id: call.text("id")})
		}
		return calls
	},
	resultOf: func(entry *node) (toolRef, bool) {
		return toolRef{id: entry.text("tool_call_id")}, entry.text("role") == "tool"
	},
	newResult: func(call toolRef, text string) *node {
		return object("role", "tool", "tool_call_id", call.id, "content", text)
	},
	contentPath: []any{"content"},
	textContent: quote,
	tidy:        tidyChat,
	arrange:     arrangeChat,
	learn:       learnChat,
	slotsOf:     chatSlots,
	answerOf:    chatAnswer,
}

func userMessage(text string) *node { return object("role", "user", "content", text) }

func chatRole(entry *node) role {
	switch entry.text("role") {
	case "system", "developer":
		return system
	case "assistant":
		return assistant
	case "tool", "function":
		return toolResults
	}
	return user
}

func tidyChat(p *prompt) {
	p.dropEmptyAnswers(func(entry *node) bool {
		fields := []string{"content", "tool_calls", "function_call", "refusal", "audio"}
		return !slices.ContainsFunc(fields, func(field string) bool { return !isBlank(entry.get(field)) })
	})
	p.entries = edit(p.entries, func(entry *node) *node {
		return entry.withItems(edit(entry.get("tool_calls").items(), func(call *node) *node {
			if call.get("function") == nil { // a custom tool takes any text
				return call
			}
			return withValidArguments(call, "function", "arguments")
		}), "tool_calls")
	})
}

// arrangeChat keeps a user's message from coming right after a tool's, which Mistral's models refuse on any server.
// Two such messages that are both the guest's stay as they are until the provider objects.
func arrangeChat(p *prompt) {
	var entries []*node
	for i, entry := range p.entries {
		afterTool := i > 0 && chatRole(p.entries[i-1]) == toolResults && chatRole(entry) == user
		if afterTool && (entry.added || p.entries[i-1].added || p.lessons.demands[demandBridge]) {
			entries = append(entries, markAdded(object("role", "assistant", "content", bridgeText)))
		}
		entries = append(entries, entry)
	}
	p.entries = entries
}

var reasoningMissing = regexp.MustCompile(`(?i)missing .?reasoning.content|reasoning.content.*(is missing|must be passed back)`)

func learnChat(p *prompt, reason string) {
	if strings.Contains(reason, "role 'user' after role 'tool'") {
		p.lessons.demands[demandBridge] = true
	}
	if reasoningMissing.MatchString(reason) {
		p.lessons.demands[demandReasoning] = true
	}
	learnSignatures(p, reason)
}

// chatSlots returns Gemini's signature of each call, and DeepSeek's reasoning.
func chatSlots(p *prompt, entry *node) (slots []slot) {
	calls := entry.get("tool_calls").items()
	for i, call := range calls {
		identity := call.text("id") + " " + call.text("function", "name") + canonical([]byte(call.text("function", "arguments")))
		slots = append(slots, slot{demand: demandSignature, identity: identity, path: []any{"tool_calls", i, "extra_content"}})
	}
	var identity string
	switch {
	case len(calls) > 0:
		slots[0].fallback = object("google", object("thought_signature", unknownSignature)) // parallel calls share one signature
		identity = slots[0].identity
	case p.body.get("tools").exists():
		identity = strings.TrimSpace(joinText(entry.get("content")))
	default:
		return nil // DeepSeek ignores earlier reasoning in a request without tools
	}
	// DeepSeek documents no fallback, and some of its models refuse an empty string.
	return append(slots, slot{demand: demandReasoning, identity: identity, path: []any{"reasoning_content"}, fallback: quote(" ")})
}

// streamedCall collects the pieces of a tool call.
type streamedCall struct {
	index     int64
	id, name  string
	arguments strings.Builder
	extra     *node
}

func chatAnswer(events []*node) *node {
	var content, reasoning strings.Builder
	var calls []*streamedCall
	for _, event := range events {
		choice := event.get("choices", 0)
		if message := choice.get("message"); message.is('{') && !choice.get("delta").exists() {
			return message
		}
		if choice.count("index") > 0 {
			continue
		}
		content.WriteString(joinText(choice.get("delta", "content")))
		reasoning.WriteString(choice.text("delta", "reasoning_content"))
		for _, piece := range choice.get("delta", "tool_calls").items() {
			calls = addPiece(calls, piece)
		}
	}
	var made []*node
	for _, call := range calls {
		whole := object("id", call.id, "function", object("name", call.name, "arguments", call.arguments.String()))
		made = append(made, whole.with(call.extra, "extra_content"))
	}
	answer := object("role", "assistant", "content", content.String(), "tool_calls", array(made...))
	if reasoning.Len() > 0 {
		answer = answer.with(quote(reasoning.String()), "reasoning_content")
	}
	return answer
}

// addPiece adds a piece to the latest call with its index. Gemini gives parallel calls the same index, so a new id starts a new call.
func addPiece(calls []*streamedCall, piece *node) []*streamedCall {
	var call *streamedCall
	for _, earlier := range calls {
		if earlier.index == piece.count("index") {
			call = earlier
		}
	}
	id := piece.text("id")
	if call == nil || (id != "" && id != call.id) {
		call = &streamedCall{index: piece.count("index"), id: id}
		calls = append(calls, call)
	}
	call.name = cmp.Or(call.name, piece.text("function", "name"))
	call.arguments.WriteString(piece.text("function", "arguments"))
	if extra := piece.get("extra_content"); extra.exists() {
		call.extra = extra
	}
	return calls
}
