package runs

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/runs/modes"
	"github.com/macp-host/macp-host/host/internal/store"
)

// runMachine is an open run's state machine, with a count of what each participant has sent.
type runMachine struct {
	*modes.Machine
	params modes.Parameters
	// revision is the run's revision at the time when the machine was cached.
	revision string
	// sent is keyed by participant, and totalBytes is the sum over all participants.
	sent       map[string]usage
	totalBytes int
}

type usage struct{ messages, bytes int }

func newMachine(params modes.Parameters) (*runMachine, error) {
	machine, err := modes.New(params)
	if err != nil {
		return nil, err
	}
	return &runMachine{Machine: machine, params: params, sent: map[string]usage{}}, nil
}

// count adds a message.sent event to its sender's usage.
func (m *runMachine) count(sender string, event abi.RunEvent) {
	used := m.sent[sender]
	used.messages++
	used.bytes += len(event.Data)
	m.sent[sender] = used
	m.totalBytes += len(event.Data)
}

func (m *runMachine) view() abi.RunSession {
	return abi.RunSession{State: m.State(), ModeState: m.ModeState(), Resolution: m.Resolution()}
}

// replay applies a message.sent event.
func (m *runMachine) replay(event abi.RunEvent) error {
	var sent sentData
	if err := json.Unmarshal(event.Data, &sent); err != nil {
		return err
	}
	acceptedAt := time.UnixMilli(sent.Ack.AcceptedAtUnixMs)
	message := parseMessage(sent.Sender, sent.MessageType, sent.Envelope, acceptedAt, sent.KickoffKind != "")
	if err := m.Apply(message.Message); err != nil {
		return err
	}
	m.count(sent.Sender, event)
	return nil
}

// rebuildMachine replays all the accepted messages in a run's log.
func rebuildMachine(t *bus.Tx, run *store.Run) (*runMachine, error) {
	request, err := readDocument[Request](t, run.ID, docRequest)
	if err != nil {
		return nil, err
	}
	rules, err := readDocument[modes.Rules](t, run.ID, docRules)
	if err != nil {
		return nil, err
	}
	machine, err := newMachine(request.parameters(rules, run.Deadline))
	if err != nil {
		return nil, err
	}
	var replayErr error
	err = t.Runs().Events(run.ID, 0, eventMessageSent, func(event abi.RunEvent) bool {
		if err := machine.replay(event); err != nil {
			replayErr = fmt.Errorf("replaying event %d of run %s: %w", event.Seq, event.RunID, err)
		}
		return replayErr == nil
	})
	if err != nil {
		return nil, err
	}
	if replayErr != nil {
		return nil, replayErr
	}
	return machine, nil
}

// takeMachine returns a run's machine for the caller's exclusive use, from the cache if possible.
// The caller gives the machine back with cache.put.
func takeMachine(t *bus.Tx, run *store.Run) (*runMachine, error) {
	if machine := cache.take(run); machine != nil {
		return machine, nil
	}
	return rebuildMachine(t, run)
}

// viewOf returns the state of a run's session. It does not change the cache, since a reader may be behind the writer.
func viewOf(t *bus.Tx, run *store.Run) (abi.RunSession, error) {
	if run.Ended() {
		return readDocument[abi.RunSession](t, run.ID, docOutcome)
	}
	if view, ok := cache.view(run); ok {
		return view, nil
	}
	machine, err := rebuildMachine(t, run)
	if err != nil {
		return abi.RunSession{}, err
	}
	return machine.view(), nil
}
