package scheduler

import (
	"context"
	"errors"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
)

// addPool runs an agent's conversations, unless this host does so already or is removing the agent.
func (s *Scheduler) addPool(spec Spec, r *resources, declared abi.StartOutput) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.agents == nil || s.pools[spec.AgentID] != nil || s.removing[spec.AgentID] > 0 {
		return
	}
	p := newPool(s, spec, r, declared)
	s.pools[spec.AgentID] = p
	go p.run()
}

// ErrNotConcurrent is the error of AddPool for a plugin that handles one call at a time.
var ErrNotConcurrent = errors.New("this version of the plugin is not concurrent")

// AddPool has this host share the conversations of an agent whose loop runs on another host.
func (s *Scheduler) AddPool(ctx context.Context, spec Spec) error {
	spec.Lease = ""
	g := newGuest(&spec, s.newResources(&spec))
	defer g.closeInstance()
	if err := g.start(ctx, spec.Caller()); err != nil {
		return err
	}
	if !g.takesConversations() {
		return ErrNotConcurrent
	}
	s.addPool(spec, g.resources, g.declared)
	return nil
}

// HasPool reports whether this host runs conversations of an agent.
func (s *Scheduler) HasPool(agentID string) bool { return s.pool(agentID) != nil }

func (s *Scheduler) pool(agentID string) *pool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.pools[agentID]
}

// WakePools has each pool look for work, as after a change in the cluster.
func (s *Scheduler) WakePools() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range s.pools {
		signal(p.woken)
	}
}

// RemovePool stops this host's pool of an agent in the way that Stop does.
func (s *Scheduler) RemovePool(grace time.Duration, agentID string) {
	s.mu.Lock()
	p := s.pools[agentID]
	delete(s.pools, agentID)
	s.mu.Unlock()
	if p != nil {
		s.stop([]stoppable{p}, grace)
	}
}

// deregisterPool stops an agent one of whose conversations has called deregister.
func (s *Scheduler) deregisterPool(p *pool) {
	agentID := p.spec.AgentID
	if a := s.agent(agentID); a != nil {
		a.mustDeregister.Store(true)
		a.wake()
		return
	}
	s.RemovePool(0, agentID)
	// After a failure, the host that runs the agent's loop ends the session at its next load.
	_ = s.options.Bus.Write(s.grace, func(t *bus.Tx) error { return t.EndPluginSession(agentID) })
}
