package model

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// responsesAPI is OpenAI's Responses API. Its entries are items, and one answer is several of them.
var responsesAPI = api{
	paths: []string{"/responses"},
	accepts: func(body *node) bool {
		return body.text("model") != "" || strings.HasPrefix(body.text("prompt", "id"), "pmpt_")
	},
	promptField: "input",
	secret:      openAISecret,
	roleOf:      responsesRole,
	userEntry:   userMessage,
	usage: func(event *node) Usage {
		u := cmp.Or(event.get("response", "usage"), event.get("usage"))
		return Usage{u.count("input_tokens"), u.count("input_tokens_details", "cached_tokens"), u.count("output_tokens")}
	},
	joinsAssistants: true,
	// The name in a toolRef is the type of the call, which decides the type of its result.
	callsOf: func(item *node) []toolRef {
		if !isToolCall(item.text("type")) {
			return nil
		}
		return []toolRef{{item.text("call_id"), item.text("type")}}
	},
	resultOf: func(item *node) (toolRef, bool) {
		kind, isOutput := strings.CutSuffix(item.text("type"), "_output")
		return toolRef{item.text("call_id"), kind}, isOutput && isToolCall(kind)
	},
	newResult: func(call toolRef, text string) *node {
		return object("type", call.name+"_output", "call_id", call.id, "output", text)
	},
	contentPath: []any{"output"},
	textContent: quote,
	tidy:        tidyResponses,
	hasStoredContext: func(p *prompt) bool {
		return continuesStored(p.body) || slices.ContainsFunc(p.entries, func(item *node) bool {
			return isReference(item) && !isReasoning(item) && !strings.HasPrefix(item.text("id"), "msg_")
		})
	},
	learn: learnResponses,
}

func isToolCall(kind string) bool { return kind == "function_call" || kind == "custom_tool_call" }

// isReference reports whether an item only names one that the provider has stored.
func isReference(item *node) bool {
	return item.text("type") == "item_reference" || (item.text("type") == "" && item.text("role") == "")
}

func isReasoning(item *node) bool {
	return item.text("type") == "reasoning" || (isReference(item) && strings.HasPrefix(item.text("id"), "rs_"))
}

// continuesStored reports whether a request has only what is new in a conversation that the provider keeps.
func continuesStored(body *node) bool {
	return body.get("previous_response_id").exists() || body.get("conversation").exists()
}

func responsesRole(item *node) role {
	kind := item.text("type")
	switch {
	case item.text("role") != "":
		return chatRole(item)
	case strings.HasSuffix(kind, "_output"), strings.HasSuffix(kind, "_response"):
		return toolResults
	}
	return assistant
}

func tidyResponses(p *prompt) {
	var kept []*node // from the last item to the first
	for _, item := range slices.Backward(p.entries) {
		kind := item.text("type")
		if p.lessons.refused[item.text("id")] {
			if !isToolCall(kind) && item.text("role") == "" {
				continue
			}
			item = item.with(nil, "id") // without its id, an item is not tied to the reasoning that led to it
		}
		if kind == "function_call" {
			item = withValidArguments(item, "arguments")
		}
		// An answer that was cut off can end in reasoning, which is refused without the item that it led to.
		hasFollower := len(kept) > 0 && responsesRole(kept[len(kept)-1]) == assistant
		if hasFollower || !isReasoning(item) {
			kept = append(kept, item)
		}
	}
	slices.Reverse(kept)
	p.entries = kept
}

var (
	itemRefused = regexp.MustCompile(`(?i)provided without its required|item with id .* not found|encrypted content .*could not be`)
	itemID      = regexp.MustCompile(`\b[a-z]+_\w+`)
)

// learnResponses unties the answers from their reasoning. Only the provider knows which items were paired, and it names
// one at a time, so all are untied at once. A reference has no content to fall back on, and goes only if it is named.
func learnResponses(p *prompt, reason string) {
	if !itemRefused.MatchString(reason) {
		return
	}
	named := itemID.FindAllString(reason, -1)
	for _, item := range p.entries {
		id := item.text("id")
		if id != "" && responsesRole(item) == assistant && (!isReference(item) || slices.Contains(named, id)) {
			p.lessons.refused[id] = true
		}
	}
}
