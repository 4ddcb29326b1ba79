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

// Launch is a request, and who is to take its seats.
type Launch struct {
	*Request
	// Bindings is by participant. A seat with none is for a worker that the host does not run.
	Bindings map[string]Binding
	// FromPack lets the policy's version be a label with no definition.
	FromPack bool
}

// Start creates a run, opens its session and sends the kickoffs, all in one
// transaction, so no run is ever found half started. If the session cannot
// open, the run has failed. Fresh is false for a repeated idempotency key.
func Start(t *bus.Tx, l Launch) (run *store.Run, fresh bool, err error) {
	if key := l.Execution.IdempotencyKey; key != "" {
		if run, err := t.Runs().ByKey(key); run != nil || err != nil {
			return run, false, err
		}
	}
	rulesText, rules, err := rulesFor(t, l)
	if err != nil {
		return nil, false, err
	}
	j := open(t, &store.Run{
		ID: bus.NewID(), SessionID: uuid.NewString(), TraceID: strings.ReplaceAll(uuid.NewString(), "-", ""), IdempotencyKey: l.Execution.IdempotencyKey,
		Status: abi.RunRunning, Tags: l.Execution.Tags, Revision: bus.NewID(),
	})
	j.CreatedAt, j.Deadline = j.now, j.now.Add(time.Duration(l.Session.TTLMs)*time.Millisecond)
	if l.Mode == "sandbox" && !slices.Contains(j.Tags, l.Mode) {
		j.Tags = append(slices.Clip(j.Tags), l.Mode)
	}
	t.Runs().PutDocument(j.ID, docRequest, shape.Encode(l.Request))
	t.Runs().PutDocument(j.ID, docRules, orEmpty(rulesText))
	j.addOfRun("run.created", object{"status": "queued", "modeName": l.Session.ModeName, "runtimeKind": l.Runtime.Kind, "runtimeVersion": l.Runtime.Version})
	j.addOfRun("run.started", object{"status": "starting", "modeName": l.Session.ModeName, "runtimeKind": l.Runtime.Kind, "startedAt": store.FormatTime(j.now)})

	if s, err := newSession(l.terms(rules, j.Deadline)); err != nil {
		j.end(abi.RunFailed, withCode(err), abi.RunSession{State: modes.Cancelled, ModeState: orEmpty(nil)})
	} else if j.bind(s, l); !j.Ended() {
		j.seat(l)
		keepSession(j.Run, s)
	}
	t.Announce(store.Event{Kind: store.Logged, AgentID: deadlines})
	return j.Run, true, j.save()
}

func withCode(err error) string {
	if refusal, ok := errors.AsType[*modes.Refusal](err); ok {
		return fmt.Sprintf("[%s] %v", refusal.Code, err)
	}
	return err.Error()
}

func (j journal) bind(s *session, l Launch) {
	terms := &s.terms
	j.add("session.bound", "session", j.SessionID, object{
		"sessionId": j.SessionID, "initiator": terms.Initiator, "state": wireState(modes.Open), "participants": terms.Participants,
		"modeName": terms.Mode, "modeVersion": terms.ModeVersion, "configurationVersion": terms.ConfigurationVersion, "policyVersion": terms.PolicyVersion,
	})
	for _, p := range l.Session.Participants {
		j.add(eventSeen, "participant", p.ID, object{"participantId": p.ID, "role": p.Role, "transportIdentity": p.TransportIdentity, "status": "idle"})
	}
	for i, k := range l.Kickoff {
		if _, err := j.accept(s, k.message(), k.Kind); err != nil {
			j.add(eventSendFailed, "message", bus.NewID(), object{"sessionId": j.SessionID, "sender": k.From, "to": k.To, "messageType": k.MessageType, "error": withCode(err)})
			j.end(abi.RunFailed, fmt.Sprintf("kickoff[%d] was refused: %s", i, withCode(err)), abi.RunSession{State: modes.Cancelled, ModeState: s.ModeState()})
		}
		if j.Ended() {
			return
		}
	}
	j.addState(modes.Open)
}

func (j journal) seat(l Launch) {
	for _, id := range l.Named() {
		if b, bound := l.Bindings[id]; bound {
			j.t.Seats().Put(&store.Seat{RunID: j.ID, ParticipantID: id, AgentID: b.AgentID, Binding: shape.Encode(b)})
		}
	}
}

// rulesFor returns the rules to copy into the session.
func rulesFor(t *bus.Tx, l Launch) (text json.RawMessage, rules modes.Rules, err error) {
	id := l.Session.PolicyVersion
	if id == "" || id == modes.DefaultPolicy {
		return nil, rules, nil
	}
	definition, err := t.Policies().Get(id)
	switch {
	case err != nil:
		return nil, rules, err
	case definition == nil && l.FromPack:
		return nil, rules, nil
	case definition == nil:
		return nil, rules, Errorf(UnknownPolicyVersion, "there is no policy %q; define it with POST /policies", id)
	}
	policy, rules, err := modes.ReadPolicy(definition)
	if err == nil {
		err = policy.Fits(l.Session.ModeName)
	}
	return policy.Rules, rules, refused(err)
}

// Validate lists what would keep a request from running, and stores nothing.
func Validate(t *bus.Tx, r *Request) (problems []string, err error) {
	_, rules, err := rulesFor(t, Launch{Request: r})
	if refusal, ok := errors.AsType[*abi.Error](err); ok {
		problems = append(problems, refusal.Message)
	} else if err != nil {
		return nil, err
	}
	if err := r.Rehearse(rules); err != nil {
		problems = append(problems, err.Error())
	}
	return problems, nil
}

// Rehearse opens the session and sends the kickoffs, and keeps nothing.
func (r *Request) Rehearse(rules modes.Rules) error {
	s, err := modes.New(r.terms(rules, time.Time{}))
	for i := 0; i < len(r.Kickoff) && err == nil; i++ {
		k := r.Kickoff[i].message()
		if err := s.Apply(readMessage(k.From, k.MessageType, descriptorOf(k), time.Time{}, true).Message); err != nil {
			return fmt.Errorf("kickoff[%d]: %w", i, err)
		}
	}
	return err
}
