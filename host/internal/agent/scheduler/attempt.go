package scheduler

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/agent/journal"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/egress"
	"github.com/macp-host/macp-host/host/internal/egress/model"
	"github.com/macp-host/macp-host/host/internal/ops"
	"github.com/macp-host/macp-host/host/internal/runtime"
	"github.com/macp-host/macp-host/internal/shape"
)

// attempt is the host's side of one call into a guest: its operations, its requests and its model calls.
type attempt struct {
	guest      *guest
	caller     bus.Caller
	dispatcher ops.Dispatcher
	requests   *egress.Requests
	// journal is nil unless the call is a turn that has one. output is what the guest has returned.
	journal *journal.Journal
	output  json.RawMessage

	// models is nil unless the plugin has the host manage its model calls. The fields below it are for models.
	models   *model.Session
	steering *steering
	memory   *modelMemory
	progress runtime.Progress
}

func (g *guest) beginAttempt(c bus.Caller, manageModels bool) *attempt {
	a := &attempt{guest: g, caller: c}
	steps := []egress.Step{g.limiter}
	if manageModels {
		a.steering = newSteering(g.spec.Ops.Bus, c.Call.Claim)
		g.steering.Store(a.steering)
		options := model.Options{Steering: a.steering, Begin: a.progress.Begin}
		if c.Conversation != "" && c.Conversation != bus.SeveralConversations {
			a.memory = &modelMemory{bus: g.spec.Ops.Bus, caller: c}
			options.Memory = a.memory
		}
		a.models = model.NewSession(options)
		steps = []egress.Step{a.models, g.limiter} // first, so that the limiter counts each retry
	}
	a.requests = g.spec.Network.Begin(steps...)
	a.dispatcher = g.spec.Ops.ForCall(g.limiter, a.requests, a)
	return a
}

// record has the guest's operations, clocks and randomness go through a journal.
func (a *attempt) record(j *journal.Journal) {
	a.journal = j
	j.Connect(journal.Host{Ops: a.dispatcher, Requests: a.requests, Caller: a.caller, Models: a.models})
}

func (a *attempt) context(ctx context.Context) context.Context {
	if a.journal != nil {
		ctx = runtime.WithSources(ctx, a.journal)
	}
	if a.models != nil {
		ctx = runtime.WithProgress(ctx, &a.progress)
	}
	return ctx
}

// end aborts the requests that are still open. The attempt may be nil.
func (a *attempt) end(succeeded bool) {
	if a == nil {
		return
	}
	if a.journal != nil {
		a.journal.Close(succeeded)
	}
	a.requests.End()
}

// host answers the guest's direct calls.
func (a *attempt) host(ctx context.Context, op string, input []byte) (any, error) {
	if a.journal != nil {
		return a.journal.Do(ctx, op, input)
	}
	result, err := a.dispatcher.DoJSON(ctx, a.caller, op, input)
	a.guest.storeFailed = a.guest.storeFailed || bus.StoreFailed(err)
	return result, err
}

// Steer implements ops.Steering.
func (a *attempt) Steer(ctx context.Context, c bus.Caller, in *abi.SteerInput) (result abi.SteerResult, err error) {
	if a.models == nil {
		return result, abi.Errorf(abi.ErrWrongState, "steer is for a plugin whose on_start returns manageModels")
	}
	err = a.steering.add(ctx, c, in)
	for _, note := range a.models.Shown() {
		result.Shown = append(result.Shown, note.Text)
	}
	return result, err
}

// modelFailure returns nil unless the attempt's last model call has failed. The attempt may be nil.
func (a *attempt) modelFailure() *model.Failure {
	if a == nil || a.models == nil {
		return nil
	}
	return a.models.Failure()
}

// acknowledgements returns the effects that acknowledge the urgent messages which a model has seen. The attempt may be nil.
func (a *attempt) acknowledgements() []effect {
	if a == nil || a.models == nil {
		return nil
	}
	var added []abi.Effect
	for _, note := range a.models.Shown() {
		if note.DeliveryID != "" {
			added = append(added, abi.Effect{Op: "ack", Input: shape.Encode(abi.AckInput{DeliveryID: note.DeliveryID}), Optional: true})
		}
	}
	return parseEffects(added)
}

// effects returns what the host adds to a successful outcome: the acknowledgements, and what it remembers of the model's answers.
func (a *attempt) effects() []effect {
	var added []abi.Effect
	if a != nil && a.memory != nil {
		for _, key := range slices.Sorted(maps.Keys(a.memory.unsaved)) {
			input := abi.ConversationSetInput{Key: modelKeyPrefix + key, Value: a.memory.unsaved[key]}
			added = append(added, abi.Effect{Op: "conversation_set", Input: shape.Encode(input), Optional: true})
		}
	}
	return append(a.acknowledgements(), parseEffects(added)...)
}

const modelKeyPrefix = "macp/model/"

// modelMemory implements model.Memory on a conversation's state.
type modelMemory struct {
	bus    *bus.Bus
	caller bus.Caller

	mu      sync.Mutex
	unsaved map[string]json.RawMessage
}

func (m *modelMemory) Get(ctx context.Context, keys []string) (map[string]json.RawMessage, error) {
	values := map[string]json.RawMessage{}
	err := m.bus.Read(ctx, func(t *bus.Tx) error {
		for _, key := range keys {
			value, err := t.Conversations().GetValue(m.caller.AgentID, m.caller.Conversation, modelKeyPrefix+key)
			if err != nil {
				return err
			}
			if value != nil {
				values[key] = value
			}
		}
		return nil
	})
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, key := range keys {
		if value := m.unsaved[key]; value != nil {
			values[key] = value
		}
	}
	return values, err
}

func (m *modelMemory) Put(key string, value json.RawMessage) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.unsaved == nil {
		m.unsaved = map[string]json.RawMessage{}
	}
	m.unsaved[key] = value
}
