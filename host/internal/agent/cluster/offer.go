package cluster

import (
	"maps"
	"slices"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/agent/scheduler"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/ops"
	"github.com/macp-host/macp-host/internal/schema"
	"github.com/macp-host/macp-host/internal/shape"
)

// offer is what a host could run. Hosts of different releases read it, so a key keeps its meaning.
type offer struct {
	Entries []*offeredPlugin `json:"entries"`

	revision int64
	agents   map[string]bool
}

// offeredPlugin is a plugin, with what other hosts need to call it. It has no setting and no secret.
type offeredPlugin struct {
	ID string `json:"id"`
	// Agents has those that the host is ready to run. With none, it is there for its hooks, which act as FirstAgent.
	Agents     []string      `json:"agents"`
	FirstAgent string        `json:"firstAgent"`
	Digest     string        `json:"digest"`
	Runs       bool          `json:"runs"`
	Tools      []abi.Tool    `json:"tools"`
	Hooks      []abi.Hook    `json:"hooks"`
	Intercept  abi.Intercept `json:"intercept"`

	tools []ops.Tool
}

func (o *offer) index() *offer {
	o.agents = map[string]bool{}
	for _, e := range o.Entries {
		for _, id := range e.Agents {
			o.agents[id] = true
		}
		for _, t := range e.Tools {
			if input, err := schema.Compile(t.InputSchema); err == nil {
				e.tools = append(e.tools, ops.Tool{Name: t.Name, Description: t.Description, Schema: input})
			}
		}
	}
	return o
}

func (e *offeredPlugin) hook(name string) (h ops.Hook, has bool) {
	i := slices.IndexFunc(e.Hooks, func(h abi.Hook) bool { return h.Name == name })
	if i < 0 {
		return h, false
	}
	spec := scheduler.Spec{HostedAgent: bus.HostedAgent{AgentID: e.FirstAgent, Digest: e.Digest, Grant: abi.Permissions{Intercept: e.Intercept}}}
	return ops.Hook{Plugin: e.ID, Priority: e.Hooks[i].Priority, Caller: spec.Caller()}, true
}

// Offer is the scheduler's, and tells the other hosts.
func (m *Member) Offer(spec scheduler.Spec, agentIDs []string) {
	e := offeredPlugin{ID: spec.EntryID, Agents: agentIDs, FirstAgent: spec.AgentID, Digest: spec.Digest, Runs: spec.Grant.Runs, Hooks: spec.Hooks, Intercept: spec.Grant.Intercept}
	for _, t := range spec.Tools {
		e.Tools = append(e.Tools, t.Listing())
	}
	m.change(func() { m.entries[e.ID] = e })
	m.Scheduler.Offer(spec, agentIDs)
}

// Withdraw is the scheduler's, and tells the other hosts.
func (m *Member) Withdraw(entryID string) {
	m.change(func() { delete(m.entries, entryID) })
	m.Scheduler.Withdraw(entryID)
}

// Expect is the scheduler's, and keeps an agent on offer through a reload.
func (m *Member) Expect(agentID string) (done func()) {
	arrived := m.Scheduler.Expect(agentID)
	m.change(func() { m.expected[agentID]++ })
	return func() {
		m.change(func() {
			if m.expected[agentID]--; m.expected[agentID] == 0 {
				delete(m.expected, agentID)
			}
		})
		arrived()
	}
}

func (m *Member) change(fn func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	fn()
	m.beatNow.send()
}

// encodeOffer, with mu held, leaves out the agents that are not ready to run, or other hosts would hand them over.
func (m *Member) encodeOffer() []byte {
	var o offer
	offered := map[string]bool{}
	for _, id := range slices.Sorted(maps.Keys(m.entries)) {
		e := m.entries[id]
		present := slices.ContainsFunc(e.Agents, func(id string) bool { return m.places[id] != nil || m.expected[id] > 0 })
		e.Agents = slices.DeleteFunc(slices.Clone(e.Agents), func(id string) bool {
			p := m.places[id]
			offered[id] = !m.stopping && (p != nil && p.added.Load() && p.trial.failure.Load() == nil || m.offered[id] && m.expected[id] > 0)
			return !offered[id]
		})
		if len(e.Agents) > 0 || present && len(e.Hooks) > 0 {
			o.Entries = append(o.Entries, &e)
		}
	}
	m.offered = offered
	return shape.Encode(o)
}
