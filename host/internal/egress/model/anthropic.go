package model

import (
	"cmp"
	"regexp"
	"slices"
)

// anthropicAPI is Anthropic's Messages API. It joins entries of the same role, so a note can follow any entry.
var anthropicAPI = api{
	paths: []string{"/v1/messages"},
	accepts: func(body *node) bool {
		return body.text("model") != "" && allHave(body.get("messages"), "role")
	},
	promptField: "messages",
	secret:      `env: ANTHROPIC_API_KEY, origin: %q, header: x-api-key`,
	roleOf:      anthropicRole,
	userEntry:   userMessage,
	usage: func(event *node) Usage {
		u := cmp.Or(event.get("message", "usage"), event.get("usage"))
		cached := u.count("cache_read_input_tokens")
		return Usage{u.count("input_tokens") + u.count("cache_creation_input_tokens") + cached, cached, u.count("output_tokens")}
	},
	partsField:      "content",
	joinsAssistants: true,
	callsOf: func(entry *node) (calls []toolRef) {
		for _, block := range entry.get("content").items() {
			if block.text("type") == "tool_use" {
				calls = append(calls, toolRef{id: block.text("id")})
			}
		}
		return calls
	},
	resultOf: func(block *node) (toolRef, bool) { return toolRef{id: block.text("tool_use_id")}, isToolResult(block) },
	newResult: func(call toolRef, text string) *node {
		return object("type", "tool_result", "tool_use_id", call.id, "content", text)
	},
	contentPath: []any{"content"},
	textContent: quote,
	tidy:        tidyAnthropic,
	learn:       learnAnthropic,
}

func isToolResult(block *node) bool { return block.text("type") == "tool_result" }

func isThinking(block *node) bool {
	return block.text("type") == "thinking" || block.text("type") == "redacted_thinking"
}

// signatureOf returns what identifies a thinking block.
func signatureOf(block *node) string { return cmp.Or(block.text("signature"), block.text("data")) }

func anthropicRole(entry *node) role {
	if slices.ContainsFunc(entry.get("content").items(), isToolResult) {
		return toolResults
	}
	return chatRole(entry)
}

// tidyAnthropic leaves out the thinking of earlier exchanges. A thinking block is valid only if nothing before it has
// changed, and between turns the history is trimmed and notes move. Within an exchange the prompt only grows.
func tidyAnthropic(p *prompt) {
	current := 0
	for i, entry := range p.entries {
		// Some providers that copy this API want all their thinking back.
		if p.startsExchange(entry) && !p.modelIs(knownDemands[demandReasoning]...) {
			current = i
		}
	}
	for i, entry := range p.entries {
		p.entries[i] = entry.withItems(edit(entry.get("content").items(), func(block *node) *node {
			switch {
			case isThinking(block) && (i < current || p.lessons.refused[signatureOf(block)]):
				return nil
			case block.text("type") == "tool_use" && !block.get("input").is('{'):
				return block.with(object(), "input")
			}
			return block
		}), "content")
	}
	p.dropEmptyAnswers(func(entry *node) bool { return isBlank(entry.get("content")) })
	if p.lessons.demands[demandNoThinking] {
		p.body = p.body.with(nil, "thinking")
	}
}

var (
	thinkingRefused = regexp.MustCompile(`(?i)invalid .?(signature|data).? in .?(redacted_)?thinking|thinking.*cannot be modified|` +
		`thinking\.signature`)
	// Older models refuse to go on thinking in an exchange whose thinking is gone.
	thinkingMissing = regexp.MustCompile(`(?i)must start with a thinking block|expected .?thinking.? or`)
)

func learnAnthropic(p *prompt, reason string) {
	if thinkingMissing.MatchString(reason) {
		p.lessons.demands[demandNoThinking] = true
	} else if !thinkingRefused.MatchString(reason) {
		return
	}
	for _, entry := range p.entries {
		for _, block := range entry.get("content").items() {
			if isThinking(block) {
				p.lessons.refused[signatureOf(block)] = true
			}
		}
	}
}
