package cluster

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/ops"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/host/internal/store/postgres"
	"github.com/macp-host/macp-host/internal/shape"
	"github.com/macp-host/macp-host/internal/sleep"
)

// request is for a tool or a hook. The caller's host has checked its grant.
type request struct {
	Tool         string          `json:"tool,omitzero"`
	Conversation string          `json:"conversation,omitzero"`
	Key          bus.ToolKey     `json:"key,omitzero"`
	Caller       string          `json:"caller,omitzero"`
	Arguments    json.RawMessage `json:"arguments,omitzero"`

	Plugin string         `json:"plugin,omitzero"`
	Hook   *abi.HookInput `json:"hook,omitzero"`
	// Observe asks for no reply.
	Observe bool `json:"observe,omitzero"`

	TimeoutMs int64 `json:"timeoutMs,omitzero"`
}

type reply struct {
	// Begun is false if the plugin was not called, so that another host may be asked.
	Begun    bool            `json:"begun"`
	Result   json.RawMessage `json:"result,omitzero"`
	Decision abi.HookOutput  `json:"decision,omitzero"`
	Error    *abi.Error      `json:"error,omitzero"`
}

func (r reply) err() error {
	if r.Error == nil {
		return nil
	}
	return r.Error
}

func newCall(hostID string, r request) postgres.Call {
	return postgres.Call{ID: bus.NewID(), HostID: hostID, Request: shape.Encode(r)}
}

// call sends a request to another host, and waits for the reply as long as that host is in the cluster.
func (m *Member) call(ctx context.Context, hostID string, req request) (r reply, err error) {
	if deadline, ok := ctx.Deadline(); ok {
		req.TimeoutMs = max(1, time.Until(deadline).Milliseconds())
	}
	call := newCall(hostID, req)
	replied, cancel := m.bus.Watch(postgres.ReplyTo(call.ID).AgentID, store.Called)
	defer cancel()
	if err := m.store.PostCalls(ctx, call); err != nil {
		return r, unavailable(ctx, err)
	}
	for alive := true; alive && ctx.Err() == nil; {
		select {
		case <-replied:
		case <-time.After(heartbeatInterval):
		case <-ctx.Done():
		}
		alive = m.currentView().others[hostID] != nil
		if text, _ := m.store.Reply(ctx, call.ID); text != nil {
			m.deleteCalls(call.ID)
			err := json.Unmarshal(text, &r)
			return r, err
		}
	}
	if taken := m.deleteCalls(call.ID); taken && ctx.Err() == nil {
		return r, abi.Errorf(abi.ErrUnavailable, "host %s went away during the call, whose effects may have committed", hostID)
	}
	return r, ctx.Err()
}

func unavailable(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return abi.Errorf(abi.ErrUnavailable, "%v", err)
}

func (m *Member) deleteCalls(ids ...string) (mayBeTaken bool) {
	ctx, cancel := context.WithTimeout(context.Background(), leaseTerm)
	defer cancel()
	taken, err := m.store.DeleteCalls(ctx, ids...)
	return taken || err != nil
}

// serveCalls serves the calls of other hosts. An event announces each call, so it polls only after a failure.
func (m *Member) serveCalls() {
	for {
		select {
		case <-m.serving.Done():
			return
		case <-m.callsNow:
		}
		m.mu.Lock()
		id := m.membership.id
		m.mu.Unlock()
		calls, err := m.store.TakeCalls(m.serving, id)
		if err != nil {
			sleep.For(m.serving, heartbeatInterval)
			calls = nil
		}
		if err != nil || len(calls) == postgres.MaxCalls {
			m.callsNow.send()
		}
		var observed []string
		for _, call := range calls {
			var req request
			_ = json.Unmarshal(call.Request, &req)
			if req.Observe && req.Hook != nil {
				m.Scheduler.Observe(req.Plugin, *req.Hook)
				observed = append(observed, call.ID)
			} else {
				m.work.Go(func() { m.answer(call.ID, req) })
			}
		}
		if observed != nil {
			m.deleteCalls(observed...)
		}
	}
}

func (m *Member) answer(callID string, req request) {
	ctx, cancel := context.WithTimeout(m.serving, time.Duration(req.TimeoutMs)*time.Millisecond)
	defer cancel()
	var r reply
	var err error
	if req.Hook == nil {
		call := ops.ToolCall{Tool: req.Tool, Arguments: req.Arguments, Conversation: req.Conversation, Key: req.Key}
		r.Result, r.Begun, err = m.TryTool(ctx, bus.Caller{AgentID: req.Caller}, call)
	} else {
		r.Decision, err = m.Scheduler.Decide(ctx, req.Plugin, *req.Hook)
		r.Begun = !errors.Is(err, ops.ErrNoHook)
	}
	var known bool
	r.Error, known = errors.AsType[*abi.Error](err)
	if err != nil && !known {
		r.Error = abi.Errorf(abi.ErrUnavailable, "the plugin's host gave up waiting for it; if its call has begun, that goes on")
	}
	// The caller is still waiting, so keep trying through a restart of the database.
	text := shape.Encode(r)
	for {
		if err := m.store.PutReply(context.WithoutCancel(ctx), callID, text); err == nil || ctx.Err() != nil {
			return
		}
		sleep.For(ctx, heartbeatInterval)
	}
}

const maxObservations = 256

// postObservations sends the queued message_sent events to their hosts in batches, and flushes the queue at Close.
func (m *Member) postObservations() {
	for open := true; open; {
		var calls []postgres.Call
		select {
		case call := <-m.observations:
			calls = append(calls, call)
		case <-m.open.Done():
			open = false
		}
		for range len(m.observations) {
			calls = append(calls, <-m.observations)
		}
		if calls == nil {
			continue
		}
		if err := m.store.PostCalls(context.Background(), calls...); err != nil {
			m.log.Warn("message_sent misses events", "count", len(calls), "error", err)
		}
	}
}
