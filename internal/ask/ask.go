// Package ask sends a question and waits for its answer, through any door.
package ask

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/internal/plain"
)

// Client is the operations that asking takes.
type Client interface {
	SendDirect(context.Context, abi.SendDirectInput) (abi.SendResult, error)
	Poll(context.Context, abi.PollInput) (abi.PollResult, error)
	Ack(context.Context, abi.AckInput) (abi.AckResult, error)
}

// Ask is Send and Await.
func Ask(ctx context.Context, door Client, agentID string, question abi.Draft) (abi.Delivery, error) {
	messageID, err := Send(ctx, door, agentID, question)
	if err != nil {
		return abi.Delivery{}, err
	}
	return Await(ctx, door, agentID, messageID)
}

// Send sends a question. It never evicts anyone's mail.
func Send(ctx context.Context, door Client, agentID string, question abi.Draft) (messageID string, err error) {
	question.NotifyOnFailure, question.IfFull = true, "reject"
	sent, err := door.SendDirect(ctx, abi.SendDirectInput{DestinationAgentID: agentID, Draft: question})
	return sent.MessageID, err
}

// Await returns the first reply, acknowledged. If the question becomes a dead
// letter, the error has the reason.
func Await(ctx context.Context, door Client, agentID, messageID string) (_ abi.Delivery, err error) {
	var mail abi.PollResult
	for err == nil && len(mail.Deliveries) == 0 {
		mail, err = door.Poll(ctx, abi.PollInput{ReplyTo: messageID, MaxMessages: 1, ApplyBudgetPruning: new(false), WaitMs: 60_000})
	}
	if err != nil {
		return abi.Delivery{}, err
	}
	reply := mail.Deliveries[0]
	// The answer is in hand, so a deadline that passes now must not lose it.
	if _, err := door.Ack(context.WithoutCancel(ctx), abi.AckInput{DeliveryID: reply.DeliveryID}); err != nil {
		return reply, err
	}
	var failure abi.Failure
	if reply.From.AgentID == abi.HostAgentID && reply.Type == abi.TypeFailed && json.Unmarshal([]byte(reply.Content), &failure) == nil {
		return reply, fmt.Errorf("%s did not answer: %s (dead letter %s)", agentID, plain.Line(failure.Error), failure.DeliveryID)
	}
	return reply, nil
}
