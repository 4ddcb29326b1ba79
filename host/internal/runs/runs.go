package runs

import (
	"encoding/json"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/runs/modes"
	"github.com/macp-host/macp-host/host/internal/store"
)

// The names of the JSON documents that are stored with a run.
const (
	docRequest = "request"
	docRules   = "rules"
	// docOutcome holds the session's final state, so that a later version of the rules cannot reinterpret an old log.
	docOutcome = "outcome"
)

type object = map[string]any

// Find returns the run with that id, or a RunNotFound error.
func Find(t *bus.Tx, runID string) (*store.Run, error) {
	run, err := t.Runs().Get(runID)
	if err != nil {
		return nil, err
	}
	if run == nil {
		return nil, Errorf(RunNotFound, "there is no run %s", runID)
	}
	return run, nil
}

func readDocument[T any](t *bus.Tx, runID, name string) (T, error) {
	var document T
	text, err := t.Runs().Document(runID, name)
	if err != nil {
		return document, err
	}
	err = json.Unmarshal(text, &document)
	return document, err
}

// Cancel ends a run, and does nothing if the run is already cancelled.
// The argument by names the participant who asks, and is empty for the operator.
func Cancel(t *bus.Tx, runID, by, reason string) (*store.Run, error) {
	run, err := Find(t, runID)
	if err != nil {
		return nil, err
	}
	request, err := readDocument[Request](t, runID, docRequest)
	if err != nil {
		return nil, err
	}
	switch {
	case by != "" && by != request.Session.Initiator:
		return nil, Errorf(modes.Forbidden, "only the initiator, %q, may cancel the run", request.Session.Initiator)
	case run.Status == abi.RunCancelled:
		return run, nil
	case run.Ended():
		return nil, Errorf(InvalidStateTransition, "the run has %s, and cannot be cancelled", run.Status)
	}
	return run, openLog(t, run).abort(abi.RunCancelled, modes.Cancelled, reason)
}
