// Package ask sends a question and waits for its answer, in process or over HTTP.
package ask

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/internal/plain"
)

// Client has the operations that a question needs.
type Client interface {
	SendDirect(context.Context, abi.SendDirectInput) (abi.SendResult, error)
	Poll(context.Context, abi.PollInput) (abi.PollResult, error)
	Ack(context.Context, abi.AckInput) (abi.AckResult, error)
}

// Ask sends a question to an agent and waits for the reply.
func Ask(ctx context.Context, client Client, agentID string, question abi.Draft) (abi.Delivery, error) {
	messageID, err := Send(ctx, client, agentID, question)
	if err != nil {
		return abi.Delivery{}, err
	}
	return Await(ctx, client, agentID, messageID)
}

// Send sends a question. If the agent's queue is full, Send fails rather than evict another message.
func Send(ctx context.Context, client Client, agentID string, question abi.Draft) (messageID string, err error) {
	question.NotifyOnFailure = true
	question.IfFull = "reject"
	sent, err := client.SendDirect(ctx, abi.SendDirectInput{DestinationAgentID: agentID, Draft: question})
	return sent.MessageID, err
}

// Await waits for the first reply to a message, and acknowledges that reply.
// If the question is cancelled or becomes a dead letter, Await returns an error with the reason.
func Await(ctx context.Context, client Client, agentID, messageID string) (abi.Delivery, error) {
	reply, err := pollForReply(ctx, client, messageID)
	if err != nil {
		return abi.Delivery{}, err
	}
	// The reply has arrived, so a deadline that passes now must not lose it.
	if _, err := client.Ack(context.WithoutCancel(ctx), abi.AckInput{DeliveryID: reply.DeliveryID}); err != nil {
		return reply, err
	}
	if reply.From.AgentID != abi.HostAgentID {
		return reply, nil
	}
	if reply.Type == abi.TypeCancelled {
		return reply, fmt.Errorf("%s did not answer: the question was cancelled", agentID)
	}
	var failure abi.Failure
	if reply.Type == abi.TypeFailed && json.Unmarshal([]byte(reply.Content), &failure) == nil {
		if failure.Reason == abi.ReasonNotAwaited {
			return reply, errors.New(plain.Line(failure.Error))
		}
		return reply, fmt.Errorf("%s did not answer: %s (dead letter %s)", agentID, plain.Line(failure.Error), failure.DeliveryID)
	}
	return reply, nil
}

// DiscardNotices acknowledges the host's replies to a question that nobody waits for any more. An agent's answer stays pending.
func DiscardNotices(ctx context.Context, client Client, messageID string) error {
	polled, err := client.Poll(ctx, abi.PollInput{ReplyTo: messageID, ApplyBudgetPruning: new(false)})
	if err != nil {
		return err
	}
	for _, reply := range polled.Deliveries {
		if reply.From.AgentID != abi.HostAgentID {
			continue
		}
		if _, err := client.Ack(ctx, abi.AckInput{DeliveryID: reply.DeliveryID}); err != nil {
			return err
		}
	}
	return nil
}

func pollForReply(ctx context.Context, client Client, messageID string) (abi.Delivery, error) {
	for {
		polled, err := client.Poll(ctx, abi.PollInput{
			ReplyTo:            messageID,
			MaxMessages:        1,
			ApplyBudgetPruning: new(false),
			WaitMs:             60_000,
		})
		if err != nil {
			return abi.Delivery{}, err
		}
		if len(polled.Deliveries) > 0 {
			return polled.Deliveries[0], nil
		}
	}
}
