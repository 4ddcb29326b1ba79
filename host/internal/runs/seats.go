package runs

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/runs/modes"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/shape"
)

// Binding says who takes a seat. It is stored in full, so that a restart needs no pack and no manifest.
type Binding struct {
	ScenarioRef string             `json:"scenarioRef,omitzero"`
	AgentRef    string             `json:"agentRef,omitzero"`
	DisplayName string             `json:"displayName,omitzero"`
	Agent       abi.BootstrapAgent `json:"agent,omitzero"`

	// AgentID is set if a plugin takes the seat. Plugin is also set if a manifest names that plugin by its path.
	AgentID string     `json:"agentId,omitzero"`
	Plugin  *PluginRef `json:"plugin,omitzero"`
	// Process is set if a process that the host starts takes the seat.
	Process *Process `json:"process,omitzero"`
}

// PluginRef holds the path of a plugin's file or folder, and the digest that the plugin was approved with.
type PluginRef struct {
	Path   string `json:"path"`
	Digest string `json:"digest"`
}

// Process says how to start a worker.
type Process struct {
	Command []string          `json:"command"`
	Dir     string            `json:"dir"`
	Env     map[string]string `json:"env,omitzero"`
	// Entrypoint is the manifest's entrypoint.value, unchanged.
	Entrypoint string `json:"entrypoint"`
	Python     bool   `json:"python,omitzero"`
}

// BindingOf decodes a seat's binding.
func BindingOf(seat *store.Seat) (Binding, error) {
	var binding Binding
	err := json.Unmarshal(seat.Binding, &binding)
	return binding, err
}

// externalSeat returns the seat of an external worker, which may not be stored yet.
// It refuses an id that the run does not name, and a seat that the host fills itself.
func externalSeat(t *bus.Tx, run *store.Run, participantID string) (*store.Seat, error) {
	request, err := readDocument[Request](t, run.ID, docRequest)
	if err != nil {
		return nil, err
	}
	if !slices.Contains(request.SeatIDs(), participantID) {
		return nil, Errorf(modes.Forbidden, "the run does not name %q", participantID)
	}
	seat, err := t.Seats().Get(run.ID, participantID)
	if err != nil {
		return nil, err
	}
	if seat == nil {
		return &store.Seat{RunID: run.ID, ParticipantID: participantID, Binding: shape.Encode(Binding{})}, nil
	}
	binding, err := BindingOf(seat)
	if err != nil {
		return nil, err
	}
	if binding.Process != nil || binding.AgentID != "" {
		return nil, Errorf(modes.Forbidden, "the seat of %q is taken by the host's own worker or plugin", participantID)
	}
	return seat, nil
}

// WorkerFailure is the data of the event worker.failed. It leaves out the cause, because every participant sees the event.
type WorkerFailure struct {
	ParticipantID string `json:"participantId"`
	// Stranded reports that everyone who may send the Commitment has left.
	Stranded bool `json:"stranded"`
}

// Leave records that a seat's process has exited or its plugin has given up. Failure is empty for a clean exit.
// The run stays open. Its log gets a worker.failed event if there was a failure or the run is now stranded.
func Leave(t *bus.Tx, runID, participantID, failure string) error {
	run, err := Find(t, runID)
	if err != nil {
		return err
	}
	seat, err := t.Seats().Get(runID, participantID)
	if err != nil || seat == nil {
		return err
	}
	seat.Left = true
	seat.Failure = failure
	seat.Due = time.Time{}
	t.Seats().Put(seat)
	if run.Ended() {
		return nil
	}

	stranded, err := wasLastCommitter(t, run, participantID)
	if err != nil {
		return err
	}
	if failure == "" {
		if !stranded {
			return nil
		}
		seat.Failure = "it exited without sending a Commitment"
		t.Seats().Put(seat)
	}
	log := openLog(t, run)
	log.add(abi.EventWorkerFailed, "participant", participantID, WorkerFailure{ParticipantID: participantID, Stranded: stranded})
	return log.save()
}

// wasLastCommitter reports whether a participant that has left was the last who could send the Commitment.
func wasLastCommitter(t *bus.Tx, run *store.Run, participantID string) (bool, error) {
	machine, err := takeMachine(t, run)
	if err != nil {
		return false, err
	}
	defer cache.put(run, machine)
	params := &machine.params
	if !params.MayCommit(participantID) {
		return false, nil
	}
	seats, err := t.Seats().OfRun(run.ID)
	if err != nil {
		return false, err
	}
	left := map[string]bool{}
	for _, seat := range seats {
		left[seat.ParticipantID] = seat.Left
	}
	canStillCommit := func(id string) bool { return params.MayCommit(id) && !left[id] }
	return !canStillCommit(params.Initiator) && !slices.ContainsFunc(params.Participants, canStillCommit), nil
}
