package journal

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"strconv"
	"time"

	"github.com/google/uuid"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/ops"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/shape"
)

// These are keys in the metadata of a tool's failure.
const (
	// toolHasWritten says that the tool has changed something before it failed.
	toolHasWritten = "hasWritten"
	// toolStopped has the status with which the tool's own journal has stopped it.
	toolStopped = "stopped"
	// toolCause has the cause of that stop. No guest sees it, since the caller is stopped too.
	toolCause = "cause"
)

// DescribeToolFailure adds to a tool's failure what the journal of its caller needs to know.
func (j *Journal) DescribeToolFailure(failure *abi.Error) *abi.Error {
	if j.HasWritten() {
		failure.Message += "; it had made changes before that, which are not undone"
		failure = failure.With(toolHasWritten, "true")
	}
	if stop := j.header.Stop; stop.needsDecision() && j.record.ParentID != "" {
		failure = failure.With(toolStopped, stop.Status).With(toolCause, "tool "+j.record.Subject+": "+stop.Cause)
	}
	return failure
}

func (s *Stop) needsDecision() bool {
	return s != nil && (s.Status == store.TurnInDoubt || s.Status == store.TurnDiverged)
}

func (j *Journal) describeOperation(r ops.Request) call {
	op := r.Operation()
	made := call{Op: op.Name}
	switch {
	case r.IsRepeatable():
	case op.Grant == abi.GrantNone:
		made.Kind = privateWrite
	default:
		made.Kind = write
	}
	switch in := r.Input().(type) {
	case *abi.StateGetInput:
		made.StateKey = in.Key
	case *abi.ConversationGetInput:
		made.StateKey = in.Key
	case *abi.CallToolInput:
		made.Tool = in.Name
		if j.isRepeatable(&made) {
			made.Kind = read
		}
	}
	return made
}

// doOperation answers an operation that returns its result at once.
func (j *Journal) doOperation(ctx context.Context, r ops.Request) (any, error) {
	made := j.describeOperation(r)
	input := shape.Encode(r.Input())
	line := made.Op
	if made.Kind == read && made.Op != opTool {
		line += " " + string(j.record.Conversation) // a turn that has moved reads another conversation
	}
	s, previous, err := j.match(made, hashOf(line, input), summarize(made.Op, input))
	if err != nil {
		return nil, err
	}
	var value any
	if s.Void {
		if previous != nil && made.Op == opTool && previous.mayHaveEffect() && !previous.succeeded() {
			s.Occurrence = previous.Occurrence // the tool's turn then resumes, and does not start over
		}
		j.prepareStep(s, input)
		value, err = j.perform(ctx, s, r)
	} else {
		value, err = j.replayOperation(ctx, s, r)
	}
	if err != nil {
		return nil, err
	}
	j.correctAfter(s)
	if s.result.Error != nil {
		return nil, s.result.Error
	}
	return value, nil
}

// correctAfter moves the clock past an operation that has taken long.
func (j *Journal) correctAfter(s *step) {
	switch {
	case len(s.script) > 0:
		j.clock.apply(s.script[0].event)
		s.script = nil
	case j.host != nil && !j.isReplaying() && j.clock.isBehindAt(j.clock.now):
		j.addEvent(j.clock.stamp(event{Step: &s.position}, j.clock.now+1))
	}
}

// perform makes a call, and sets its step's result. The error is one that the guest must not see.
func (j *Journal) perform(ctx context.Context, s *step, r ops.Request) (value any, err error) {
	if j.mustHold(s) {
		return nil, j.stopDiverged(s)
	}
	j.begin(s)
	c := j.host.Caller
	switch {
	case s.Kind == read:
	case s.Op == opTool:
		// The tool's turn stores the result with its effects, under this key.
		c.ToolKey = j.toolKey(s)
		if err := j.commit(ctx); err != nil {
			return nil, err
		}
	default:
		c.Record = func(t *bus.Tx, value any) error {
			j.setResult(s, value, nil)
			return j.flush(t)
		}
	}
	if in, ok := r.Input().(*abi.IdempotencyKeyInput); ok {
		value = j.idempotencyKey(in.Name, s.Occurrence)
	} else {
		value, err = j.host.Ops.Do(ctx, c, r)
	}
	refusal, err := j.refusalOf(err)
	if err != nil {
		s.result = nil
		return nil, err
	}
	if refusal != nil || c.Record == nil {
		j.setResult(s, value, refusal)
	}
	return value, j.afterOperation(ctx, s)
}

func (j *Journal) toolKey(s *step) bus.ToolKey {
	return bus.ToolKey{TurnID: j.record.ID, Call: s.hash + "/" + strconv.Itoa(s.Occurrence)}
}

func (j *Journal) setResult(s *step, value any, refusal *abi.Error) {
	s.result = &result{Error: refusal, DurationMs: time.Now().UnixMilli() - s.StartedMs}
	s.response = nil
	if refusal == nil {
		s.response = shape.Encode(value)
	}
	j.bytes += int64(len(s.response))
	j.unsaved.bytes += stepOverhead + len(s.request) + len(s.response)
	j.unsaved.add(s, wholeStep)
}

func (j *Journal) afterOperation(ctx context.Context, s *step) error {
	if refusal := s.result.Error; s.Op == opTool && refusal != nil && refusal.Metadata[toolStopped] != "" {
		// A model that was shown this failure could call the tool again, as a new call.
		s.Void = true
		return j.stop(Stop{Status: refusal.Metadata[toolStopped], Cause: refusal.Metadata[toolCause], Step: s.position})
	}
	if j.unsaved.bytes > maxUnsavedBytes {
		return j.commit(ctx)
	}
	return nil
}

// replayOperation returns a recorded result, and tells the host what the guest now knows.
func (j *Journal) replayOperation(ctx context.Context, s *step, r ops.Request) (any, error) {
	if s.result.Error != nil {
		return nil, nil
	}
	value := r.NewResult()
	if err := json.Unmarshal(s.response, value); err != nil {
		return nil, fmt.Errorf("the recorded result of %s cannot be read: %w", s.Op, err)
	}
	if j.host != nil {
		bus.NoteReplayed(j.host.Caller, r.Input(), value)
		if s.Op == "steer" {
			_, _ = j.host.Ops.Do(ctx, j.host.Caller, r) // its message may be gone by now, and then steers no later call
		}
	}
	return reflect.ValueOf(value).Elem().Interface(), nil
}

func (j *Journal) idempotencyKey(name string, occurrence int) abi.IdempotencyKeyResult {
	if name != "" {
		occurrence = 0
	}
	key := uuid.NewSHA1(uuid.NameSpaceOID, fmt.Appendf(nil, "%s %d %s", j.record.ID, occurrence, name))
	return abi.IdempotencyKeyResult{Key: key.String()}
}
