package runs

import (
	"encoding/json"
	"slices"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/store"
)

// Binding is who takes a seat. It is stored whole, so that a restart needs no pack and no manifest.
type Binding struct {
	ScenarioRef string             `json:"scenarioRef,omitzero"`
	AgentRef    string             `json:"agentRef,omitzero"`
	DisplayName string             `json:"displayName,omitzero"`
	Agent       abi.BootstrapAgent `json:"agent,omitzero"`

	// AgentID is a plugin's agent. Plugin is set too if a manifest names it by its path.
	AgentID string     `json:"agentId,omitzero"`
	Plugin  *PluginRef `json:"plugin,omitzero"`
	Process *Process   `json:"process,omitzero"`
}

// PluginRef is a file or folder, and the digest that it was approved with.
type PluginRef struct {
	Path   string `json:"path"`
	Digest string `json:"digest"`
}

// Process is how to start a worker.
type Process struct {
	Command []string          `json:"command"`
	Dir     string            `json:"dir"`
	Env     map[string]string `json:"env,omitzero"`
	// Entrypoint is as the manifest has it.
	Entrypoint string `json:"entrypoint"`
	Python     bool   `json:"python,omitzero"`
}

// BindingOf reads a seat's.
func BindingOf(s *store.Seat) (b Binding, err error) {
	err = json.Unmarshal(s.Binding, &b)
	return b, err
}

// Departure is the data of the event worker.failed. Every participant sees it, so the cause is not in it.
type Departure struct {
	ParticipantID string `json:"participantId"`
	// Stranded reports that all who may send the Commitment have left.
	Stranded bool `json:"stranded"`
}

// Leave notes that a seat's process has exited or its plugin has given up. The
// run goes on, and its log says so if it was a failure or strands the run.
func Leave(t *bus.Tx, runID, participantID, failure string) error {
	run, err := Find(t, runID)
	seat, _ := t.Seats().Get(runID, participantID)
	if seat == nil || err != nil {
		return err
	}
	seat.Left, seat.Failure, seat.Due = true, failure, time.Time{}
	if t.Seats().Put(seat); run.Ended() {
		return nil
	}
	stranded, err := strands(t, run, participantID)
	if err != nil || failure == "" && !stranded {
		return err
	}
	if failure == "" {
		seat.Failure = "it exited without sending a Commitment"
		t.Seats().Put(seat)
	}
	j := open(t, run)
	j.add(abi.EventWorkerFailed, "participant", participantID, Departure{participantID, stranded})
	return j.save()
}

// strands reports whether that participant was the last who could send the Commitment.
func strands(t *bus.Tx, run *store.Run, participantID string) (bool, error) {
	s, err := takeSession(t, run)
	if err != nil {
		return false, err
	}
	defer keepSession(run, s)
	if !s.terms.MayCommit(participantID) {
		return false, nil
	}
	seats, err := t.Seats().OfRun(run.ID)
	return !slices.ContainsFunc(append([]string{s.terms.Initiator}, s.terms.Participants...), func(id string) bool {
		return s.terms.MayCommit(id) && !slices.ContainsFunc(seats, func(seat store.Seat) bool { return seat.ParticipantID == id && seat.Left })
	}), err
}
