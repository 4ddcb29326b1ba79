// Package cluster lets the hosts of one PostgreSQL bus share its plugins. Each
// host publishes an offer of the agents that it could run, and computes from all the offers which
// agents are its share. The hosts need not agree: a lease in the database decides, and fences every outcome.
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
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/host/internal/store/postgres"
)

const (
	// leaseTerm is how long a silent host keeps its leases.
	leaseTerm         = 5 * time.Second
	heartbeatInterval = time.Second
)

// Member is a scheduler that runs only this host's share of its agents, and
// reaches the tools and hooks of other hosts. Until Join it only observes the cluster.
type Member struct {
	*scheduler.Scheduler
	store *postgres.Store
	bus   *bus.Bus
	log   *slog.Logger
	// grace is how long an agent that is to move gets to finish its call.
	grace time.Duration

	// heartbeatMu is held during a heartbeat, and guards the fields below it.
	heartbeatMu sync.Mutex
	published   []byte
	// noEvictionUntil is when other hosts may count as lapsed again. If this host lost the database, they may have too.
	noEvictionUntil, lastHeartbeat time.Time

	heartbeatNow, placeNow, callsNow signal
	observations                     chan postgres.Call
	warnOfDrops                      rate.Sometimes

	// open ends at Close, and serving at the end of Stop.
	open, serving             context.Context
	stopRoutines, stopServing func()
	routines, work            sync.WaitGroup

	mu sync.Mutex
	// membership is nil before Join and after Stop.
	membership *membership
	stopping   bool
	view       *view
	placements map[string]*placement
	entries    map[string]offeredPlugin
	trials     map[runtime.Module]*trial
	// expected counts, by agent, the reloads that are about to add it again.
	expected map[string]int
	offered  map[string]bool
}

// membership is one stay in the cluster. An evicted host rejoins with a new id and no leases.
type membership struct {
	context.Context
	end func()
	id  string
	// listed is set once the host's row is in the database.
	listed bool
}

// signal wakes a goroutine. Sends that it has not yet received count as one.
type signal chan struct{}

func (s signal) onEvent(store.Event) { s.send() }

func (s signal) send() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// New reads the list of hosts, and keeps it up to date until Close.
func New(
	ctx context.Context, s *postgres.Store, b *bus.Bus, local *scheduler.Scheduler, log *slog.Logger, grace time.Duration,
) (*Member, error) {
	m := &Member{
		Scheduler:     local,
		store:         s,
		bus:           b,
		log:           log,
		grace:         grace,
		lastHeartbeat: time.Now(),
		heartbeatNow:  make(signal, 1),
		placeNow:      make(signal, 1),
		callsNow:      make(signal, 1),
		observations:  make(chan postgres.Call, maxObservations),
		warnOfDrops:   rate.Sometimes{Interval: time.Minute},
		view:          &view{},
		placements:    map[string]*placement{},
		entries:       map[string]offeredPlugin{},
		trials:        map[runtime.Module]*trial{},
		expected:      map[string]int{},
	}
	if err := m.heartbeat(ctx); err != nil {
		return nil, err
	}
	m.open, m.stopRoutines = context.WithCancel(context.Background())
	m.serving, m.stopServing = context.WithCancel(m.open)
	m.routines.Go(m.runHeartbeats)
	m.routines.Go(m.postObservations)
	return m, nil
}

// Join adds this host to the cluster.
func (m *Member) Join(ctx context.Context) error {
	m.mu.Lock()
	if m.membership == nil && !m.stopping {
		m.membership = m.newMembership()
		m.work.Go(m.runPlacement)
		m.work.Go(m.serveCalls)
	}
	listed := m.membership == nil || m.membership.listed
	m.mu.Unlock()
	if listed {
		return nil
	}
	return m.heartbeat(ctx)
}

// newMembership chooses an id by which an operator can find the process.
func (m *Member) newMembership() *membership {
	machine, _ := os.Hostname()
	id := fmt.Sprintf("%s/%d/%s", machine, os.Getpid(), strings.ToLower(rand.Text()[:8]))
	ctx, cancel := context.WithCancel(context.Background())
	unsubscribe := m.bus.Subscribe(postgres.CallsFor(id).AgentID, m.callsNow.onEvent)
	end := func() {
		cancel()
		unsubscribe()
	}
	return &membership{Context: ctx, id: id, end: end}
}

// Stop stops the agents and leaves the cluster.
func (m *Member) Stop(grace time.Duration) {
	m.mu.Lock()
	m.stopping = true
	placements := slices.Collect(maps.Values(m.placements))
	m.mu.Unlock()
	if m.HasOtherHosts() {
		m.handOver(placements, grace)
	}
	m.Scheduler.Stop(grace)
	m.stopServing()
	m.work.Wait()

	m.heartbeatMu.Lock()
	defer m.heartbeatMu.Unlock()
	m.mu.Lock()
	last := m.membership
	m.membership = nil
	m.mu.Unlock()
	if last == nil {
		return
	}
	last.end()
	ctx, cancel := context.WithTimeout(context.Background(), leaseTerm)
	defer cancel()
	if err := m.store.Leave(ctx, last.id); err != nil {
		m.log.Warn("cannot leave the cluster; this host's leases will expire", "error", err)
	}
}

// handOver releases each agent as soon as its own call has ended, so that no agent waits for another.
func (m *Member) handOver(placements []*placement, grace time.Duration) {
	m.heartbeatNow.send()
	// Agents that were already moving have a longer grace, which this cuts short.
	defer time.AfterFunc(grace, func() {
		m.stopServing()
		m.Scheduler.Stop(0)
	}).Stop()
	var all sync.WaitGroup
	for _, p := range placements {
		all.Go(func() {
			p.moving.Lock()
			defer p.moving.Unlock()
			m.stopAll(p, grace)
		})
	}
	all.Wait()
}

// Close stops the heartbeat. Call it after Stop.
func (m *Member) Close() {
	m.stopRoutines()
	m.routines.Wait()
}
