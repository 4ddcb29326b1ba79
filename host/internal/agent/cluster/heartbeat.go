package cluster

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/macp-host/macp-host/host/internal/store/postgres"
	"github.com/macp-host/macp-host/internal/sleep"
)

func (m *Member) runHeartbeats() {
	defer m.bus.Subscribe(postgres.ClusterChanged.AgentID, m.heartbeatNow.onEvent)()
	tick := time.NewTicker(heartbeatInterval)
	defer tick.Stop()
	for failing := false; ; {
		select {
		case <-m.open.Done():
			return
		case <-tick.C:
		case <-m.heartbeatNow:
		}
		err := m.heartbeat(m.open)
		switch {
		case m.open.Err() != nil:
		case err != nil && !failing:
			m.log.Warn("the database is unreachable; trying again", "error", err)
			failing = true
		case err == nil && failing:
			m.log.Info("the database is back")
			failing = false
		}
		// Pause, so that a thousand agents that start together cause only a few heartbeats.
		sleep.For(m.open, heartbeatInterval/20)
	}
}

// heartbeat renews this host's row, publishes its offer and reads the list of hosts.
func (m *Member) heartbeat(ctx context.Context) error {
	m.heartbeatMu.Lock()
	defer m.heartbeatMu.Unlock()
	ctx, cancel := context.WithTimeout(ctx, leaseTerm)
	defer cancel()

	readAt := time.Now()
	m.mu.Lock()
	self, last := m.membership, m.view
	beat := postgres.Heartbeat{Term: leaseTerm, Known: last.revisions()}
	if self != nil {
		beat.HostID = self.id
		beat.First = !self.listed
		if offer := m.encodeOffer(); beat.First || !bytes.Equal(offer, m.published) {
			beat.Offer = offer
		}
	}
	m.mu.Unlock()
	state, err := m.store.Heartbeat(ctx, beat)
	if err != nil {
		return err
	}
	if beat.Offer != nil {
		m.published = beat.Offer
	}
	now := time.Now()
	if now.Sub(m.lastHeartbeat) > leaseTerm/2 {
		m.noEvictionUntil = now.Add(leaseTerm)
	}
	m.lastHeartbeat = now
	trustLapsed := now.After(m.noEvictionUntil)
	// A member keeps a lapsed host in view until that host is evicted, since its leases hold until then.
	next := last.next(state, beat.HostID, readAt, self == nil && trustLapsed)

	m.mu.Lock()
	m.view = next
	if self != nil {
		self.listed = true
		m.rejoinIfEvicted(self, state)
	}
	m.mu.Unlock()
	m.placeNow.send()
	if next.differsFrom(last) {
		m.WakePools()
	}
	if self != nil && trustLapsed {
		m.evictLapsed(ctx, state)
	}
	return nil
}

// rejoinIfEvicted starts a new membership if another host has evicted this one. The caller holds mu.
func (m *Member) rejoinIfEvicted(self *membership, state postgres.ClusterState) {
	if slices.ContainsFunc(state.Hosts, func(h postgres.HostRow) bool { return h.ID == self.id }) {
		return
	}
	m.log.Warn("this host was silent for too long and has lost its leases; it joins again")
	self.end()
	m.membership = m.newMembership()
	m.heartbeatNow.send()
}

func (m *Member) evictLapsed(ctx context.Context, state postgres.ClusterState) {
	if i := slices.IndexFunc(state.Hosts, func(h postgres.HostRow) bool { return h.Lapsed }); i >= 0 {
		m.log.Warn("a host has gone silent and loses its leases", "host", state.Hosts[i].ID)
		if err := m.store.EvictLapsed(ctx, leaseTerm); err != nil {
			m.log.Warn("cannot evict a host", "error", err)
			return
		}
		m.heartbeatNow.send()
	}
}
