package runs

import (
	"cmp"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/store"
)

// requestTimeout is how long a worker is told to wait for the answer to one request.
const requestTimeout = 10 * time.Second

// bootstrapOf returns what a seat's holder needs to know of its run. IssueKey adds the host's URL and a key.
func bootstrapOf(t *bus.Tx, run *store.Run, seat *store.Seat) (abi.Bootstrap, error) {
	request, err := readDocument[Request](t, run.ID, docRequest)
	if err != nil {
		return abi.Bootstrap{}, err
	}
	binding, err := BindingOf(seat)
	if err != nil {
		return abi.Bootstrap{}, err
	}
	session := &request.Session
	id := seat.ParticipantID
	bootstrap := abi.Bootstrap{
		Run: abi.BootstrapRun{RunID: run.ID, SessionID: run.SessionID, TraceID: run.TraceID},
		Participant: abi.BootstrapParticipant{
			ParticipantID: id,
			AgentID:       cmp.Or(binding.AgentRef, id),
			DisplayName:   cmp.Or(binding.DisplayName, id),
			Role:          cmp.Or(request.roleOf(id), id), // older workers exit if they have no role
		},
		Runtime: abi.BootstrapRuntime{
			MessageEndpoint: "/runs/" + run.ID + "/messages",
			EventsEndpoint:  "/runs/" + run.ID + "/events",
			TimeoutMs:       requestTimeout.Milliseconds(),
			JoinMetadata:    abi.BootstrapJoin{Transport: "http", MessageFormat: "macp"},
		},
		Execution: abi.BootstrapExecution{
			ScenarioRef:            binding.ScenarioRef,
			ModeName:               session.ModeName,
			ModeVersion:            session.ModeVersion,
			ConfigurationVersion:   session.ConfigurationVersion,
			PolicyVersion:          session.PolicyVersion,
			TTLMs:                  session.TTLMs,
			InitiatorParticipantID: session.Initiator,
			Tags:                   run.Tags,
			Requester:              request.Execution.Requester.ActorID,
		},
		Session: abi.BootstrapSession{
			Context:      session.Context,
			Participants: request.participantIDs(),
			Metadata:     orEmptyObject(session.Metadata),
		},
		Agent: abi.BootstrapAgent{
			Manifest:        orEmptyObject(binding.Agent.Manifest),
			Framework:       cmp.Or(binding.Agent.Framework, "custom"),
			FrameworkConfig: binding.Agent.FrameworkConfig,
		},
	}
	if isAbsent(session.Context) {
		bootstrap.Session.Context = objectIn(session.ContextEnvelope)
	}
	if len(request.Kickoff) > 0 {
		first := request.Kickoff[0].message()
		bootstrap.Kickoff = &abi.BootstrapKickoff{MessageType: first.MessageType, Payload: objectIn(envelopeOf(first))}
	}
	return bootstrap, nil
}
