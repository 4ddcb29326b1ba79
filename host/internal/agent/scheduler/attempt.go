package scheduler

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"

	"github.com/macp-host/macp-host/abi"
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
	// writes is nil unless the call is a turn of a pool.
	writes *writeLog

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
	if c.Call.Claim != nil {
		a.writes = &writeLog{bus: g.spec.Ops.Bus, caller: c}
		steps = append(steps, a.writes)
	}
	a.requests = g.spec.Network.Begin(steps...)
	a.dispatcher = g.spec.Ops.ForCall(g.limiter, a.requests, a)
	return a
}

func (a *attempt) context(ctx context.Context) context.Context {
	if a.models == nil {
		return ctx
	}
	return runtime.WithProgress(ctx, &a.progress)
}

// end aborts the requests that are still open.
func (a *attempt) end() { a.requests.End() }

// host answers the guest's direct calls.
func (a *attempt) host(ctx context.Context, op string, input []byte) (any, error) {
	finish, err := a.writes.beginOperation(ctx, op, input)
	var result any
	if err == nil {
		result, err = a.dispatcher.DoJSON(ctx, a.caller, op, input)
		finish(err)
	}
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

// effects returns what the host adds to a successful outcome: the acknowledgements
// of the urgent messages that a model has seen, and what it remembers of the model's answers.
func (a *attempt) effects() []effect {
	if a == nil || a.models == nil {
		return nil
	}
	var added []abi.Effect
	for _, note := range a.models.Shown() {
		if note.DeliveryID != "" {
			added = append(added, abi.Effect{Op: "ack", Input: shape.Encode(abi.AckInput{DeliveryID: note.DeliveryID}), Optional: true})
		}
	}
	if a.memory != nil {
		for _, key := range slices.Sorted(maps.Keys(a.memory.unsaved)) {
			input := abi.ConversationSetInput{Key: modelKeyPrefix + key, Value: a.memory.unsaved[key]}
			added = append(added, abi.Effect{Op: "conversation_set", Input: shape.Encode(input), Optional: true})
		}
	}
	return parseEffects(added)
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
