package bus

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/clip"
	"github.com/macp-host/macp-host/internal/shape"
)

// A question is a message that a turn has sent with ask. Its answer does not
// go to the asker's queue: it is stored with the question, and wakes the turn.

// Answer is the Result of a question. It has one of its fields.
type Answer struct {
	Reply   *abi.Delivery `json:"reply,omitzero"`
	Failure *abi.Error    `json:"failure,omitzero"`
}

// maxQuotedBytes bounds how much of a question, or of a waiting message, a later turn is told.
const maxQuotedBytes = 2000

// OpenQuestion makes a message that a turn has just sent a question.
func (t *Tx) OpenQuestion(c Caller, turnID, messageID string, in *abi.AskInput) {
	t.Journals().PutQuestion(store.Question{
		MessageID: messageID,
		TurnID:    turnID,
		AskerID:   c.AgentID,
		AskedID:   in.AgentID,
		Content:   clip.WithSize(in.Content, maxQuotedBytes),
		AskedAt:   t.Now,
		Deadline:  t.Now.Add(time.Duration(in.TimeoutMs) * time.Millisecond),
		Open:      true,
	})
}

// questionAnsweredBy returns the question to which a direct message is a reply from the agent that was asked, or nil.
func (t *Tx) questionAnsweredBy(c Caller, message *store.Delivery, to *store.Session) (*store.Question, error) {
	answered, known := c.Call.original(message.ReplyTo)
	if message.ReplyTo == "" || !to.Hosted() || known && !answered.mayBeQuestion {
		return nil, nil
	}
	q, err := t.Journals().Question(message.ReplyTo)
	if q == nil || q.AskerID != to.AgentID || q.AskedID != message.From.AgentID {
		return nil, err
	}
	return q, nil
}

// deliverAnswer stores a reply as handled, and hands it to its question. It needs no room in the queue.
func (t *Tx) deliverAnswer(message store.Delivery, q *store.Question) (abi.SendResult, error) {
	deliveryID := t.enqueue(message, q.AskerID)
	result := abi.SendResult{MessageID: message.MessageID, DeliveryIDs: []string{deliveryID}, RecipientAgentIDs: []string{q.AskerID}}
	d, err := t.Deliveries().Get(deliveryID)
	if err != nil {
		return result, err
	}
	t.Acknowledge(d.Ref)
	if q.Open && t.Now.Before(q.Deadline) {
		reply, _ := Decode(d)
		q.AnswerID = d.MessageID
		q.Deadline = t.Now
		return result, t.closeQuestion(q, Answer{Reply: &reply})
	}
	cause := "the question is no longer open, so this answer changes nothing"
	if q.AnswerID != "" {
		cause = "the question was answered already, so this answer changes nothing"
	}
	failure := abi.Failure{AgentID: q.AskerID, DeliveryID: deliveryID, Reason: abi.ReasonNotAwaited, Error: cause}
	return result, t.tellSender(d, abi.TypeFailed, failure)
}

// failQuestion takes the place of a notice about a message that is a question. notice is an abi.Failure or an abi.Cancellation.
func (t *Tx) failQuestion(d *store.Delivery, notice any) (wasQuestion bool, err error) {
	if !d.NotifyOnFailure {
		return false, nil
	}
	q, err := t.Journals().Question(d.MessageID)
	if q == nil || !q.Open {
		return q != nil, err
	}
	failure := noAnswer(q, reasonCancelled, "the question was cancelled")
	if failed, ok := notice.(abi.Failure); ok {
		failure = noAnswer(q, failed.Reason, failed.Error)
	}
	return true, t.closeQuestion(q, failure)
}

// reopenQuestion lets a question that is being delivered again be answered, if its turn is a dead letter that may be retried too.
func (t *Tx) reopenQuestion(messageID string) error {
	q, err := t.Journals().Question(messageID)
	if q == nil || q.Open || q.AnswerID != "" {
		return err
	}
	j, err := t.Journals().Get(q.TurnID)
	if j != nil && j.Key != "" && j.Status == store.TurnFailed {
		q.Deadline = t.Now.Add(q.Deadline.Sub(q.AskedAt))
		q.AskedAt = t.Now
		q.Open = true
		q.Result = nil
		t.Journals().PutQuestion(*q)
	}
	return err
}

func noAnswer(q *store.Question, reason, cause string) Answer {
	failure := abi.Errorf(abi.ErrNoAnswer, "%s gave no answer: %s", q.AskedID, cause)
	return Answer{Failure: failure.With("reason", reason).With("agentId", q.AskedID).With("messageId", q.MessageID)}
}

// closeQuestion stores a question's result, and wakes its turn.
func (t *Tx) closeQuestion(q *store.Question, answer Answer) error {
	q.Open = false
	q.Result = shape.Encode(answer)
	t.Journals().PutQuestion(*q)
	j, err := t.Journals().Get(q.TurnID)
	if j == nil || j.Status != store.TurnWaiting {
		return err
	}
	return t.wake(j)
}

// Answers returns a turn's questions, after it has closed those whose time has run out.
func (t *Tx) Answers(turnID string) ([]store.Question, error) {
	questions, err := t.Journals().Questions(turnID)
	for i := 0; i < len(questions) && err == nil; i++ {
		q := &questions[i]
		if !q.Open || t.Now.Before(q.Deadline) {
			continue
		}
		err = t.closeQuestion(q, noAnswer(q, "timeout", fmt.Sprintf("the time ran out after %v", q.Deadline.Sub(q.AskedAt))))
		if err == nil {
			err = t.cancelQuestion(q)
		}
	}
	return questions, err
}

// withdrawQuestions cancels the questions for which nobody waits any more, and forgets the answers to the others.
func (t *Tx) withdrawQuestions(turnID string) error {
	questions, err := t.Journals().Questions(turnID)
	for i := 0; i < len(questions) && err == nil; i++ {
		q := &questions[i]
		wasOpen := q.Open
		q.Open = false
		q.Result = nil
		t.Journals().PutQuestion(*q)
		if wasOpen {
			err = t.cancelQuestion(q)
		}
	}
	return err
}

func (t *Tx) cancelQuestion(q *store.Question) error {
	copies, err := t.Deliveries().OfMessage(q.MessageID)
	for i := 0; i < len(copies) && err == nil; i++ {
		_, err = t.cancelDelivery(copies[i].DeliveryID, false)
	}
	return err
}

// A sender that has answered a turn's question now awaits a reply to that answer, and no longer to its first message.

// AskedSender identifies a turn that has asked the sender of its message a question.
type AskedSender struct{ TurnID, SenderID, MessageID string }

// withAwaitedReplyTo returns a send's draft. If that replies to the turn's message, it replies to the sender's last answer instead.
func (t *Tx) withAwaitedReplyTo(c Caller, in *abi.SendDirectInput) (_ *abi.Draft, err error) {
	if c.Call == nil || c.Call.Asked == nil || c.Call.Asked.MessageID != in.ReplyTo || c.Call.Asked.SenderID != in.DestinationAgentID {
		return &in.Draft, nil
	}
	draft := in.Draft
	draft.ReplyTo, err = t.lastAnswer(*c.Call.Asked)
	return &draft, err
}

// awaitedReplyTo returns the message to which a notice about a delivery replies.
func (t *Tx) awaitedReplyTo(d *store.Delivery) (messageID string, err error) {
	j, err := t.Journals().Open(store.DeliveryKey(d.DeliveryID))
	if j == nil {
		return d.MessageID, err
	}
	return t.lastAnswer(AskedSender{j.ID, d.From.AgentID, d.MessageID})
}

func (t *Tx) lastAnswer(asked AskedSender) (messageID string, err error) {
	questions, err := t.Journals().Questions(asked.TurnID)
	messageID = asked.MessageID
	var answeredAt time.Time
	for _, q := range questions {
		if q.AskedID == asked.SenderID && q.AnswerID != "" && !q.Deadline.Before(answeredAt) {
			messageID = q.AnswerID
			answeredAt = q.Deadline
		}
	}
	return messageID, err
}

// continuedBy returns the delivery that a cancellation of a copy stops. For a sender's answer, that is the sender's first message.
func (t *Tx) continuedBy(answer *store.Copy) (deliveryID string, err error) {
	if answer.Pending() {
		return answer.DeliveryID, nil
	}
	d, err := t.Deliveries().Get(answer.DeliveryID)
	if d == nil || d.ReplyTo == "" {
		return answer.DeliveryID, err
	}
	q, err := t.Journals().Question(d.ReplyTo)
	if q == nil || q.AnswerID != d.MessageID {
		return answer.DeliveryID, err
	}
	j, err := t.Journals().Get(q.TurnID)
	if j == nil {
		return answer.DeliveryID, err
	}
	first, err := t.Deliveries().Queued(j.AgentID, j.Subject)
	if first == nil || first.SenderID != answer.SenderID {
		return answer.DeliveryID, err
	}
	return first.DeliveryID, nil
}

func (t *Tx) waitingIn(agentID string, conversation store.Conversation, limit int) ([]store.Journal, error) {
	query := store.JournalQuery{AgentID: agentID, Conversation: conversation, Status: store.TurnWaiting, OnlyOpen: true, Limit: limit}
	return t.Journals().List(query)
}

// addWaiting tells a reader of a history about the conversation's latest waiting turns, whose own entries are not in it yet.
func (t *Tx) addWaiting(history *abi.HistoryReadResult, agentID string, conversation store.Conversation) error {
	const maxTurns = 10
	waiting, err := t.waitingIn(agentID, conversation, maxTurns)
	for _, j := range slices.Backward(waiting) {
		var note strings.Builder
		if d, _ := t.Deliveries().Get(j.Subject); d != nil { // errors are sticky
			text := clip.WithSize(strings.ToValidUTF8(d.Content, "\uFFFD"), maxQuotedBytes)
			history.Entries = append(history.Entries, abi.HistoryEntry{Role: abi.RoleUser, Text: text})
			note.WriteString("The work on the previous message")
		} else {
			note.WriteString("Earlier work in this conversation")
		}
		note.WriteString(" is not finished. It goes on by itself, so do not start it again.")
		questions, _ := t.Journals().Questions(j.ID)
		for _, q := range slices.DeleteFunc(questions, func(q store.Question) bool { return !q.Open }) {
			fmt.Fprintf(&note, " It is waiting for %s to answer %s.", q.AskedID, shape.Encode(q.Content))
			open := abi.OpenQuestion{MessageID: q.MessageID, AgentID: q.AskedID, Content: q.Content, AskedAt: store.FormatTime(q.AskedAt)}
			history.Waiting = append(history.Waiting, open)
		}
		var changes []store.Step
		changes, err = t.Journals().Changes(j.ID)
		if len(changes) > 0 {
			note.WriteString(" So far it has made these requests:" + ListChanges(changes))
		}
		history.Entries = append(history.Entries, HostNote(note.String()))
	}
	return err
}
