package journal

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/egress"
	"github.com/macp-host/macp-host/host/internal/egress/model"
	"github.com/macp-host/macp-host/host/internal/ops"
	"github.com/macp-host/macp-host/host/internal/store"
)

// Turn is what a journal needs to know of its turn.
type Turn struct {
	// Journal describes the turn. Set its AgentID, Key, Kind, Subject, MessageID, ParentID and Conversation.
	store.Journal
	// Input is the input of the guest's export.
	Input json.RawMessage
	// SenderID is the sender of the turn's message, if it has one.
	SenderID string
	// Digest is that of the plugin's module.
	Digest string
	Limits *abi.Limits
	// Repeatable has globs of the calls that count as reads, as "METHOD URL" or "call_tool NAME".
	Repeatable []string
	// Reread has the keys of state over which the turn has lost a conflict.
	Reread []string
	// Check returns an error if this host may no longer write for the turn.
	Check func(*bus.Tx) error
}

// Host is what performs the calls that a journal cannot answer.
type Host struct {
	Ops      ops.Dispatcher
	Requests *egress.Requests
	Caller   bus.Caller
	// Models is nil unless the host manages the plugin's model calls.
	Models *model.Session
}

// header is the Detail of a store.Journal.
type header struct {
	Seed   []byte `json:"seed"`
	Start  event  `json:"start"`
	Digest string `json:"digest"`
	// Ending says how the last attempt has ended, until the next attempt stores anything.
	Ending Ending `json:"ending,omitzero"`
	// Tail has the events after the last step, and EndedAt is the guest's clock at the end.
	Tail    []event `json:"tail,omitzero"`
	EndedAt instant `json:"endedAt,omitzero"`
	// Unused has the positions of the steps of earlier attempts whose calls the last attempt has not made.
	Unused []int `json:"unused,omitzero"`
	// Stop is set if the journal has stopped the last attempt.
	Stop *Stop `json:"stop,omitzero"`
}

// Journal is one attempt's view of a turn's journal. Only the goroutine of the guest's call uses it.
type Journal struct {
	turn   Turn
	record store.Journal
	header header
	steps  []*step
	// bytes is the size of what the steps store.
	bytes int64
	// earlierStop is how the journal has stopped the previous attempt, if it has.
	earlierStop *Stop

	// ctx is the attempt's context, which outlives the guest's call. host is nil in a journal made by Replay.
	ctx  context.Context
	host *Host
	// stopped is why the attempt is over, and is returned by all later calls.
	stopped     error
	hasMadeCall bool

	clock   clock
	script  script
	matcher matcher
	pending pendingCalls
	bodies  recentBodies
	unsaved unsaved
}

// Open loads a turn's journal for a new attempt, or begins one. It stores nothing.
func Open(ctx context.Context, b *bus.Bus, turn Turn) (*Journal, error) {
	j := &Journal{turn: turn, ctx: ctx}
	err := b.Read(ctx, func(t *bus.Tx) error {
		found, err := t.Journals().Open(turn.Key)
		if found == nil {
			return err
		}
		return j.load(t, found, false)
	})
	if err != nil {
		return nil, err
	}
	if j.record.ID == "" {
		j.record = turn.Journal
		j.record.ID = bus.NewID()
		j.record.StartedAt = time.Now()
		j.header = header{Seed: make([]byte, 32), Start: newStart()}
		_, _ = rand.Read(j.header.Seed)
		j.unsaved.isNew = true
	}
	j.record.Conversation = turn.Conversation
	j.rewind()
	if stop := j.header.Stop; stop != nil && stop.Status == store.TurnWaiting {
		// After any other ending, the events that no step depends on happen anew, and so have the right time.
		j.unsaved.events = slices.DeleteFunc(j.header.Tail, j.isStale)
		j.earlierStop = stop
		j.script.suspendedAt = stop.At
	}
	j.header = header{Seed: j.header.Seed, Start: j.header.Start, Digest: turn.Digest}
	j.prepare(j.unsaved.events)
	return j, nil
}

func (j *Journal) load(t *bus.Tx, record *store.Journal, withRequests bool) error {
	rows, err := t.Journals().Steps(record.ID, withRequests)
	if err != nil {
		return err
	}
	return j.decode(record, rows)
}

func (j *Journal) decode(record *store.Journal, rows []store.Step) error {
	j.record = *record
	j.steps = nil
	if err := json.Unmarshal(record.Detail, &j.header); err != nil {
		return err
	}
	for i := range rows {
		s, err := decodeStep(&rows[i])
		if err != nil {
			return err
		}
		j.steps = append(j.steps, s)
	}
	j.findWhenSeen()
	return nil
}

// prepare indexes the steps for a replay, whose script ends with the events of tail.
func (j *Journal) prepare(tail []event) {
	j.clock.start(j.header.Seed, j.header.Start)
	j.script.load(j.steps, tail)
	j.matcher.load(j.steps)
	for _, s := range j.steps {
		j.bytes += int64(stepOverhead + s.RequestBytes + len(s.response) + len(s.Events)*eventOverhead)
	}
}

// ID is the turn's id, which is the same in every attempt.
func (j *Journal) ID() string { return j.record.ID }

// IsStored reports whether the store has the journal. Before the guest's call, that means that the turn resumes.
func (j *Journal) IsStored() bool { return !j.unsaved.isNew }

// IsDone reports whether an earlier attempt has succeeded. That happens to a tool's turn when its caller is run again.
func (j *Journal) IsDone() bool { return j.record.Status == store.TurnDone }

// Connect must come before the guest's call.
func (j *Journal) Connect(host Host) {
	j.host = &host
	if slices.ContainsFunc(j.steps, func(s *step) bool { return s.Op == opAsk }) {
		j.noteAsked(j.turn.SenderID) // the sender awaits a reply to its answer, even if changed code does not ask again
	}
	j.clock.resync()
}

// Do answers one of the guest's operations. It is a runtime.Operations.
func (j *Journal) Do(ctx context.Context, op string, input []byte) (any, error) {
	if j.stopped != nil {
		return nil, j.stopped
	}
	request, err := ops.Parse(op, input)
	if err != nil {
		if j.host != nil {
			j.host.Ops.Note(j.host.Caller, request, nil, err)
		}
		return nil, err
	}
	switch in := request.Input().(type) {
	case *abi.HTTPStartInput:
		return j.startRequest(ctx, in)
	case *abi.HTTPRequestInput:
		return j.useRequest(ctx, request, in.RequestID)
	case *abi.WaitInput:
		return j.wait(ctx, in)
	case *abi.AskInput:
		return j.ask(ctx, in)
	case *abi.AnswerInput:
		return j.awaitAnswer(ctx, in.RequestID)
	}
	return j.doOperation(ctx, request)
}

// Stop is the error with which a journal ends an attempt.
type Stop struct {
	// Status is store.TurnWaiting, or the reason of a dead letter.
	Status string `json:"status"`
	Cause  string `json:"cause,omitzero"`
	// Step is the position of the write that is in doubt, or at which the turn has diverged.
	Step int `json:"step,omitzero"`
	// Skipped is the position of the recorded write that a diverged turn has not made.
	Skipped int `json:"skipped,omitzero"`
	// TimerAt is set if a waiting turn has a timer, and is when that fires. At is the guest's clock as the wait began.
	TimerAt time.Time `json:"timerAt,omitzero"`
	At      instant   `json:"at,omitzero"`
}

// Error leaves out a cause that quotes a request, which is for the operator alone.
func (s *Stop) Error() string {
	if s.needsDecision() {
		return bus.PublicCause(s.Status)
	}
	return s.Cause
}

// ErrStore ends an attempt whose journal cannot be written. The guest does not see it, and so cannot go on without the call.
var ErrStore = errors.New("the journal cannot be stored")

// Stopped returns a *Stop or ErrStore if the journal has ended the attempt, and otherwise nil.
func (j *Journal) Stopped() error { return j.stopped }

func (j *Journal) stop(stop Stop) error {
	j.header.Stop = &stop
	j.stopped = &stop
	return j.stopped
}

func (j *Journal) fail(format string, args ...any) error {
	return j.stop(Stop{Status: store.TurnFailed, Cause: fmt.Sprintf(format, args...)})
}

// refusalOf returns the part of a call's error that the guest may see, or else the error that ends the guest's call.
func (j *Journal) refusalOf(err error) (*abi.Error, error) {
	if bus.StoreFailed(err) {
		j.stopped = fmt.Errorf("%w: %s", ErrStore, err.Error()) // not wrapped, or the guest would be shown it
		return nil, j.stopped
	}
	if refusal, ok := errors.AsType[*abi.Error](err); ok {
		return refusal, nil
	}
	return nil, err
}

// stepOverhead and eventOverhead estimate what is stored beside requests and responses.
const (
	stepOverhead  = 256
	eventOverhead = 64
)

// checkLimits stops a turn that is past a limit, or would be with so many more steps.
func (j *Journal) checkLimits(moreSteps int) error {
	switch limits := j.turn.Limits; {
	case j.host == nil:
	case len(j.steps)+moreSteps > limits.JournalSteps:
		return j.fail("it made over %d calls (limits.journalSteps)", limits.JournalSteps)
	case j.bytes > int64(limits.JournalMB)<<20:
		return j.fail("its journal grew past %d MB (limits.journalMB)", limits.JournalMB)
	}
	return nil
}
