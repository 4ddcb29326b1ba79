package runs

import (
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/shape"
)

// These event types are read only by the host. Package abi names the ones that plugins use.
const (
	eventMessageSent  = "message.sent"
	eventSendFailed   = "message.send_failed"
	eventSeen         = "participant.seen"
	eventStateChanged = "session.state.changed"
)

const eventSchemaVersion = 3

// runLog appends events to a run's log. Call save afterwards, to store the run and wake its readers.
type runLog struct {
	tx  *bus.Tx
	run *store.Run
	// now is in whole milliseconds, which is the precision that a replay sees.
	now time.Time
}

func openLog(t *bus.Tx, run *store.Run) runLog {
	return runLog{tx: t, run: run, now: t.Now.Truncate(time.Millisecond)}
}

// nextEvent takes the next sequence number and returns an event from the control plane. It does not append the event.
func (l runLog) nextEvent(eventType, subjectKind, subjectID string, data any) abi.RunEvent {
	l.run.LastSeq++
	return abi.RunEvent{
		ID:            bus.NewID(),
		RunID:         l.run.ID,
		Seq:           l.run.LastSeq,
		Ts:            store.FormatTime(l.now),
		Type:          eventType,
		SchemaVersion: eventSchemaVersion,
		Subject:       abi.EventSubject{Kind: subjectKind, ID: subjectID},
		Source:        abi.EventSource{Kind: "control-plane", Name: "macp-host"},
		Data:          shape.Encode(data),
	}
}

func (l runLog) add(eventType, subjectKind, subjectID string, data any) {
	l.tx.Runs().AppendEvent(l.nextEvent(eventType, subjectKind, subjectID, data), "")
}

// addRunEvent appends an event whose subject is the run itself. Such events carry the trace id.
func (l runLog) addRunEvent(eventType string, data object) {
	data["traceId"] = l.run.TraceID
	event := l.nextEvent(eventType, "run", l.run.ID, data)
	event.Trace = &abi.EventTrace{TraceID: l.run.TraceID}
	l.tx.Runs().AppendEvent(event, "")
}

func (l runLog) addStateChange(state string) {
	l.add(eventStateChanged, "session", l.run.SessionID, object{"sessionId": l.run.SessionID, "state": wireState(state)})
}

// wireState returns a session's state as events and acknowledgements spell it.
func wireState(state string) string { return "SESSION_STATE_" + state }

// end appends the final events and stores the outcome. The reason is a failed run's error, or why a run was cancelled.
func (l runLog) end(status, reason string, outcome abi.RunSession) {
	l.addStateChange(outcome.State)
	l.run.Status = status
	data := object{"status": status, "endedAt": store.FormatTime(l.now), "runtimeSessionId": l.run.SessionID}
	if status == abi.RunFailed {
		l.run.Error = reason
		data["error"] = reason
	} else if reason != "" {
		data["reason"] = reason
	}
	l.addRunEvent("run."+status, data)
	l.tx.Runs().PutDocument(l.run.ID, docOutcome, shape.Encode(outcome))
}

// abort ends and saves a run that has no Commitment.
func (l runLog) abort(status, state, reason string) error {
	outcome := abi.RunSession{State: state, ModeState: emptyObject()}
	// A log that cannot be replayed must not keep its run open, or hold up the deadlines of other runs.
	if machine, err := takeMachine(l.tx, l.run); err != nil {
		l.tx.Warn("a run ends without its session's state", "run", l.run.ID, "error", err)
	} else {
		outcome.ModeState = machine.ModeState()
	}
	l.end(status, reason, outcome)
	return l.save()
}

// save stores the run, and wakes its plugins and everyone who watches it.
func (l runLog) save() error {
	l.run.UpdatedAt = l.now
	l.tx.Runs().Put(l.run)
	agentIDs, err := l.tx.Seats().Wake(l.run.ID, l.now)
	if err != nil {
		return err
	}
	for _, id := range append(agentIDs, runTopic(l.run.ID)) {
		l.tx.Announce(store.Event{Kind: store.Logged, AgentID: id})
	}
	return nil
}
