package model

import (
	"slices"
	"strings"
)

// geminiAPI is Google's generateContent.
var geminiAPI = api{
	paths:       []string{":generateContent", ":streamGenerateContent"},
	accepts:     func(body *node) bool { return body.get("contents", 0, "parts").exists() },
	promptField: "contents",
	secret:      `env: GEMINI_API_KEY, origin: %q, header: x-goog-api-key`,
	roleOf:      geminiRole,
	userEntry:   func(text string) *node { return geminiEntry("user", text) },
	usage: func(event *node) Usage {
		u := event.get("usageMetadata")
		output := u.count("candidatesTokenCount") + u.count("thoughtsTokenCount")
		return Usage{u.count("promptTokenCount"), u.count("cachedContentTokenCount"), output}
	},
	partsField:      "parts",
	joinsAssistants: true,
	callsOf: func(entry *node) (calls []toolRef) {
		for _, part := range entry.get("parts").items() {
			if call := part.get("functionCall"); call.exists() {
				calls = append(calls, toolRef{call.text("id"), call.text("name")})
			}
		}
		return calls
	},
	resultOf: func(part *node) (toolRef, bool) {
		return toolRef{part.text("functionResponse", "id"), part.text("functionResponse", "name")}, isFunctionResponse(part)
	},
	newResult: func(call toolRef, text string) *node {
		result := object("name", call.name, "response", object("error", text))
		if call.id != "" {
			result = result.with(quote(call.id), "id")
		}
		return object("functionResponse", result)
	},
	contentPath: []any{"functionResponse", "response"},
	textContent: func(text string) *node { return object("output", text) },
	tidy:        tidyGemini,
	arrange:     arrangeGemini,
	learn:       learnSignatures,
	slotsOf:     geminiSlots,
	answerOf: func(events []*node) *node {
		var parts []*node
		for _, event := range events {
			parts = append(parts, event.get("candidates", 0, "content", "parts").items()...)
		}
		return object("role", "model", "parts", array(parts...))
	},
}

func geminiEntry(role, text string) *node {
	return object("role", role, "parts", array(object("text", text)))
}

func isFunctionResponse(part *node) bool { return part.get("functionResponse").exists() }

func geminiRole(entry *node) role {
	switch {
	case slices.ContainsFunc(entry.get("parts").items(), isFunctionResponse):
		return toolResults
	case entry.text("role") == "model":
		return assistant
	}
	return user
}

func tidyGemini(p *prompt) {
	p.dropEmptyAnswers(func(entry *node) bool { return isBlank(entry.get("parts")) })
	p.entries = edit(p.entries, func(entry *node) *node {
		return entry.withItems(edit(entry.get("parts").items(), func(part *node) *node {
			if arguments := part.get("functionCall", "args"); arguments.exists() && !arguments.is('{') {
				return part.with(object(), "functionCall", "args")
			}
			return part
		}), "parts")
	})
}

// arrangeGemini makes the user and the model take turns again in a prompt that the host has changed.
// A text cannot join an entry with results, since Gemini refuses that or takes the text for its own.
func arrangeGemini(p *prompt) {
	if slices.Equal(p.entries, p.request.entries) {
		return
	}
	var entries []*node
	previous := system
	for _, entry := range p.entries {
		role := geminiRole(entry)
		switch {
		case role == previous:
			last := entries[len(entries)-1]
			entries[len(entries)-1] = last.withItems(append(last.get("parts").items(), entry.get("parts").items()...), "parts")
		case role == user && previous == toolResults:
			entries = append(entries, markAdded(geminiEntry("model", bridgeText)), entry)
		default:
			entries = append(entries, entry)
		}
		previous = role
	}
	p.entries = entries
}

// geminiSlots returns the signature of each call. An answer with no calls has one in its last part.
func geminiSlots(_ *prompt, entry *node) (slots []slot) {
	parts := entry.get("parts").items()
	var text strings.Builder
	for i, part := range parts {
		if call := part.get("functionCall"); call.exists() {
			// A call's id is left out, since frameworks make up their own.
			identity := call.text("name") + canonical(call.get("args").encode())
			slots = append(slots, slot{demand: demandSignature, identity: identity, path: []any{"parts", i, "thoughtSignature"}})
		}
		if !part.get("thought").is('t') {
			text.WriteString(part.text("text"))
		}
	}
	if len(slots) > 0 {
		slots[0].fallback = quote(unknownSignature) // parallel calls share one signature
		return slots
	}
	if text.Len() == 0 {
		return nil
	}
	return []slot{{demand: demandSignature, identity: text.String(), path: []any{"parts", len(parts) - 1, "thoughtSignature"}}}
}
