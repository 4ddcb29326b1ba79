package cluster

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/ops"
	"github.com/macp-host/macp-host/internal/sleep"
)

// A tool runs where its agent does. A hook changes nothing, so it runs on the caller's host if that has its plugin.

// Tools implements ops.ToolsAndHooks.
func (m *Member) Tools() []ops.Tool {
	tools := m.Scheduler.Tools()
	for _, e := range m.currentView().entries {
		if len(e.Agents) > 0 {
			tools = append(tools, e.tools...)
		}
	}
	slices.SortStableFunc(tools, func(a, b ops.Tool) int { return cmp.Compare(a.Name, b.Name) })
	return slices.CompactFunc(tools, func(a, b ops.Tool) bool { return a.Name == b.Name })
}

// CallTool implements ops.ToolsAndHooks. It follows an agent that moves, until a host has begun the call.
func (m *Member) CallTool(ctx context.Context, c bus.Caller, call ops.ToolCall) (json.RawMessage, error) {
	tool := call.Tool
	entryID, _, _ := strings.Cut(tool, ".")
	for {
		result, begun, err := m.TryTool(ctx, c, call)
		if begun || !errors.Is(err, abi.ErrUnavailable) {
			return result, err
		}
		if hostID := m.currentView().runnerOf(entryID); hostID != "" {
			r, err := m.call(ctx, hostID, request{Tool: tool, Caller: c.AgentID, Arguments: call.Arguments,
				Conversation: call.Conversation, Key: call.Key})
			if err != nil {
				return nil, err
			}
			if r.Begun {
				return r.Result, r.err()
			}
		}
		if !slices.ContainsFunc(m.Tools(), func(t ops.Tool) bool { return t.Name == tool }) {
			return nil, err
		}
		sleep.For(ctx, 50*time.Millisecond)
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
	}
}

// runnerOf picks another host that runs an agent of the entry.
func (v *view) runnerOf(entryID string) string {
	return v.pick(func(hostID string, e *offeredPlugin) bool {
		return e.ID == entryID && slices.ContainsFunc(e.Agents, func(id string) bool { return v.leases[id] == hostID })
	})
}

func (v *view) pick(fits func(hostID string, e *offeredPlugin) bool) string {
	var hosts []string
	for hostID, e := range v.entries {
		if fits(hostID, e) {
			hosts = append(hosts, hostID)
		}
	}
	if hosts == nil {
		return ""
	}
	return hosts[rand.N(len(hosts))] //nolint:gosec // it spreads load
}

// Hooks implements ops.ToolsAndHooks.
func (m *Member) Hooks(name string) []ops.Hook {
	hooks := m.Scheduler.Hooks(name)
	v := m.currentView()
	if !v.hasHooks {
		return hooks
	}
	for _, e := range v.entries {
		if h, has := e.hook(name); has && !hasHookOf(hooks, e.ID) {
			hooks = append(hooks, h)
		}
	}
	ops.SortHooks(hooks)
	return hooks
}

func hasHookOf(hooks []ops.Hook, entryID string) bool {
	return slices.ContainsFunc(hooks, func(h ops.Hook) bool { return h.Plugin == entryID })
}

// hostFor picks a host to run a hook, preferring one whose agents are ready.
// It returns "" if the hook is to run here, or if every host that has the hook was tried.
func (m *Member) hostFor(entryID, hook string, tried []string) string {
	if !slices.Contains(tried, "") && hasHookOf(m.Scheduler.Hooks(hook), entryID) {
		return ""
	}
	among := func(ready bool) string {
		return m.currentView().pick(func(hostID string, e *offeredPlugin) bool {
			_, has := e.hook(hook)
			return has && e.ID == entryID && (len(e.Agents) > 0) == ready && !slices.Contains(tried, hostID)
		})
	}
	return cmp.Or(among(true), among(false))
}

// Decide implements ops.ToolsAndHooks. It tries each host that has the hook.
func (m *Member) Decide(parent context.Context, entryID string, in abi.HookInput) (out abi.HookOutput, err error) {
	// Each host times its hook. This timeout is for a host that does not answer.
	ctx, cancel := context.WithTimeout(parent, 2*leaseTerm)
	defer cancel()
	var tried []string
	for {
		hostID := m.hostFor(entryID, in.Name, tried)
		if slices.Contains(tried, hostID) {
			return out, ops.ErrNoHook
		}
		tried = append(tried, hostID)
		if hostID == "" {
			if out, err := m.Scheduler.Decide(parent, entryID, in); !errors.Is(err, ops.ErrNoHook) {
				return out, err
			}
			continue
		}
		r, err := m.call(ctx, hostID, request{Plugin: entryID, Hook: &in})
		switch {
		case parent.Err() != nil:
			return out, parent.Err()
		case err != nil:
			const format = "the hook %s of plugin %s failed: host %s did not answer"
			return out, abi.Errorf(abi.ErrUnavailable, format, in.Name, entryID, hostID).With("hook", entryID)
		case r.Begun:
			return r.Decision, r.err()
		}
	}
}

// Observe implements ops.ToolsAndHooks.
func (m *Member) Observe(entryID string, in abi.HookInput) {
	hostID := m.hostFor(entryID, in.Name, nil)
	if hostID == "" {
		m.Scheduler.Observe(entryID, in)
		return
	}
	select {
	case m.observations <- newCall(hostID, request{Plugin: entryID, Hook: &in, Observe: true}):
	default:
		m.warnOfDrops.Do(func() {
			m.log.Warn("message_sent misses events: they come faster than they can go to its host", "plugin", entryID)
		})
	}
}
