package main

import (
	"fmt"
	"time"

	"github.com/macp-host/macp-host/sdk-guest/go/macp"
)

// complete makes one request for a chat completion. The host retries it, and decides what its failure means for the turn.
func complete(prompt []message, tools toolbox, mustAnswer bool) (assistantMessage, error) {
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
		return assistantMessage{}, macp.Permanent(err)
	}
	response, err := post([]byte(body))
	if err != nil {
		return assistantMessage{}, fmt.Errorf("calling the model: %w", err)
	}
	if response.Status < 200 || response.Status >= 300 {
		return assistantMessage{}, fmt.Errorf("the model's API answered with status %d: %s", response.Status,
			truncate(string(response.Body), 500))
	}
	return parseCompletion(response.Body)
}

// post sends a request to the model and returns the whole response. If none comes, the host ends the wait.
func post(body []byte) (response macp.HTTPReadResult, err error) {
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
	for !response.Done {
		if _, err := macp.Wait(wait); err != nil {
			return response, err
		}
		part, err := macp.HTTPRead(request)
		if err != nil {
			return response, err
		}
		if response.Status == 0 {
			response.Status = part.Status
		}
		response.Body = append(response.Body, part.Body...)
		response.Done = part.Done
	}
	return response, nil
}
