// Package runs gives a coordination session a durable log, seats and a deadline.
// The log is the truth: a session's state is its accepted messages, replayed.
package runs

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/runs/modes"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/shape"
)

// The types of event that only the host's own code needs by name.
const (
	eventMessageSent  = "message.sent"
	eventSendFailed   = "message.send_failed"
	eventSeen         = "participant.seen"
	eventStateChanged = "session.state.changed"
)

// The documents of a run.
const (
	docRequest = "request"
	docRules   = "rules"
	// docOutcome is the session as it ended, so that no later rules can read an old log differently.
	docOutcome = "outcome"
)

type object = map[string]any

// Find refuses an id that is no run's.
func Find(t *bus.Tx, runID string) (*store.Run, error) {
	run, err := t.Runs().Get(runID)
	if run == nil {
		return nil, cmp.Or(err, Errorf(RunNotFound, "there is no run %s", runID))
	}
	return run, nil
}

func document[T any](t *bus.Tx, runID, name string) (v T, err error) {
	text, err := t.Runs().Document(runID, name)
	if err == nil {
		err = json.Unmarshal(text, &v)
	}
	return v, err
}

// journal appends to a run's log. Nothing counts until it is saved.
type journal struct {
	t *bus.Tx
	*store.Run
	// now is in whole milliseconds, as a replay will see it.
	now time.Time
}

func open(t *bus.Tx, run *store.Run) journal {
	return journal{t, run, t.Now.Truncate(time.Millisecond)}
}

// event returns the next one, from the control plane.
func (j journal) event(eventType, kind, id string, data any) abi.RunEvent {
	j.LastSeq++
	return abi.RunEvent{
		ID: bus.NewID(), RunID: j.ID, Seq: j.LastSeq, Ts: store.FormatTime(j.now), Type: eventType, SchemaVersion: 3,
		Subject: abi.EventSubject{Kind: kind, ID: id}, Source: abi.EventSource{Kind: "control-plane", Name: "macp-host"}, Data: shape.Encode(data),
	}
}

func (j journal) add(eventType, kind, id string, data any) {
	j.t.Runs().AppendEvent(j.event(eventType, kind, id, data), "")
}

func (j journal) addOfRun(eventType string, data object) {
	data["traceId"] = j.TraceID
	e := j.event(eventType, "run", j.ID, data)
	e.Trace = &abi.EventTrace{TraceID: j.TraceID}
	j.t.Runs().AppendEvent(e, "")
}

func (j journal) addState(state string) {
	j.add(eventStateChanged, "session", j.SessionID, object{"sessionId": j.SessionID, "state": wireState(state)})
}

func wireState(state string) string { return "SESSION_STATE_" + state }

// end closes the log. Why is the error of a failed run, or the reason for a cancelled one.
func (j journal) end(status, why string, outcome abi.RunSession) {
	j.addState(outcome.State)
	data := object{"status": status, "endedAt": store.FormatTime(j.now), "runtimeSessionId": j.SessionID}
	if j.Status = status; status == abi.RunFailed {
		j.Error, data["error"] = why, why
	} else if why != "" {
		data["reason"] = why
	}
	j.addOfRun("run."+status, data)
	j.t.Runs().PutDocument(j.ID, docOutcome, shape.Encode(outcome))
}

// abort ends a run that has no Commitment.
func (j journal) abort(status, state, why string) error {
	outcome := abi.RunSession{State: state, ModeState: orEmpty(nil)}
	// A log that cannot be replayed must not keep its run open, or hold up the deadlines behind it.
	if s, err := takeSession(j.t, j.Run); err != nil {
		j.t.Warn("a run ends without its session's state", "run", j.ID, "error", err)
	} else {
		outcome.ModeState = s.ModeState()
	}
	j.end(status, why, outcome)
	return j.save()
}

// save stores the run, and wakes all who wait for it.
func (j journal) save() error {
	j.UpdatedAt = j.now
	j.t.Runs().Put(j.Run)
	agents, err := j.t.Seats().Wake(j.ID, j.now)
	for _, id := range append(agents, topic(j.ID)) {
		j.t.Announce(store.Event{Kind: store.Logged, AgentID: id})
	}
	return err
}

// Cancel ends a run. One that is cancelled already stays as it is. By is a participant, or empty for the operator.
func Cancel(t *bus.Tx, runID, by, reason string) (*store.Run, error) {
	run, err := Find(t, runID)
	if err != nil {
		return nil, err
	}
	switch r, err := document[Request](t, runID, docRequest); {
	case err != nil:
		return nil, err
	case by != "" && by != r.Session.Initiator:
		return nil, Errorf(modes.Forbidden, "only the initiator, %q, may cancel the run", r.Session.Initiator)
	case run.Status == abi.RunCancelled:
		return run, nil
	case run.Ended():
		return nil, Errorf(InvalidStateTransition, "the run has %s, and cannot be cancelled", run.Status)
	}
	return run, open(t, run).abort(abi.RunCancelled, modes.Cancelled, reason)
}
