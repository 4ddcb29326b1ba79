package mockmodel

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
)

// refusal is an error that a client may recover from, in the provider's own words. It does not fail the test.
type refusal string

func (r refusal) Error() string { return string(r) }

func checkWindow(request Request, options Options) error {
	size := len(request.system)
	for _, m := range request.Messages {
		size += len(m.Content)
		for _, call := range m.ToolCalls {
			size += len(call.Function.Arguments)
		}
	}
	if options.ContextWindow == 0 || size <= options.ContextWindow {
		return nil
	}
	wording := "This model's maximum context length is %[2]d tokens. However, your messages resulted in %[1]d tokens."
	switch {
	case request.api == responsesAPI:
		return refusal("Your input exceeds the context window of this model. Please adjust your input and try again.")
	case request.api == anthropicAPI:
		wording = "prompt is too long: %d tokens > %d maximum"
	case request.api == geminiAPI, options.Provider == Gemini:
		wording = "The input token count (%d) exceeds the maximum number of tokens allowed (%d)."
	case options.Provider == Mistral:
		wording = "Prompt contains %d tokens and 0 draft tokens, too large for model with %d maximum context length"
	}
	return refusal(fmt.Sprintf(wording, size, options.ContextWindow))
}

const signaturePrefix = "c2lnbmVk"

// Signature returns the thought signature that Gemini gives its answer to request n.
func Signature(n int) string { return fmt.Sprintf("%s%04d", signaturePrefix, n) }

// signatureCheck applies Gemini's rule to a prompt, one message at a time: each answer
// with calls that comes after the user's last message needs a signature on its first call.
type signatureCheck struct {
	found   []string
	missing bool
}

func (c *signatureCheck) sawUser() { c.missing = false }

func (c *signatureCheck) sawCall(first bool, signature string) {
	if signature != "" {
		c.found = append(c.found, signature)
	} else if first {
		c.missing = true
	}
}

func (c *signatureCheck) err() error {
	for _, signature := range c.found {
		if !strings.HasPrefix(signature, signaturePrefix) && signature != "skip_thought_signature_validator" {
			return refusal("Corrupted thought signature.")
		}
	}
	if c.missing {
		return refusal("Function call is missing a thought_signature in functionCall parts.")
	}
	return nil
}

// parseChat reads a request for a chat completion, and applies the provider's rules.
func parseChat(r *http.Request, body []byte, provider Provider) (Request, error) {
	request := Request{Authorization: r.Header.Get("Authorization"), Body: string(body)}
	if err := json.Unmarshal(body, &request); err != nil {
		return request, err
	}
	var extras struct {
		Messages []struct {
			Role      string
			Reasoning string `json:"reasoning_content"`
			ToolCalls []struct {
				Extra struct {
					Google struct {
						Signature string `json:"thought_signature"`
					}
				} `json:"extra_content"`
			} `json:"tool_calls"`
		}
	}
	if err := json.Unmarshal(body, &extras); err != nil {
		return request, err
	}
	var signatures signatureCheck
	for _, m := range extras.Messages {
		if m.Role == "user" {
			signatures.sawUser()
		}
		for i, call := range m.ToolCalls {
			signatures.sawCall(i == 0, call.Extra.Google.Signature)
		}
		if m.Reasoning != "" {
			request.Thinking = append(request.Thinking, m.Reasoning)
		} else if provider == DeepSeek && m.Role == "assistant" && len(request.Tools) > 0 {
			return request, refusal("The `reasoning_content` in the thinking mode must be passed back to the API.")
		}
	}
	request.Signatures = signatures.found
	if provider == Gemini && signatures.err() != nil {
		return request, signatures.err()
	}
	return request, checkMessages(request.Messages, provider)
}

// checkMessages applies the rules that OpenAI itself does not have.
func checkMessages(messages []Message, provider Provider) error {
	for i, m := range messages {
		if provider == Mistral && i > 0 && m.Role == "user" && messages[i-1].Role == "tool" {
			return refusal("Unexpected role 'user' after role 'tool'")
		}
		if provider == Mistral && m.Role == "assistant" && m.Content == "" && m.ToolCalls == nil {
			return fmt.Errorf("message %d has neither content nor tool_calls", i)
		}
		for _, call := range m.ToolCalls {
			if provider != OpenAI && !json.Valid([]byte(call.Function.Arguments)) {
				return fmt.Errorf("the arguments of %q are not JSON", call.ID)
			}
		}
	}
	return nil
}
