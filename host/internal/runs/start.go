package runs

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/runs/modes"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/shape"
)

// Launch is a request for a run, and says who takes the run's seats.
type Launch struct {
	*Request
	// Bindings is keyed by participant. A participant with no binding is an external worker, which the host does not run.
	Bindings map[string]Binding
	// FromPack allows the policy version to be a mere label, with no stored definition.
	FromPack bool
}

// Start creates a run, opens its session and sends the kickoffs, all in one transaction, so no run is ever seen half
// started. If the session cannot open, Start returns a run that has failed. For a repeated idempotency key it returns
// the earlier run, and created is false.
func Start(t *bus.Tx, launch Launch) (run *store.Run, created bool, err error) {
	if key := launch.Execution.IdempotencyKey; key != "" {
		earlier, err := t.Runs().ByKey(key)
		if err != nil || earlier != nil {
			return earlier, false, err
		}
	}
	rulesText, rules, err := rulesFor(t, launch)
	if err != nil {
		return nil, false, err
	}
	log := createRun(t, launch.Request, rulesText)
	log.startSession(launch, rules)
	t.Announce(store.Event{Kind: store.Logged, AgentID: deadlinesTopic})
	return log.run, true, log.save()
}

// createRun stores a new run's documents and first events, and returns its log.
func createRun(t *bus.Tx, request *Request, rulesText json.RawMessage) runLog {
	run := &store.Run{
		ID:             bus.NewID(),
		SessionID:      uuid.NewString(),
		TraceID:        strings.ReplaceAll(uuid.NewString(), "-", ""),
		IdempotencyKey: request.Execution.IdempotencyKey,
		Status:         abi.RunRunning,
		Tags:           request.Execution.Tags,
		Revision:       bus.NewID(),
	}
	log := openLog(t, run)
	run.CreatedAt = log.now
	run.Deadline = log.now.Add(time.Duration(request.Session.TTLMs) * time.Millisecond)
	if request.Mode == "sandbox" && !slices.Contains(run.Tags, "sandbox") {
		run.Tags = append(slices.Clip(run.Tags), "sandbox")
	}
	t.Runs().PutDocument(run.ID, docRequest, shape.Encode(request))
	t.Runs().PutDocument(run.ID, docRules, orEmptyObject(rulesText))
	log.addRunEvent("run.created", object{
		"status":         "queued",
		"modeName":       request.Session.ModeName,
		"runtimeKind":    request.Runtime.Kind,
		"runtimeVersion": request.Runtime.Version,
	})
	log.addRunEvent("run.started", object{
		"status":      "starting",
		"modeName":    request.Session.ModeName,
		"runtimeKind": request.Runtime.Kind,
		"startedAt":   store.FormatTime(log.now),
	})
	return log
}

// startSession opens the session, sends the kickoffs and fills the seats. A refusal ends the run as failed.
func (l runLog) startSession(launch Launch, rules modes.Rules) {
	machine, err := newMachine(launch.parameters(rules, l.run.Deadline))
	if err != nil {
		l.end(abi.RunFailed, textWithCode(err), abi.RunSession{State: modes.Cancelled, ModeState: emptyObject()})
		return
	}
	l.addSessionBound(&machine.params, launch.Session.Participants)
	for i, kickoff := range launch.Kickoff {
		l.sendKickoff(machine, i, kickoff)
		if l.run.Ended() { // the kickoff was refused, or was a Commitment
			return
		}
	}
	l.addStateChange(modes.Open)
	fillSeats(l.tx, l.run.ID, launch)
	cache.put(l.run, machine)
}

// addSessionBound logs the session's parameters and its participants.
func (l runLog) addSessionBound(params *modes.Parameters, participants []Participant) {
	l.add("session.bound", "session", l.run.SessionID, object{
		"sessionId":            l.run.SessionID,
		"initiator":            params.Initiator,
		"state":                wireState(modes.Open),
		"participants":         params.Participants,
		"modeName":             params.Mode,
		"modeVersion":          params.ModeVersion,
		"configurationVersion": params.ConfigurationVersion,
		"policyVersion":        params.PolicyVersion,
	})
	for _, p := range participants {
		l.add(eventSeen, "participant", p.ID, object{
			"participantId":     p.ID,
			"role":              p.Role,
			"transportIdentity": p.TransportIdentity,
			"status":            "idle",
		})
	}
}

// sendKickoff ends the run as failed if the session refuses the kickoff.
func (l runLog) sendKickoff(machine *runMachine, index int, kickoff Kickoff) {
	_, err := l.accept(machine, kickoff.message(), kickoff.Kind)
	if err == nil {
		return
	}
	l.add(eventSendFailed, "message", bus.NewID(), object{
		"sessionId":   l.run.SessionID,
		"sender":      kickoff.From,
		"to":          kickoff.To,
		"messageType": kickoff.MessageType,
		"error":       textWithCode(err),
	})
	reason := fmt.Sprintf("kickoff[%d] was refused: %s", index, textWithCode(err))
	l.end(abi.RunFailed, reason, abi.RunSession{State: modes.Cancelled, ModeState: machine.ModeState()})
}

// textWithCode returns an error's text, preceded by its code if the error is a refusal from package modes.
func textWithCode(err error) string {
	if refusal, ok := errors.AsType[*modes.Refusal](err); ok {
		return fmt.Sprintf("[%s] %v", refusal.Code, err)
	}
	return err.Error()
}

func fillSeats(t *bus.Tx, runID string, launch Launch) {
	for _, id := range launch.SeatIDs() {
		if binding, ok := launch.Bindings[id]; ok {
			t.Seats().Put(&store.Seat{RunID: runID, ParticipantID: id, AgentID: binding.AgentID, Binding: shape.Encode(binding)})
		}
	}
}

// Validate lists the problems that would keep a request from running. It stores nothing.
func Validate(t *bus.Tx, r *Request) (problems []string, err error) {
	_, rules, err := rulesFor(t, Launch{Request: r})
	if refusal, ok := errors.AsType[*abi.Error](err); ok {
		problems = append(problems, refusal.Message)
	} else if err != nil {
		return nil, err
	}
	if err := r.DryRun(rules); err != nil {
		problems = append(problems, err.Error())
	}
	return problems, nil
}

// DryRun opens the session and sends the kickoffs in memory only, and returns the first refusal.
func (r *Request) DryRun(rules modes.Rules) error {
	machine, err := modes.New(r.parameters(rules, time.Time{}))
	if err != nil {
		return err
	}
	for i, kickoff := range r.Kickoff {
		m := parseMessage(kickoff.From, kickoff.MessageType, envelopeOf(kickoff.message()), time.Time{}, true)
		if err := machine.Apply(m.Message); err != nil {
			return fmt.Errorf("kickoff[%d]: %w", i, err)
		}
	}
	return nil
}
