package model

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// slot is a place in an assistant's entry for a value that the provider gave, and wants back. Frameworks drop such values.
type slot struct {
	// demand is the rule that asks for the value.
	demand demand
	// identity tells the entry or call from others, by what frameworks do keep.
	identity string
	path     []any
	// fallback stands in for an unknown value, once the provider has demanded one. It may be nil.
	fallback *node

	// entry is the index of the entry in the prompt, and key is the value's key in the memory.
	entry int
	key   string
}

// knownDemands has words from the names of the models that are known to want their values back.
// For other models the memory is read only after a refusal.
var knownDemands = map[demand][]string{
	demandReasoning: {"deepseek", "kimi", "moonshot"},
	demandSignature: {"gemini"},
}

// unknownSignature is what Google documents for a call that has no signature.
const unknownSignature = "skip_thought_signature_validator"

var (
	signatureMissing = regexp.MustCompile(`(?i)missing a .?thought.signature`)
	signatureInvalid = regexp.MustCompile(`(?i)(corrupted|invalid) thought.signature|thought.signature is not valid`)
)

// slots returns the slots of the assistant's entries among the given ones.
func (p *prompt) slots(entries []*node) (all []slot) {
	seen := map[string]int{} // a model may make the same call twice in an exchange
	for i, entry := range entries {
		if p.startsExchange(entry) {
			clear(seen)
		}
		if p.api.roleOf(entry) != assistant {
			continue
		}
		for _, s := range p.api.slotsOf(p, entry) {
			name := fmt.Sprint(p.model, " ", s.demand, " ", s.identity)
			digest := sha256.Sum256(fmt.Append(nil, name, " ", seen[name]))
			seen[name]++
			s.entry = i
			s.key = base64.RawURLEncoding.EncodeToString(digest[:18])
			all = append(all, s)
		}
	}
	return all
}

// remember keeps the values in the answer to a prompt.
func (l *lessons) remember(p *prompt, events []*node, memory Memory) {
	if p.api.slotsOf == nil {
		return
	}
	answer := p.api.answerOf(events)
	slots := p.slots(append(slices.Clip(p.entries), answer))
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range slots {
		if s.entry < len(p.entries) || isBlank(answer.get(s.path...)) {
			continue
		}
		l.values[s.key] = slices.Clone(answer.get(s.path...).encode())
		if memory != nil {
			memory.Put(s.key, l.values[s.key])
		}
	}
}

// restore fills the empty slots.
func (p *prompt) restore(ctx context.Context, memory Memory) error {
	if p.api.slotsOf == nil {
		return nil
	}
	l := p.lessons
	empty := slices.DeleteFunc(p.slots(p.entries), func(s slot) bool {
		value := p.entries[s.entry].get(s.path...)
		return !isBlank(value) && !l.refused[string(value.encode())]
	})
	if err := p.recall(ctx, memory, empty); err != nil {
		return err
	}
	for _, s := range empty {
		value := parse(l.values[s.key])
		if l.refused[string(value.encode())] {
			value = nil
		}
		if value == nil && l.demands[s.demand] {
			value = s.fallback
		}
		if value != nil || !isBlank(p.entries[s.entry].get(s.path...)) {
			p.entries[s.entry] = p.entries[s.entry].with(value, s.path...)
		}
	}
	return nil
}

// recall reads the values of earlier turns, each of them once.
func (p *prompt) recall(ctx context.Context, memory Memory, slots []slot) error {
	var keys []string
	for _, s := range slots {
		_, known := p.lessons.values[s.key]
		if !known && (p.lessons.demands[s.demand] || p.modelIs(knownDemands[s.demand]...)) {
			keys = append(keys, s.key)
		}
	}
	if memory == nil || len(keys) == 0 {
		return nil
	}
	values, err := memory.Get(ctx, keys)
	if err != nil {
		return err
	}
	for _, key := range keys {
		p.lessons.values[key] = values[key]
	}
	return nil
}

// learnSignatures handles Gemini's refusals, which are the same in its own API and in chat completions.
func learnSignatures(p *prompt, reason string) {
	invalid := signatureInvalid.MatchString(reason)
	if invalid || signatureMissing.MatchString(reason) {
		p.lessons.demands[demandSignature] = true
	}
	if !invalid {
		return
	}
	for _, s := range p.slots(p.entries) {
		if value := p.entries[s.entry].get(s.path...); s.demand == demandSignature && value.exists() {
			p.lessons.refused[string(value.encode())] = true
		}
	}
}

// canonical spells a call's arguments in one way, since a framework parses them and writes them again.
func canonical(arguments []byte) string {
	value := jsontext.Value(slices.Clone(arguments))
	if value.Canonicalize(lenient) != nil {
		return "{}"
	}
	return string(value)
}
