// Package cluster lets the hosts of one PostgreSQL bus share its plugins. Each
// host says what it could run, and all work out from that who runs what. They
// need not agree: a lease in the database decides, and fences every outcome.
package cluster

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/macp-host/macp-host/host/internal/agent/scheduler"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/runtime"
	"github.com/macp-host/macp-host/host/internal/store/postgres"
)

const (
	// term is how long a silent host keeps its leases.
	term         = 5 * time.Second
	beatInterval = time.Second
)

// Member is a scheduler that runs only this host's share of its agents, and
// reaches the tools and hooks of other hosts. Until Join it only looks on.
type Member struct {
	*scheduler.Scheduler
	store *postgres.Store
	bus   *bus.Bus
	log   *slog.Logger
	// grace is how long an agent that is to move gets to finish its call.
	grace time.Duration

	// beating is held through a beat. These are its own.
	beating   sync.Mutex
	published []byte
	// wary is until when no other host counts as lapsed. A host that was cut off knows that they may have been too.
	wary, lastBeat time.Time

	beatNow, placeNow, callsNow poke
	observations                chan postgres.Call
	missed                      rate.Sometimes

	// open ends at Close, and serving at the end of Stop.
	open, serving     context.Context
	shut, stopServing func()
	routines, work    sync.WaitGroup

	mu sync.Mutex
	// life is nil while this is no member.
	life     *life
	stopping bool
	view     *view
	places   map[string]*place
	entries  map[string]offeredPlugin
	trials   map[runtime.Module]*trial
	// expected counts, by agent, the reloads that are about to add it again.
	expected map[string]int
	offered  map[string]bool
}

// life is a stretch under one id. A host that was struck off comes back under another, and so with no lease.
type life struct {
	context.Context
	end func()
	id  string
	// listed is set once its row is there.
	listed bool
}

// poke is a signal that does not queue up.
type poke chan struct{}

func (p poke) send() {
	select {
	case p <- struct{}{}:
	default:
	}
}

// New reads the roll, and keeps it fresh until Close.
func New(ctx context.Context, s *postgres.Store, b *bus.Bus, local *scheduler.Scheduler, log *slog.Logger, grace time.Duration) (*Member, error) {
	m := &Member{
		Scheduler: local, store: s, bus: b, log: log, grace: grace, view: &view{}, lastBeat: time.Now(),
		beatNow: make(poke, 1), placeNow: make(poke, 1), callsNow: make(poke, 1), observations: make(chan postgres.Call, maxObservations),
		places: map[string]*place{}, entries: map[string]offeredPlugin{}, trials: map[runtime.Module]*trial{}, expected: map[string]int{}, missed: rate.Sometimes{Interval: time.Minute},
	}
	if err := m.beat(ctx); err != nil {
		return nil, err
	}
	m.open, m.shut = context.WithCancel(context.Background())
	m.serving, m.stopServing = context.WithCancel(m.open)
	m.routines.Go(m.keepBeating)
	m.routines.Go(m.postObservations)
	return m, nil
}

// Join puts this host on the roll.
func (m *Member) Join(ctx context.Context) error {
	m.mu.Lock()
	if m.life == nil && !m.stopping {
		m.life = m.newLife()
		m.work.Go(m.keepPlacing)
		m.work.Go(m.takeCalls)
	}
	listed := m.life == nil || m.life.listed
	if m.mu.Unlock(); listed {
		return nil
	}
	return m.beat(ctx)
}

// newLife has an id by which an operator can find the process.
func (m *Member) newLife() *life {
	machine, _ := os.Hostname()
	l := &life{id: fmt.Sprintf("%s/%d/%s", machine, os.Getpid(), strings.ToLower(rand.Text()[:8]))}
	l.Context, l.end = context.WithCancel(context.Background())
	calls := postgres.CallsFor(l.id)
	unsubscribe := m.bus.Subscribe(calls.AgentID, m.callsNow.on)
	cancel := l.end
	l.end = func() { cancel(); unsubscribe() }
	return l
}

// Stop stops the agents and leaves the roll.
func (m *Member) Stop(grace time.Duration) {
	m.mu.Lock()
	m.stopping = true
	places := slices.Collect(maps.Values(m.places))
	m.mu.Unlock()
	if m.HasOtherHosts() {
		m.handOver(places, grace)
	}
	m.Scheduler.Stop(grace)
	m.stopServing()
	m.work.Wait()

	m.beating.Lock()
	defer m.beating.Unlock()
	m.mu.Lock()
	last := m.life
	m.life = nil
	if m.mu.Unlock(); last == nil {
		return
	}
	last.end()
	ctx, cancel := context.WithTimeout(context.Background(), term)
	defer cancel()
	if err := m.store.Leave(ctx, last.id); err != nil {
		m.log.Warn("cannot leave the cluster; this host's leases will lapse", "error", err)
	}
}

// handOver gives up each agent as soon as it is out of its call, so that none waits for another.
func (m *Member) handOver(places []*place, grace time.Duration) {
	m.beatNow.send()
	// For those that were moving already.
	defer time.AfterFunc(grace, func() {
		m.stopServing()
		m.Scheduler.Stop(0)
	}).Stop()
	var all sync.WaitGroup
	for _, p := range places {
		all.Go(func() {
			p.moving.Lock()
			defer p.moving.Unlock()
			m.giveUp(p, grace)
		})
	}
	all.Wait()
}

// Close comes after Stop.
func (m *Member) Close() {
	m.shut()
	m.routines.Wait()
}
