package runs

import (
	"cmp"
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/runs/modes"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/shape"
)

// requestTimeout is what a worker is told to allow for one request.
const requestTimeout = 10 * time.Second

// Bootstrap has no URL and no key.
func Bootstrap(t *bus.Tx, run *store.Run, seat *store.Seat) (abi.Bootstrap, error) {
	r, unread := document[Request](t, run.ID, docRequest)
	bound, err := BindingOf(seat)
	if err := cmp.Or(unread, err); err != nil {
		return abi.Bootstrap{}, err
	}
	s, id := &r.Session, seat.ParticipantID
	b := abi.Bootstrap{
		Run:         abi.BootstrapRun{RunID: run.ID, SessionID: run.SessionID, TraceID: run.TraceID},
		Participant: abi.BootstrapParticipant{ParticipantID: id, AgentID: cmp.Or(bound.AgentRef, id), DisplayName: cmp.Or(bound.DisplayName, id)},
		Runtime: abi.BootstrapRuntime{
			MessageEndpoint: "/runs/" + run.ID + "/messages", EventsEndpoint: "/runs/" + run.ID + "/events",
			TimeoutMs: requestTimeout.Milliseconds(), JoinMetadata: abi.BootstrapJoin{Transport: "http", MessageFormat: "macp"},
		},
		Execution: abi.BootstrapExecution{
			ScenarioRef: bound.ScenarioRef, ModeName: s.ModeName, ModeVersion: s.ModeVersion, ConfigurationVersion: s.ConfigurationVersion,
			PolicyVersion: s.PolicyVersion, TTLMs: s.TTLMs, InitiatorParticipantID: s.Initiator,
			Tags: run.Tags, Requester: r.Execution.Requester.ActorID,
		},
		Session: abi.BootstrapSession{Context: s.Context, Participants: r.participantIDs(), Metadata: orEmpty(s.Metadata)},
		Agent:   abi.BootstrapAgent{Manifest: orEmpty(bound.Agent.Manifest), Framework: cmp.Or(bound.Agent.Framework, "custom"), FrameworkConfig: bound.Agent.FrameworkConfig},
	}
	b.Participant.Role = id // older workers exit without one
	if i := slices.Index(b.Session.Participants, id); i >= 0 {
		b.Participant.Role = cmp.Or(s.Participants[i].Role, id)
	}
	if absent(s.Context) {
		b.Session.Context = objectIn(s.ContextEnvelope)
	}
	if len(r.Kickoff) > 0 {
		b.Kickoff = &abi.BootstrapKickoff{MessageType: r.Kickoff[0].MessageType, Payload: objectIn(descriptorOf(r.Kickoff[0].message()))}
	}
	return b, nil
}

const (
	keyPrefix = "macp_run_"
	// keyGrace is how long a key outlasts its run, so that its worker can learn of the end.
	keyGrace = time.Hour
)

// Equip returns a seat's bootstrap with a new key, which replaces any earlier one.
func Equip(t *bus.Tx, run *store.Run, seat *store.Seat, baseURL string) (abi.Bootstrap, error) {
	b, err := Bootstrap(t, run, seat)
	b.Runtime.BaseURL, b.Runtime.APIKey = baseURL, keyPrefix+rand.Text()
	seat.KeyHash = store.HashToken(b.Runtime.APIKey)
	t.Seats().Put(seat)
	return b, err
}

// Invite is Equip for a worker that the host does not run.
func Invite(t *bus.Tx, runID, participantID, baseURL string) (b abi.Bootstrap, err error) {
	run, err := Find(t, runID)
	if err != nil {
		return b, err
	}
	seat, err := outsidersSeat(t, run, participantID)
	switch {
	case err != nil:
		return b, err
	case run.Ended():
		return b, refused(modes.ErrNotOpen)
	}
	return Equip(t, run, seat, baseURL)
}

// outsidersSeat refuses an id that the run does not name, and a seat that the host fills.
func outsidersSeat(t *bus.Tx, run *store.Run, participantID string) (*store.Seat, error) {
	r, err := document[Request](t, run.ID, docRequest)
	if err != nil {
		return nil, err
	}
	if !slices.Contains(r.Named(), participantID) {
		return nil, Errorf(modes.Forbidden, "the run does not name %q", participantID)
	}
	seat, err := t.Seats().Get(run.ID, participantID)
	if seat == nil {
		return &store.Seat{RunID: run.ID, ParticipantID: participantID, Binding: shape.Encode(Binding{})}, err
	}
	bound, err := BindingOf(seat)
	if bound.Process != nil || bound.AgentID != "" {
		return nil, Errorf(modes.Forbidden, "the seat of %q is taken by the host's own worker or plugin", participantID)
	}
	return seat, err
}

// SeatOfKey is nil for what is not a live key.
func SeatOfKey(t *bus.Tx, key string) (*store.Seat, error) {
	if !strings.HasPrefix(key, keyPrefix) {
		return nil, nil
	}
	seat, err := t.Seats().ByKey(store.HashToken(key))
	if seat == nil {
		return nil, err
	}
	run, err := t.Runs().Get(seat.RunID)
	if run == nil || run.Ended() && t.Now.Sub(run.UpdatedAt) > keyGrace {
		return nil, err
	}
	return seat, nil
}
