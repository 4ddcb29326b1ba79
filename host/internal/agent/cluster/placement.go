package cluster

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/macp-host/macp-host/host/internal/agent/scheduler"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/host/internal/store/postgres"
)

// placement is an agent that this host could run.
type placement struct {
	trial *trial
	// added is set once Add has succeeded, and the agent may be offered.
	added atomic.Bool
	// moving is held while the agent is started or stopped, and guards the fields below.
	moving sync.Mutex
	spec   scheduler.Spec
	// lease is the host id under which the agent runs here, or empty.
	lease string
	// moved is when the lease last changed. An older view says nothing about the agent.
	moved   time.Time
	removed bool
	// noPoolUntil is when this host may next try to share the agent's conversations.
	noPoolUntil time.Time
}

// Add runs an agent if it belongs to this host's share and no other host runs it yet. Otherwise this host stands by for it.
func (m *Member) Add(ctx context.Context, spec scheduler.Spec) error {
	spec.Cluster = m
	p := &placement{spec: spec, moved: time.Now()}
	p.moving.Lock()
	defer p.moving.Unlock()
	m.mu.Lock()
	if m.membership == nil || m.stopping || m.placements[spec.AgentID] != nil {
		m.mu.Unlock()
		return scheduler.ErrCannotAdd
	}
	hostID, v := m.membership.id, m.view
	p.trial = cmp.Or(m.trials[spec.Module], new(trial))
	p.trial.users++
	m.trials[spec.Module] = p.trial
	m.placements[spec.AgentID] = p
	m.mu.Unlock()
	m.Standby(spec.AgentID, true)
	defer m.heartbeatNow.send()
	var err error
	if m.wantsLoop(spec.AgentID, hostID, v) {
		err = m.tryStart(ctx, p, hostID, false)
	}
	if err == nil && p.lease == "" && !p.trial.hooksTried.Swap(true) {
		err = m.CheckHooks(ctx, spec)
	}
	p.added.Store(err == nil)
	if err != nil {
		m.forget(p)
	}
	return err
}

// tryStart starts an agent if this host gets the lease. If the database is unreachable, the next rebalance tries again.
func (m *Member) tryStart(ctx context.Context, p *placement, hostID string, takingOver bool) error {
	spec := p.spec
	taken, err := m.store.TakeLease(ctx, spec.AgentID, hostID)
	p.moved = time.Now()
	if errors.Is(err, store.ErrUnavailable) || errors.Is(err, store.ErrInDoubt) {
		return nil
	}
	if !taken {
		return err
	}
	spec.Lease = hostID
	if err := m.start(ctx, p.trial, spec, takingOver); err != nil {
		m.release(spec.AgentID, hostID)
		return err
	}
	p.lease = hostID
	return nil
}

// release gives up a lease. If that fails, the next rebalance tries again.
func (m *Member) release(agentID, hostID string) {
	ctx, cancel := context.WithTimeout(m.serving, leaseTerm)
	defer cancel()
	_ = m.store.ReleaseLease(ctx, agentID, hostID, postgres.ClusterChanged)
}

func (m *Member) forget(p *placement) {
	p.removed = true
	m.Standby(p.spec.AgentID, false)
	m.change(func() {
		delete(m.placements, p.spec.AgentID)
		p.trial.users--
		if p.trial.users == 0 {
			delete(m.trials, p.spec.Module)
		}
	})
}

// Remove stops agents, and this host no longer stands by for them.
func (m *Member) Remove(grace time.Duration, agentIDs ...string) {
	var all sync.WaitGroup
	for _, agentID := range agentIDs {
		m.mu.Lock()
		p := m.placements[agentID]
		m.mu.Unlock()
		if p == nil {
			continue
		}
		all.Go(func() {
			p.moving.Lock()
			defer p.moving.Unlock()
			if !p.removed {
				m.stopAll(p, grace)
				m.forget(p)
			}
		})
	}
	all.Wait()
}

// stopAll stops an agent's loop and its pool.
func (m *Member) stopAll(p *placement, grace time.Duration) {
	m.Scheduler.Remove(grace, p.spec.AgentID)
	m.stopAndRelease(p, 0)
}

// stopAndRelease stops an agent's loop.
func (m *Member) stopAndRelease(p *placement, grace time.Duration) {
	if p.lease != "" {
		m.RemoveLoop(grace, p.spec.AgentID)
		m.release(p.spec.AgentID, p.lease)
		p.lease, p.moved = "", time.Now()
	}
}

// Activity reports on an agent that this host could run.
func (m *Member) Activity(agentID string) (activity scheduler.Activity, found bool) {
	if activity, here := m.Scheduler.Activity(agentID); here {
		return activity, true
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	p := m.placements[agentID]
	if p == nil || m.stopping {
		return scheduler.Activity{}, false
	}
	if m.view.stopped[agentID] {
		return scheduler.Activity{Deregistered: true}, true
	}
	activity = scheduler.Activity{Standby: true, Host: m.view.leases[agentID]}
	if f := p.trial.failure.Load(); f != nil {
		activity.PausedBecause = fmt.Sprintf("it did not start on this host: %.1000v", f.cause)
	}
	return activity, true
}

func (m *Member) runPlacement() {
	for {
		select {
		case <-m.serving.Done():
			return
		case <-m.placeNow:
			m.rebalance()
		}
	}
}

// rebalance starts and stops agents to match the view. Each move runs in its own goroutine.
func (m *Member) rebalance() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.stopping {
		return
	}
	hostID, v := m.membership.id, m.view
	for _, p := range m.placements {
		if !p.moving.TryLock() {
			continue
		}
		move := m.moveFor(p, hostID, v)
		if move == nil {
			move = m.poolMoveFor(p, v)
		}
		if move == nil {
			p.moving.Unlock()
			continue
		}
		m.work.Go(func() {
			defer p.moving.Unlock()
			move()
		})
	}
	// Release the leases of agents that this host no longer has.
	for name, holder := range v.leases {
		if holder == hostID && m.placements[name] == nil && m.expected[name] == 0 && !strings.HasPrefix(name, bus.HostPrefix) {
			m.work.Go(func() { m.release(name, hostID) })
		}
	}
}

// moveFor returns nil if the agent is where it should be.
func (m *Member) moveFor(p *placement, hostID string, v *view) func() {
	agentID := p.spec.AgentID
	current := v.readAt.After(p.moved)
	if current {
		m.Standby(agentID, !v.stopped[agentID])
	}
	holder := v.leases[agentID]
	wanted := !v.stopped[agentID] && m.wantsLoop(agentID, hostID, v)
	if f := p.trial.failure.Load(); f != nil && p.lease == "" {
		wanted = wanted && !v.offers(agentID) && time.Since(f.at) > leaseTerm
	}
	switch {
	case p.lease != "" && (p.lease != hostID || current && holder != hostID):
		return func() { m.stopAndRelease(p, 0) } // the lease is lost, so nothing that the agent does can commit
	case !current:
	case p.lease != "" && !wanted:
		return func() {
			m.log.Debug("an agent leaves this host", "agent", agentID)
			m.stopAndRelease(p, m.moveGrace(p))
		}
	case p.lease == "" && wanted && (holder == "" || holder == hostID):
		return func() { m.takeOver(p, hostID) }
	case p.lease == "" && holder == hostID:
		return func() { m.release(agentID, hostID) }
	}
	return nil
}

func (m *Member) takeOver(p *placement, hostID string) {
	err := m.tryStart(m.serving, p, hostID, true)
	if err != nil && m.serving.Err() == nil && p.trial.failure.Load() == nil {
		m.log.Warn("cannot take over an agent", "agent", p.spec.AgentID, "error", err)
	} else if p.lease != "" {
		m.log.Debug("an agent runs on this host", "agent", p.spec.AgentID)
	}
}

// moveGrace is long enough for any call to finish, since a move is not urgent.
func (m *Member) moveGrace(p *placement) time.Duration {
	return max(m.grace, time.Duration(p.spec.Limits.TimeoutMs)*time.Millisecond)
}
