package scheduler

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/ops"
)

// offer is the tools and hooks of one version of a plugin.
type offer struct {
	// spec is that of its first agent. Until that has a module, its hooks are waited for.
	spec     Spec
	agentIDs []string
	*port
	// deciding and observing are apart, so that no observer holds up a send.
	deciding, observing *hookRunner
	warnings            *rate.Sometimes
	// replaced is closed when there is another version, or none.
	replaced chan struct{}
}

// port is what outlasts a plugin's versions, so that a reload loses no call.
type port struct {
	// calls is unbuffered: whichever replica is free takes the next.
	calls    chan *toolCall
	observed *observed
}

// Offer makes a plugin's tools and hooks those of spec, for as long as one of
// the agents runs or is expected. It returns once the last version's hooks are
// out of their calls.
func (s *Scheduler) Offer(spec Spec, agentIDs []string) {
	if len(spec.Tools)+len(spec.Hooks) == 0 {
		s.Withdraw(spec.EntryID)
		return
	}
	o := &offer{spec: spec, agentIDs: agentIDs, port: s.portOf(spec.EntryID), replaced: make(chan struct{}), warnings: &rate.Sometimes{First: 10, Interval: time.Second}}
	o.deciding, o.observing = s.newHookRunner(&o.spec), s.newHookRunner(&o.spec)
	s.replace(spec.EntryID, o)
}

// Withdraw is Offer, of nothing.
func (s *Scheduler) Withdraw(entryID string) { s.replace(entryID, nil) }

func (s *Scheduler) replace(entryID string, o *offer) {
	s.mu.Lock()
	old := s.offers[entryID]
	if s.offers[entryID] = o; o == nil {
		delete(s.offers, entryID)
	}
	s.hooked.Store(slices.ContainsFunc(slices.Collect(maps.Values(s.offers)), func(o *offer) bool { return len(o.spec.Hooks) > 0 }))
	s.mu.Unlock()
	if old != nil {
		close(old.replaced)
		old.deciding.close()
		old.observing.close()
	}
}

func (s *Scheduler) portOf(entryID string) *port {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ports[entryID] == nil {
		s.ports[entryID] = &port{calls: make(chan *toolCall), observed: new(observed)}
	}
	return s.ports[entryID]
}

func (s *Scheduler) offerOf(entryID string) *offer {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.offers[entryID]
}

// runs reports, with mu held, whether an agent takes work or soon will.
func (s *Scheduler) runs(agentID string) bool {
	a := s.agents[agentID]
	return a != nil && a.status.Load().State != Stopped || s.stalls.expects(agentID)
}

// Standby keeps an agent's tools listed and its hooks working while it runs on another host.
func (s *Scheduler) Standby(agentID string, on bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.standby[agentID] = on; !on {
		delete(s.standby, agentID)
	}
}

// serves is runs, on any host.
func (s *Scheduler) serves(agentID string) bool {
	return s.runs(agentID) || s.standby[agentID] && s.agents != nil && s.agents[agentID] == nil
}

// Tools implements ops.Extensions.
func (s *Scheduler) Tools() (tools []ops.Tool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, o := range s.offers {
		if slices.ContainsFunc(o.agentIDs, s.serves) {
			tools = append(tools, o.spec.Tools...)
		}
	}
	slices.SortFunc(tools, func(a, b ops.Tool) int { return cmp.Compare(a.Name, b.Name) })
	return tools
}

// Hooks implements ops.Extensions.
func (s *Scheduler) Hooks(name string) (hooks []ops.Hook) {
	if !s.hooked.Load() {
		return nil
	}
	s.mu.Lock()
	for id, o := range s.offers {
		i := slices.IndexFunc(o.spec.Hooks, func(h abi.Hook) bool { return h.Name == name })
		// A host that is stopping still takes sends, so its hooks outlast its agents.
		if i >= 0 && (s.agents == nil && o.spec.Module != nil || slices.ContainsFunc(o.agentIDs, s.serves)) {
			hooks = append(hooks, ops.Hook{Plugin: id, Priority: o.spec.Hooks[i].Priority, Caller: o.spec.Caller()})
		}
	}
	s.mu.Unlock()
	ops.SortHooks(hooks)
	return hooks
}
