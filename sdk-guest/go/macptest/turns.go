package macptest

import (
	"cmp"
	"errors"

	"github.com/macp-host/macp-host/sdk-guest/go/macp"
)

// turn is what the Host knows of the handler that is running.
type turn struct {
	// id is the message's id, in the turn of a message.
	id     string
	canAsk bool
	// senderID has sent the message, and awaits a reply to replyTo: that message, or its latest answer.
	senderID, replyTo string
	// answers holds the results of the questions, by request id, until the plugin reads them.
	answers     map[string]questionResult
	unnamedKeys int
}

// questionResult is an answer, or the error in its place.
type questionResult struct {
	answer macp.Message
	err    error
}

// keyName identifies an idempotency key: by its name, or else by its number in the turn.
type keyName struct {
	turnID, name string
	number       int
}

// readdress makes a reply to the turn's message a reply to the sender's latest answer, as the host does.
func (t *turn) readdress(sent Sent) Sent {
	if sent.AgentID == t.senderID && sent.ReplyTo == t.id {
		sent.ReplyTo = t.replyTo
	}
	return sent
}

func (h *Host) ask(in macp.AskInput) (result macp.AskResult, err error) {
	if !h.turn.canAsk {
		return result, &macp.Error{ReasonCode: macp.ErrWrongState, Message: "only the turn of a message or a timer can ask"}
	}
	if h.options.Answer == nil {
		h.t.Fatalf("the plugin asked %s a question; give it an answer with macptest.Options.Answer", in.AgentID)
	}
	id := macp.NewID()
	content, err := h.options.Answer(in)
	if err != nil {
		return h.sendQuestion(in, id, questionResult{err: noAnswer(in.AgentID, id, err)}), nil
	}
	answer := macp.Message{
		DeliveryID: macp.NewID(), MessageID: macp.NewID(), From: macp.Sender{AgentID: in.AgentID},
		DestinationAgentID: h.options.AgentID, ReplyTo: id, Content: content,
	}
	return h.sendQuestion(in, id, questionResult{answer: answer}), nil
}

// sendQuestion records a question as sent, and keeps its result for the operation answer.
func (h *Host) sendQuestion(in macp.AskInput, messageID string, result questionResult) macp.AskResult {
	question := Sent{AgentID: in.AgentID, Draft: macp.Draft{
		MessageID: messageID, Content: in.Content, ContentType: in.ContentType, Type: cmp.Or(in.Type, "question"),
		Priority: in.Priority, Conversation: in.Conversation, ReplyTo: in.ReplyTo,
	}}
	if in.AgentID == h.turn.senderID {
		question.ReplyTo = cmp.Or(in.ReplyTo, h.turn.replyTo)
		h.turn.replyTo = cmp.Or(result.answer.MessageID, h.turn.replyTo)
	}
	h.sent = append(h.sent, question)
	if h.turn.answers == nil {
		h.turn.answers = map[string]questionResult{}
	}
	h.turn.answers[messageID] = result
	return macp.AskResult{RequestID: messageID, MessageID: messageID}
}

func noAnswer(agentID, messageID string, cause error) *macp.Error {
	reason, text := "failed", cause.Error()
	if errors.Is(cause, macp.ErrNoAnswer) {
		reason, text = "timeout", "the time ran out"
	}
	return &macp.Error{
		ReasonCode: macp.ErrNoAnswer,
		Message:    agentID + " gave no answer: " + text,
		Metadata:   map[string]string{"reason": reason, "agentId": agentID, "messageId": messageID},
	}
}

func (h *Host) takeAnswer(requestID string) (macp.AnswerResult, error) {
	result, open := h.turn.answers[requestID]
	if !open {
		return macp.AnswerResult{}, macp.ErrNotFound
	}
	delete(h.turn.answers, requestID)
	return macp.AnswerResult{Answer: result.answer}, result.err
}

func (h *Host) idempotencyKey(name string) macp.IdempotencyKeyResult {
	key := keyName{turnID: h.turn.id, name: name}
	if name == "" {
		h.turn.unnamedKeys++
		key.number = h.turn.unnamedKeys
	}
	if h.keys[key] == "" {
		h.keys[key] = macp.NewID()
	}
	return macp.IdempotencyKeyResult{Key: h.keys[key]}
}
