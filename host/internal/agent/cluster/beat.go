package cluster

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/host/internal/store/postgres"
	"github.com/macp-host/macp-host/internal/sleep"
)

func (p poke) on(store.Event) { p.send() }

func (m *Member) keepBeating() {
	defer m.bus.Subscribe(postgres.ClusterChanged.AgentID, m.beatNow.on)()
	tick := time.NewTicker(beatInterval)
	defer tick.Stop()
	for failing := false; ; {
		select {
		case <-m.open.Done():
			return
		case <-tick.C:
		case <-m.beatNow:
		}
		switch err := m.beat(m.open); {
		case m.open.Err() != nil:
		case err != nil && !failing:
			m.log.Warn("the database is out of reach; trying again", "error", err)
			failing = true
		case err == nil && failing:
			m.log.Info("the database is back")
			failing = false
		}
		// A thousand agents that start together make a few beats.
		sleep.For(m.open, beatInterval/20)
	}
}

// beat renews this host's row, publishes its offer and reads the roll.
func (m *Member) beat(ctx context.Context) error {
	m.beating.Lock()
	defer m.beating.Unlock()
	ctx, cancel := context.WithTimeout(ctx, term)
	defer cancel()

	asked := time.Now()
	m.mu.Lock()
	life, last := m.life, m.view
	beat := postgres.Heartbeat{Term: term, Known: last.revisions()}
	if life != nil {
		beat.HostID, beat.First = life.id, !life.listed
		if offer := m.encodeOffer(); beat.First || !bytes.Equal(offer, m.published) {
			beat.Offer = offer
		}
	}
	m.mu.Unlock()
	roll, err := m.store.Heartbeat(ctx, beat)
	if err != nil {
		return err
	}
	if beat.Offer != nil {
		m.published = beat.Offer
	}
	now := time.Now()
	if now.Sub(m.lastBeat) > term/2 {
		m.wary = now.Add(term)
	}
	m.lastBeat = now
	trusting := now.After(m.wary)
	// A member keeps a lapsed host in view until it is struck off, since its leases hold until then.
	next := last.next(roll, beat.HostID, asked, life == nil && trusting)

	m.mu.Lock()
	if m.view = next; life != nil {
		if life.listed = true; !slices.ContainsFunc(roll.Hosts, func(h postgres.Host) bool { return h.ID == life.id }) {
			m.log.Warn("this host was silent for too long and has lost its leases; it joins again")
			life.end()
			m.life = m.newLife()
			m.beatNow.send()
		}
	}
	m.mu.Unlock()
	m.placeNow.send()
	if life != nil && trusting {
		m.reap(ctx, roll)
	}
	return nil
}

func (m *Member) reap(ctx context.Context, roll postgres.ClusterState) {
	if i := slices.IndexFunc(roll.Hosts, func(h postgres.Host) bool { return h.Lapsed }); i >= 0 {
		m.log.Warn("a host has gone silent and loses its leases", "host", roll.Hosts[i].ID)
		if err := m.store.EvictLapsed(ctx, term); err != nil {
			m.log.Warn("cannot strike off a host", "error", err)
			return
		}
		m.beatNow.send()
	}
}
