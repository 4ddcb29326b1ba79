package scheduler

import (
	"cmp"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/macp-host/macp-host/host/internal/ops"
)

// offer is the tools and hooks of one version of a plugin.
type offer struct {
	// spec is that of the plugin's first agent. Until it has a module, its hooks are waited for.
	spec     Spec
	agentIDs []string
	*inbox
	// Hooks that decide and hooks that observe have an instance each, so that no observer holds up a send.
	deciding, observing *hookRunner
	warnings            *rate.Sometimes
	// replaced is closed when there is another version, or none.
	replaced chan struct{}
}

// inbox holds the calls that wait for an entry. It outlasts the plugin's versions, so that a reload loses no call.
type inbox struct {
	// toolCalls is unbuffered: whichever replica is free takes the next call.
	toolCalls    chan *toolCall
	observations observations
}

// Offer makes a plugin's tools and hooks those of spec, for as long as one of the
// agents runs or is expected. It returns once the last version's hooks are out of their calls.
func (s *Scheduler) Offer(spec Spec, agentIDs []string) {
	if len(spec.Tools)+len(spec.Hooks) == 0 {
		s.Withdraw(spec.EntryID)
		return
	}
	o := &offer{
		spec:     spec,
		agentIDs: agentIDs,
		inbox:    s.inboxOf(spec.EntryID),
		warnings: &rate.Sometimes{First: 10, Interval: time.Second},
		replaced: make(chan struct{}),
	}
	o.deciding = s.newHookRunner(&o.spec)
	o.observing = s.newHookRunner(&o.spec)
	s.replaceOffer(spec.EntryID, o)
}

// Withdraw removes a plugin's tools and hooks.
func (s *Scheduler) Withdraw(entryID string) { s.replaceOffer(entryID, nil) }

func (s *Scheduler) replaceOffer(entryID string, next *offer) {
	s.mu.Lock()
	old := s.offers[entryID]
	delete(s.offers, entryID)
	if next != nil {
		s.offers[entryID] = next
	}
	hasHooks := false
	for _, o := range s.offers {
		hasHooks = hasHooks || len(o.spec.Hooks) > 0
	}
	s.hasHooks.Store(hasHooks)
	s.mu.Unlock()
	if old != nil {
		close(old.replaced)
		old.deciding.close()
		old.observing.close()
	}
}

func (s *Scheduler) inboxOf(entryID string) *inbox {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.inboxes[entryID] == nil {
		s.inboxes[entryID] = &inbox{toolCalls: make(chan *toolCall)}
	}
	return s.inboxes[entryID]
}

func (s *Scheduler) offerOf(entryID string) *offer {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.offers[entryID]
}

// Tools implements ops.ToolsAndHooks.
func (s *Scheduler) Tools() (tools []ops.Tool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, o := range s.offers {
		if slices.ContainsFunc(o.agentIDs, s.runsAnywhere) {
			tools = append(tools, o.spec.Tools...)
		}
	}
	slices.SortFunc(tools, func(a, b ops.Tool) int { return cmp.Compare(a.Name, b.Name) })
	return tools
}

// Hooks implements ops.ToolsAndHooks.
func (s *Scheduler) Hooks(name string) (hooks []ops.Hook) {
	if !s.hasHooks.Load() {
		return nil
	}
	s.mu.Lock()
	for entryID, o := range s.offers {
		hook := o.spec.hook(name)
		// A host that is stopping still takes sends, so its hooks outlast its agents.
		outlastsAgents := s.agents == nil && o.spec.Module != nil
		if hook != nil && (outlastsAgents || slices.ContainsFunc(o.agentIDs, s.runsAnywhere)) {
			hooks = append(hooks, ops.Hook{Plugin: entryID, Priority: hook.Priority, Caller: o.spec.Caller()})
		}
	}
	s.mu.Unlock()
	ops.SortHooks(hooks)
	return hooks
}
