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
	// Agents lists the agents that the host is ready to run. With none, the plugin is offered for its hooks, which act as FirstAgent.
	Agents     []string      `json:"agents"`
	FirstAgent string        `json:"firstAgent"`
	Digest     string        `json:"digest"`
	Runs       bool          `json:"runs"`
	Tools      []abi.Tool    `json:"tools"`
	Hooks      []abi.Hook    `json:"hooks"`
	Intercept  abi.Intercept `json:"intercept"`

	tools []ops.Tool
}

func (o *offer) index() {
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
}

func (e *offeredPlugin) hook(name string) (h ops.Hook, has bool) {
	i := slices.IndexFunc(e.Hooks, func(h abi.Hook) bool { return h.Name == name })
	if i < 0 {
		return h, false
	}
	agent := bus.HostedAgent{AgentID: e.FirstAgent, Digest: e.Digest, Grant: abi.Permissions{Intercept: e.Intercept}}
	spec := scheduler.Spec{HostedAgent: agent}
	return ops.Hook{Plugin: e.ID, Priority: e.Hooks[i].Priority, Caller: spec.Caller()}, true
}

// Offer adds a plugin's tools and hooks, and publishes them to the other hosts.
func (m *Member) Offer(spec scheduler.Spec, agentIDs []string) {
	e := offeredPlugin{
		ID:         spec.EntryID,
		Agents:     agentIDs,
		FirstAgent: spec.AgentID,
		Digest:     spec.Digest,
		Runs:       spec.Grant.Runs,
		Hooks:      spec.Hooks,
		Intercept:  spec.Grant.Intercept,
	}
	for _, t := range spec.Tools {
		e.Tools = append(e.Tools, t.Listing())
	}
	m.change(func() { m.entries[e.ID] = e })
	m.Scheduler.Offer(spec, agentIDs)
}

// Withdraw removes a plugin's tools and hooks, here and from this host's offer.
func (m *Member) Withdraw(entryID string) {
	m.change(func() { delete(m.entries, entryID) })
	m.Scheduler.Withdraw(entryID)
}

// Expect announces that a reload is about to add an agent again, and keeps the agent on offer meanwhile.
func (m *Member) Expect(agentID string) (done func()) {
	arrived := m.Scheduler.Expect(agentID)
	m.change(func() { m.expected[agentID]++ })
	return func() {
		m.change(func() {
			m.expected[agentID]--
			if m.expected[agentID] == 0 {
				delete(m.expected, agentID)
			}
		})
		arrived()
	}
}

// change runs fn under mu, and has the next heartbeat publish the result at once.
func (m *Member) change(fn func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	fn()
	m.heartbeatNow.send()
}

// encodeOffer leaves out the agents that are not ready to run, or other hosts would hand them over. The caller holds mu.
func (m *Member) encodeOffer() []byte {
	var o offer
	offered := map[string]bool{}
	for _, id := range slices.Sorted(maps.Keys(m.entries)) {
		e := m.entries[id]
		present := slices.ContainsFunc(e.Agents, func(id string) bool { return m.placements[id] != nil || m.expected[id] > 0 })
		e.Agents = slices.DeleteFunc(slices.Clone(e.Agents), func(id string) bool {
			offered[id] = m.canOffer(id)
			return !offered[id]
		})
		if len(e.Agents) > 0 || present && len(e.Hooks) > 0 {
			o.Entries = append(o.Entries, &e)
		}
	}
	m.offered = offered
	return shape.Encode(o)
}

// canOffer reports whether an agent is ready to run here, or was on offer and is being reloaded. The caller holds mu.
func (m *Member) canOffer(agentID string) bool {
	p := m.placements[agentID]
	ready := p != nil && p.added.Load() && p.trial.failure.Load() == nil
	reloading := m.offered[agentID] && m.expected[agentID] > 0
	return !m.stopping && (ready || reloading)
}
