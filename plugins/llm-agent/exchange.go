package main

import (
	"errors"
	"fmt"
	"slices"

	"github.com/macp-host/macp-host/sdk-guest/go/macp"
)

// maxSteering bounds the urgent messages that can join one exchange, and so the number of model calls that
// interrupts can cancel. Further messages stay queued and get exchanges of their own.
const maxSteering = 32

// exchange is the work on one delivery, from its prompt to the model's answer.
type exchange struct {
	context *macp.Context
	tools   toolbox
	// earlier is the conversation's history.
	earlier []message
	// messages is what this exchange adds to the history.
	messages []message
	// steering counts the urgent messages that have joined this exchange.
	steering int
}

// run calls the model, and the tools that it asks for, until the model has an answer.
func (e *exchange) run() (answer string, err error) {
	for step := 1; step <= config.MaxSteps; step++ {
		last := step == config.MaxSteps
		reply, err := e.ask(last)
		if err != nil {
			return "", err
		}
		e.messages = append(e.messages, reply)
		if len(reply.ToolCalls) == 0 {
			return reply.Content, nil
		}
		if last {
			break
		}
		for _, call := range reply.ToolCalls {
			e.messages = append(e.messages, message{Role: "tool", ToolCallID: call.ID, Content: e.tools.run(call)})
		}
	}
	return "", macp.Permanent(fmt.Errorf("the model had no answer after %d steps; raise config.maxSteps", config.MaxSteps))
}

// ask gets the model's next message. It retries during a short outage, because a new attempt at the whole delivery
// would run the tools again.
func (e *exchange) ask(mustAnswer bool) (message, error) {
	for failures := 0; ; {
		if err := e.takeSteering(); err != nil {
			return message{}, err
		}
		prompt := slices.Concat([]message{systemMessage()}, e.earlier, e.messages)
		interruptible := e.steering < maxSteering
		reply, err := complete(prompt, e.tools, mustAnswer, interruptible)
		if outage, ok := errors.AsType[*outageError](err); ok {
			failures++
			if err := outage.waitToRetry(failures); err != nil {
				return message{}, err
			}
		} else if !errors.Is(err, errInterrupted) {
			return reply, err
		}
	}
}

// takeSteering adds urgent mail to the prompt. It acknowledges the mail with an effect, so the mail stays queued if
// the exchange fails.
func (e *exchange) takeSteering() error {
	if e.steering >= maxSteering {
		return nil
	}
	mail, err := macp.Poll(macp.PollInput{
		MinPriority: macp.Steering,
		MaxMessages: maxSteering - e.steering,
		// Under the byte budget, a large interrupt would cancel every model call and never be read.
		ApplyBudgetPruning: new(false),
	})
	if err != nil {
		return err
	}
	for _, m := range mail.Deliveries {
		e.steering++
		e.messages = append(e.messages, userMessage(m))
		e.context.Do(macp.AckInput{DeliveryID: m.DeliveryID})
	}
	return nil
}
