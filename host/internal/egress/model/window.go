package model

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/macp-host/macp-host/internal/clip"
)

// tooLong matches the ways in which providers say that a prompt passes the context window.
var tooLong = regexp.MustCompile(`(?i)` + strings.Join([]string{
	`context.(length|window).exceeded`,                  // OpenAI's code, and those who copy it
	`maximum (context|prompt|model) length`,             // OpenAI, DeepSeek, Mistral, vLLM, OpenRouter, xAI
	`exceeds? (the )?(available )?context`,              // OpenAI Responses, Anthropic with max_tokens, llama.cpp
	`(prompt|input) (is )?too long`,                     // Anthropic, Bedrock, Ollama
	`input token count.*exceeds the maximum`,            // Gemini
	`input tokens exceed the configured limit`,          // OpenAI
	`reduce the length of the (messages|input)`,         // Groq, vLLM
	`(longer|greater) than the (model's )?context`,      // Together, SGLang, LM Studio
	`context window exceeds|exceeded model token limit`, // MiniMax, Kimi
}, "|"))

// minResultBytes is how short a tool result may get. If the prompt is still too long, the results are not the cause.
const minResultBytes = 256

// learnTooLong cuts off the older half of the earlier exchanges. If none are left, it halves the largest tool results.
func (p *prompt) learnTooLong() {
	var starts []int
	for i := p.firstKept; i < len(p.request.entries); i++ {
		if p.startsExchange(p.request.entries[i]) {
			starts = append(starts, i)
		}
	}
	if len(starts) > 1 {
		p.lessons.cuts = append(p.lessons.cuts, p.placeAt(starts[len(starts)/2]))
		return
	}
	largest := 0
	for _, entry := range p.entries {
		for _, part := range p.partsOf(entry) {
			largest = max(largest, len(p.contentOf(part).encode()))
		}
	}
	if p.lessons.maxResultBytes > 0 {
		largest = min(largest, p.lessons.maxResultBytes)
	}
	if largest > minResultBytes {
		p.lessons.maxResultBytes = max(largest/2, minResultBytes)
	}
}

// findCut returns the index of the request's first entry to keep.
func (p *prompt) findCut() (first int) {
	for _, cut := range p.lessons.cuts {
		if cut.index > first && p.has(cut) {
			first = cut.index
		}
	}
	return first
}

// contentOf returns nil for a part that is not a tool result.
func (p *prompt) contentOf(part *node) *node {
	if _, isResult := p.api.resultOf(part); !isResult {
		return nil
	}
	return part.get(p.api.contentPath...)
}

func (p *prompt) shortenResults() {
	if p.lessons.maxResultBytes == 0 {
		return
	}
	p.entries = edit(p.entries, func(entry *node) *node {
		if p.api.partsField == "" {
			return p.shorten(entry)
		}
		return entry.withItems(edit(p.partsOf(entry), p.shorten), p.api.partsField)
	})
}

// shorten keeps the start of a large result's text, and none of its images.
func (p *prompt) shorten(part *node) *node {
	content := p.contentOf(part)
	size := len(content.encode())
	if size <= p.lessons.maxResultBytes {
		return part
	}
	text := joinText(content)
	if content.is('{') {
		text = string(content.encode())
	}
	text = fmt.Sprintf("%s [cut from %d bytes to fit the context window]", clip.WithEllipsis(text, p.lessons.maxResultBytes), size)
	return part.with(p.api.textContent(text), p.api.contentPath...)
}
