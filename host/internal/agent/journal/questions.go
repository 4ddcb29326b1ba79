package journal

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/ops"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/shape"
	"github.com/macp-host/macp-host/internal/sleep"
)

// askRetryDelay is how long a question waits for a rate limit or a hook.
const askRetryDelay = 100 * time.Millisecond

func (p *pendingCall) isOpenQuestion() bool { return p.step.Op == opAsk && len(p.step.response) == 0 }

func (p *pendingCall) awaits(q store.Question) bool {
	return p.isOpenQuestion() && p.step.result.QuestionID == q.MessageID
}

// ask implements the operation ask.
func (j *Journal) ask(ctx context.Context, in *abi.AskInput) (abi.AskResult, error) {
	if j.record.Kind == store.ToolTurn || j.record.Kind == store.RunTurn {
		return abi.AskResult{}, abi.Errorf(abi.ErrWrongState, "the turn of a %s cannot ask, since others are waiting for it", j.record.Kind)
	}
	made, err := j.describeQuestion(ctx, in)
	if err != nil {
		return abi.AskResult{}, j.errorForGuest(err)
	}
	identity := *in
	identity.TimeoutMs = 0 // it is the same question, however long new code would wait
	s, _, err := j.match(made, hashOf(opAsk, shape.Encode(identity)), summarize("ask "+in.AgentID, []byte(in.Content)))
	if err != nil {
		return abi.AskResult{}, err
	}
	s.request = shape.Encode(in)
	if s.Void {
		j.prepareStep(s, s.request)
		if err := j.sendQuestion(ctx, s, in); err != nil {
			return abi.AskResult{}, err
		}
	}
	if s.result.Error != nil {
		return abi.AskResult{}, s.result.Error
	}
	j.noteAsked(in.AgentID)
	return abi.AskResult{RequestID: j.addPending(s).id, MessageID: s.result.QuestionID}, nil
}

// describeQuestion counts a question as a write, since whoever is asked may act on it. Only a person who approves does not.
func (j *Journal) describeQuestion(ctx context.Context, in *abi.AskInput) (made call, err error) {
	made = call{Op: opAsk, Kind: write}
	if in.ApprovalOf == "" || j.host == nil {
		return made, nil
	}
	err = j.host.Ops.Bus.Read(ctx, func(t *bus.Tx) error {
		asked, err := t.Sessions().Get(in.AgentID)
		if !asked.Hosted() {
			made.Kind = privateWrite
		}
		return err
	})
	return made, err
}

func (j *Journal) noteAsked(agentID string) {
	if j.host != nil && agentID == j.turn.SenderID {
		j.host.Caller.Call.Asked = &bus.AskedSender{TurnID: j.record.ID, SenderID: agentID, MessageID: j.record.MessageID}
	}
}

func (j *Journal) sendQuestion(ctx context.Context, s *step, in *abi.AskInput) error {
	if j.mustHold(s) {
		return j.stopDiverged(s)
	}
	j.begin(s)
	message := abi.SendDirectInput{DestinationAgentID: in.AgentID, Draft: abi.Draft{
		Content: in.Content, ContentType: in.ContentType, Type: in.Type, Priority: in.Priority, Conversation: in.Conversation,
		ReplyTo: in.ReplyTo, NotifyOnFailure: true, IfFull: "reject",
		TTLSeconds: in.TimeoutMs/1000 + store.DefaultTTLSeconds, // the timeout comes first, and withdraws the question
	}}
	if in.AgentID == j.turn.SenderID && in.ReplyTo == "" {
		message.ReplyTo = j.record.MessageID
	}
	c := j.host.Caller
	c.Asking = true
	c.Record = func(t *bus.Tx, sent any) error {
		s.result = &result{QuestionID: sent.(abi.SendResult).MessageID}
		t.OpenQuestion(c, j.record.ID, s.result.QuestionID, in)
		return j.flush(t)
	}
	for {
		_, err := ops.Typed[abi.SendResult](ctx, j.host.Ops, c, "send_direct", message)
		if err == nil {
			return nil
		}
		s.result = nil
		refusal, err := j.refusalOf(err)
		if err != nil {
			return err
		}
		if !errors.Is(refusal, abi.ErrRateLimited) && !errors.Is(refusal, abi.ErrUnavailable) {
			s.result = &result{Error: refusal, Refused: true}
			return nil
		}
		sleep.For(ctx, askRetryDelay)
		if ctx.Err() != nil {
			return ctx.Err()
		}
	}
}

// awaitAnswer implements the operation answer.
func (j *Journal) awaitAnswer(ctx context.Context, id string) (result abi.AnswerResult, err error) {
	p, err := j.findPending(id)
	if err == nil && p.step.Op != opAsk {
		err = abi.Errorf(abi.ErrInvalid, "request %s is not a question", id).With("field", "requestId")
	}
	for err == nil && !p.isReady {
		_, err = j.wait(ctx, &abi.WaitInput{TimeoutMs: maxWaitMs, RequestIDs: []string{id}})
	}
	if err != nil {
		return result, err
	}
	j.removePending(p)
	answer := p.step.answer()
	if answer.Reply == nil {
		return result, answer.Failure
	}
	return abi.AnswerResult{Answer: *answer.Reply}, nil
}

// collectAnswers copies the results of the open questions that have one into their steps.
func (j *Journal) collectAnswers(ctx context.Context) error {
	if j.host == nil || !slices.ContainsFunc(j.pending.calls, (*pendingCall).isOpenQuestion) {
		return nil
	}
	var questions []store.Question
	err := j.host.Ops.Bus.Write(ctx, func(t *bus.Tx) (err error) {
		questions, err = t.Answers(j.record.ID)
		return err
	})
	if err != nil {
		return j.errorForGuest(err)
	}
	for _, p := range j.pending.calls {
		i := slices.IndexFunc(questions, p.awaits)
		if i >= 0 && len(questions[i].Result) > 0 {
			s := p.step
			s.response = questions[i].Result
			s.result.DurationMs = time.Now().UnixMilli() - s.StartedMs
			j.bytes += int64(len(s.response))
			j.unsaved.add(s, wholeStep)
		}
	}
	return nil
}

func (j *Journal) wasSuspendedHere() bool {
	return j.earlierStop != nil && j.earlierStop.At == j.clock.now
}

// suspend ends the attempt of a turn that has to wait for an answer, and has it go on after
// timeoutMs even without one. If the turn has already waited for that long, suspend only moves the clock.
func (j *Journal) suspend(timeoutMs int64, isLong bool) error {
	if !isLong {
		// The guest has a short timer that repeats, and may have others. Doubling its waits lets those fire, with few replays.
		timeoutMs = min(j.clock.now.milliseconds(), maxWaitMs-1)
	}
	stop := Stop{Status: store.TurnWaiting, Cause: "it waits for an answer", At: j.clock.now}
	switch {
	case timeoutMs == maxWaitMs:
	case j.wasSuspendedHere() && !j.earlierStop.TimerAt.IsZero():
		stop.TimerAt = j.earlierStop.TimerAt
	default:
		stop.TimerAt = time.Now().Add(time.Duration(timeoutMs) * time.Millisecond)
	}
	if stop.TimerAt.IsZero() || time.Now().Before(stop.TimerAt) {
		return j.stop(stop)
	}
	j.pending.idle = 0
	j.addEvent(j.clock.stamp(event{}, j.clock.now.after(timeoutMs)))
	return nil
}

// WakeAt returns until when a suspended turn waits. It is the zero time if an answer has come since the turn looked.
func (j *Journal) WakeAt(t *bus.Tx) (wakeAt time.Time, err error) {
	questions, err := t.Journals().Questions(j.record.ID)
	wakeAt = j.header.Stop.TimerAt
	for _, q := range questions {
		switch {
		case !slices.ContainsFunc(j.pending.calls, func(p *pendingCall) bool { return p.awaits(q) }):
		case !q.Open:
			return time.Time{}, nil
		case wakeAt.IsZero() || q.Deadline.Before(wakeAt):
			wakeAt = q.Deadline
		}
	}
	return wakeAt, err
}
