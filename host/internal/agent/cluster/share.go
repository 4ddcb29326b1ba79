package cluster

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/macp-host/macp-host/host/internal/agent/scheduler"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/host/internal/store/postgres"
)

// One host runs an agent's loop, with its timers, tools and runs. If the plugin is concurrent, every host that has it
// also runs a pool, under a lease of its own. A hash spreads the conversations over those hosts. Hosts need not agree
// on that: a turn's claim decides, and holds for as long as its host has its lease.

// sharePrefix starts the name of a pool's lease. The agent's id and the host's follow.
const sharePrefix = bus.HostPrefix + "pool "

func shareName(agentID, hostID string) string { return sharePrefix + agentID + " " + hostID }

// findSharers lists, by agent, the hosts that have a pool.
func findSharers(leases map[string]string) map[string][]string {
	sharers := map[string][]string{}
	for name, hostID := range leases {
		if rest, found := strings.CutPrefix(name, sharePrefix); found {
			agentID := strings.TrimSuffix(rest, " "+hostID)
			sharers[agentID] = append(sharers[agentID], hostID)
		}
	}
	return sharers
}

// otherSharers lists the other hosts that have a pool of an agent and take new work.
func (v *view) otherSharers(agentID string) []string {
	return slices.DeleteFunc(slices.Clone(v.sharers[agentID]), func(hostID string) bool {
		return v.others[hostID] == nil || !v.others[hostID].agents[agentID]
	})
}

// share implements scheduler.Share.
type share struct {
	*Lease
	agentID string
}

// JoinAgent implements scheduler.Cluster.
func (m *Member) JoinAgent(ctx context.Context, agentID string) (scheduler.Share, error) {
	m.mu.Lock()
	self := m.membership
	m.mu.Unlock()
	if self == nil {
		return nil, errNotListed
	}
	// The lease outlives ctx, so that it can still be released after the pool has abandoned its work.
	lease, err := m.holdUntil(ctx, m.serving, shareName(agentID, self.id))
	if err == nil && (lease == nil || lease.hostID != self.id) {
		err = errNotListed
	}
	if err != nil {
		return nil, err
	}
	return share{lease, agentID}, nil
}

var errNotListed = errors.New("this host is not in the cluster's list yet")

func (s share) Host() string { return s.hostID }

func (s share) Lost() bool { return s.Err() != nil }

func (s share) Prefers() func(store.Conversation) bool {
	others := s.member.currentView().otherSharers(s.agentID)
	return func(c store.Conversation) bool { return scoresHighest(s.hostID, others, string(c)) }
}

func scoresHighest(self string, others []string, key string) bool {
	if len(others) == 0 {
		return true
	}
	own := score(self, key)
	return !slices.ContainsFunc(others, func(hostID string) bool { return score(hostID, key) > own })
}

func (s share) IsHeldBy(t *bus.Tx, hostID string) (bool, error) {
	return postgres.HasLease(t.Tx, shareName(s.agentID, hostID), hostID)
}

// Release tries for one lease term. A lease that is left over ends when the host leaves, or serves this host's next pool.
func (s share) Release() {
	defer time.AfterFunc(leaseTerm, s.end).Stop()
	s.Lease.Release()
}

// poolMoveFor returns nil if this host has a pool of the agent exactly when it should.
func (m *Member) poolMoveFor(p *placement, v *view) func() {
	agentID := p.spec.AgentID
	hasPool := m.HasPool(agentID)
	switch {
	case hasPool && v.stopped[agentID]:
		return func() { m.RemovePool(0, agentID) }
	case hasPool, p.lease != "", v.stopped[agentID], time.Now().Before(p.noPoolUntil), len(v.otherSharers(agentID)) == 0:
		return nil
	}
	return func() {
		err := m.AddPool(m.serving, p.spec)
		switch {
		case errors.Is(err, scheduler.ErrNotConcurrent):
			p.noPoolUntil = time.Now().AddDate(100, 0, 0)
		case err != nil && m.serving.Err() == nil:
			m.log.Warn("a plugin did not start on this host, which leaves its conversations to others", "agent", agentID, "error", err)
			p.noPoolUntil = time.Now().Add(time.Minute)
		}
	}
}

// wantsLoop reports whether this host is the one to run an agent's loop. While any host has a pool, only
// those with one may. Otherwise a version that is not concurrent could take messages that a pool is working on.
func (m *Member) wantsLoop(agentID, hostID string, v *view) bool {
	others := v.otherSharers(agentID)
	if hasPool := m.HasPool(agentID); hasPool || len(others) > 0 {
		return hasPool && scoresHighest(hostID, others, agentID)
	}
	return v.prefers(hostID, agentID)
}
