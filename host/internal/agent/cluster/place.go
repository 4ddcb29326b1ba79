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

// place is an agent that this host could run.
type place struct {
	trial *trial
	// added is set once Add has found no fault, and it may be offered.
	added atomic.Bool
	// moving is held while it is started or stopped, and guards the rest.
	moving sync.Mutex
	spec   scheduler.Spec
	// lease is the id under which it runs here, or empty.
	lease string
	// moved is when its lease last changed. An older view says nothing about it.
	moved   time.Time
	removed bool
}

// Add runs an agent if it falls to this host and no other has it yet. Otherwise it stands by.
func (m *Member) Add(ctx context.Context, spec scheduler.Spec) error {
	p := &place{spec: spec, moved: time.Now()}
	p.moving.Lock()
	defer p.moving.Unlock()
	m.mu.Lock()
	if m.life == nil || m.stopping || m.places[spec.AgentID] != nil {
		m.mu.Unlock()
		return scheduler.ErrCannotAdd
	}
	id, v := m.life.id, m.view
	p.trial = cmp.Or(m.trials[spec.Module], new(trial))
	m.places[spec.AgentID], m.trials[spec.Module], p.trial.users = p, p.trial, p.trial.users+1
	m.mu.Unlock()
	m.Standby(spec.AgentID, true)
	defer m.beatNow.send()
	var err error
	if v.prefers(id, spec.AgentID) {
		err = m.take(ctx, p, id, false)
	}
	if err == nil && p.lease == "" && !p.trial.hooksTried.Swap(true) {
		err = m.CheckHooks(ctx, spec)
	}
	if p.added.Store(err == nil); err != nil {
		m.forget(p)
	}
	return err
}

// take starts an agent if it gets the lease. If the database is away, the next placing tries again.
func (m *Member) take(ctx context.Context, p *place, id string, takingOver bool) error {
	spec := p.spec
	taken, err := m.store.TakeLease(ctx, spec.AgentID, id)
	if p.moved = time.Now(); errors.Is(err, store.ErrUnavailable) || errors.Is(err, store.ErrInDoubt) {
		return nil
	} else if !taken {
		return err
	}
	spec.Lease = id
	if err := m.start(ctx, p.trial, spec, takingOver); err != nil {
		m.release(spec.AgentID, id)
		return err
	}
	p.lease = id
	return nil
}

// release leaves a failure to the next placing.
func (m *Member) release(agentID, id string) {
	ctx, cancel := context.WithTimeout(m.serving, term)
	defer cancel()
	_ = m.store.ReleaseLease(ctx, agentID, id, postgres.ClusterChanged)
}

func (m *Member) forget(p *place) {
	p.removed = true
	m.Standby(p.spec.AgentID, false)
	m.change(func() {
		delete(m.places, p.spec.AgentID)
		if p.trial.users--; p.trial.users == 0 {
			delete(m.trials, p.spec.Module)
		}
	})
}

// Remove stops agents, and this host no longer stands by for them.
func (m *Member) Remove(grace time.Duration, agentIDs ...string) {
	var all sync.WaitGroup
	for _, agentID := range agentIDs {
		m.mu.Lock()
		p := m.places[agentID]
		if m.mu.Unlock(); p != nil {
			all.Go(func() {
				p.moving.Lock()
				defer p.moving.Unlock()
				if !p.removed {
					m.giveUp(p, grace)
					m.forget(p)
				}
			})
		}
	}
	all.Wait()
}

func (m *Member) giveUp(p *place, grace time.Duration) {
	if p.lease != "" {
		m.Scheduler.Remove(grace, p.spec.AgentID)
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
	p := m.places[agentID]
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

func (m *Member) keepPlacing() {
	for {
		select {
		case <-m.serving.Done():
			return
		case <-m.placeNow:
			m.place()
		}
	}
}

// place starts each move that the view calls for. None waits for another.
func (m *Member) place() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.stopping {
		return
	}
	id, v := m.life.id, m.view
	for _, p := range m.places {
		if !p.moving.TryLock() {
			continue
		}
		if move := m.moveFor(p, id, v); move == nil {
			p.moving.Unlock()
		} else {
			m.work.Go(func() {
				defer p.moving.Unlock()
				move()
			})
		}
	}
	for name, holder := range v.leases {
		if holder == id && m.places[name] == nil && m.expected[name] == 0 && !strings.HasPrefix(name, bus.HostPrefix) {
			m.work.Go(func() { m.release(name, id) })
		}
	}
}

// moveFor returns nil if the agent is where it should be.
func (m *Member) moveFor(p *place, id string, v *view) func() {
	agentID := p.spec.AgentID
	current := v.asked.After(p.moved)
	if current {
		m.Standby(agentID, !v.stopped[agentID])
	}
	holder, wanted := v.leases[agentID], !v.stopped[agentID] && v.prefers(id, agentID)
	if f := p.trial.failure.Load(); f != nil && p.lease == "" {
		wanted = wanted && !v.offers(agentID) && time.Since(f.at) > term
	}
	switch {
	case p.lease != "" && (p.lease != id || current && holder != id):
		return func() { m.giveUp(p, 0) } // nothing that it does can commit
	case !current:
	case p.lease != "" && !wanted:
		return func() {
			m.log.Debug("an agent leaves this host", "agent", agentID)
			m.giveUp(p, m.moveGrace(p))
		}
	case p.lease == "" && wanted && (holder == "" || holder == id):
		return func() {
			if err := m.take(m.serving, p, id, true); err != nil && m.serving.Err() == nil && p.trial.failure.Load() == nil {
				m.log.Warn("cannot take over an agent", "agent", agentID, "error", err)
			} else if p.lease != "" {
				m.log.Debug("an agent runs on this host", "agent", agentID)
			}
		}
	case p.lease == "" && holder == id:
		return func() { m.release(agentID, id) }
	}
	return nil
}

// moveGrace lets any call finish, since nothing presses.
func (m *Member) moveGrace(p *place) time.Duration {
	return max(m.grace, time.Duration(p.spec.Limits.TimeoutMs)*time.Millisecond)
}
