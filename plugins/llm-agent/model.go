package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/macp-host/macp-host/sdk-guest/go/macp"
)

var errInterrupted = errors.New("an interrupt cancelled the model call")

// complete makes one request for a chat completion.
func complete(prompt []message, tools toolbox, mustAnswer, interruptible bool) (message, error) {
	request := map[string]any{"model": config.Model, "messages": prompt}
	for name, value := range config.Parameters {
		request[name] = value
	}
	if len(tools) > 0 {
		request["tools"] = tools.definitions()
		if mustAnswer {
			request["tool_choice"] = "none"
		}
	}
	body, err := marshal(request)
	if err != nil {
		return message{}, macp.Permanent(err)
	}
	response, err := post([]byte(body), interruptible)
	if err != nil {
		return message{}, classifyRequestError(err)
	}
	if response.Status < 200 || response.Status >= 300 {
		return message{}, classifyStatus(response)
	}
	return parseCompletion(response.Body)
}

// post sends a request to the model and returns the whole response. If no response comes, the host's
// limits.timeoutMs ends the wait.
func post(body []byte, interruptible bool) (response macp.HTTPReadResult, err error) {
	started, err := macp.HTTPStart(macp.HTTPStartInput{
		Method:   "POST",
		URL:      endpoint.String(),
		Body:     body,
		Redirect: "manual",
		Headers:  map[string]string{"Content-Type": "application/json"},
	})
	if err != nil {
		return response, err
	}
	request := macp.HTTPRequestInput(started)
	wait := macp.WaitInput{TimeoutMs: time.Hour.Milliseconds(), RequestIDs: []string{request.RequestID}}
	if interruptible {
		wait.MinPriority = new(macp.Interrupt)
	}
	for !response.Done {
		ready, err := macp.Wait(wait)
		if err != nil {
			return response, err
		}
		if ready.Mail {
			if err := macp.HTTPCancel(request); err != nil {
				return response, err
			}
			return response, errInterrupted
		}
		part, err := macp.HTTPRead(request)
		if err != nil {
			return response, err
		}
		if response.Status == 0 {
			response.Status = part.Status
			response.Headers = part.Headers
		}
		response.Body = append(response.Body, part.Body...)
		response.Done = part.Done
	}
	return response, nil
}

func parseCompletion(body []byte) (message, error) {
	var completion struct {
		Choices []struct {
			FinishReason string `json:"finish_reason"`
			Message      struct {
				message
				Refusal string
			}
		}
	}
	if err := json.Unmarshal(body, &completion); err != nil || len(completion.Choices) == 0 {
		return message{}, fmt.Errorf("the answer from config.url is not a chat completion: %s", errorMessage(body))
	}
	choice := completion.Choices[0]
	reply := message{
		Role:      "assistant",
		Content:   cmp.Or(choice.Message.Content, choice.Message.Refusal),
		ToolCalls: choice.Message.ToolCalls,
	}
	cutOff := choice.FinishReason == "length" || choice.FinishReason == "content_filter"
	if cutOff && reply.Content == "" {
		err := fmt.Errorf("the model was cut off before it had an answer (finish_reason: %s)", choice.FinishReason)
		return message{}, macp.Permanent(err)
	}
	return reply, nil
}
