package main

import (
	"fmt"

	"github.com/macp-host/macp-host/sdk-guest/go/macp"
)

// exchange is the work on one delivery, from its prompt to the model's answer.
type exchange struct {
	tools  toolbox
	prompt []message
	// entries is what this exchange adds to the history.
	entries []macp.HistoryEntry
	// steered counts the urgent messages among the entries.
	steered int
}

func (e *exchange) add(entry macp.HistoryEntry) {
	e.prompt = append(e.prompt, messageOf(entry))
	e.entries = append(e.entries, entry)
}

// run calls the model, and the tools that it asks for, until the model has an answer.
func (e *exchange) run() (answer string, err error) {
	for step := 1; step <= config.MaxSteps; step++ {
		last := step == config.MaxSteps
		said, err := complete(e.prompt, e.tools, last)
		if err != nil {
			return "", err
		}
		if err := e.recordSteering(); err != nil {
			return "", err
		}
		if entry, worthKeeping := assistantEntry(said); worthKeeping {
			e.add(entry)
		}
		if len(said.toolCalls) == 0 {
			return said.text(), nil
		}
		if last {
			break
		}
		for _, call := range said.toolCalls {
			e.add(toolResultEntry(call.ID, e.tools.run(call)))
		}
	}
	return "", macp.Permanent(fmt.Errorf("the model had no answer after %d steps; raise config.maxSteps", config.MaxSteps))
}

// recordSteering keeps the urgent messages that the latest model call was the first to see. They stay out of this
// exchange's prompt, because the host adds them to each of its calls.
func (e *exchange) recordSteering() error {
	steering, err := macp.Steer(macp.SteerInput{})
	if err != nil {
		return err
	}
	for _, text := range steering.Shown[e.steered:] {
		e.entries = append(e.entries, macp.HistoryEntry{Role: macp.RoleUser, Text: text, Data: plainMessage("user", text)})
	}
	e.steered = len(steering.Shown)
	return nil
}
