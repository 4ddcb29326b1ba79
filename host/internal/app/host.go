package app

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/macp-host/macp-host/host/internal/agent/cluster"
	"github.com/macp-host/macp-host/host/internal/agent/journal"
	"github.com/macp-host/macp-host/host/internal/agent/scheduler"
	"github.com/macp-host/macp-host/host/internal/api"
	"github.com/macp-host/macp-host/host/internal/api/assistant"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/bus/workspace"
	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/host/internal/ops"
	"github.com/macp-host/macp-host/host/internal/ops/admin"
	"github.com/macp-host/macp-host/host/internal/ops/audit"
	"github.com/macp-host/macp-host/host/internal/plugin/catalog"
	"github.com/macp-host/macp-host/host/internal/plugin/hostlock"
	"github.com/macp-host/macp-host/host/internal/plugin/lifecycle"
	"github.com/macp-host/macp-host/host/internal/plugin/reconcile"
	"github.com/macp-host/macp-host/host/internal/runs"
	"github.com/macp-host/macp-host/host/internal/runtime"
	"github.com/macp-host/macp-host/host/internal/runtime/wasm"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/host/internal/store/postgres"
	"github.com/macp-host/macp-host/host/internal/store/sqlite"
)

// Host is an open bus with all its parts. It is safe for concurrent use.
type Host struct {
	api.Services

	options   Options
	log       *slog.Logger
	store     store.Store
	scheduler agentRunner
	ownership *hostlock.Ownership

	// draining ends when the host starts to shut down.
	draining   context.Context
	startDrain context.CancelFunc
	// started is set by Start. Until then another process may be running the plugins.
	started atomic.Bool
	// mu keeps Start from adding to jobs while Drain waits for them.
	mu   sync.Mutex
	jobs sync.WaitGroup

	drainOnce sync.Once
	closeOnce sync.Once
	closeErr  error
}

// agentRunner is the scheduler, or the member of a cluster that wraps it.
type agentRunner interface {
	lifecycle.Scheduler
	ops.ToolsAndHooks
	Start()
	Stop(grace time.Duration)
	MayHoldMessages(agentID string) bool
}

// Open opens the bus and assembles the host. It runs no plugin, and any number of processes may do it.
func Open(ctx context.Context, options Options) (*Host, error) {
	h := &Host{options: options.withDefaults()}
	h.Logs = new(lifecycle.Logs)
	h.log = slog.New(h.Logs.Tee(h.options.Log.Handler()))
	var err error
	h.store, err = h.openStore(ctx)
	if err != nil {
		return nil, err
	}
	b := bus.New(h.store, h.log, time.Now)
	b.DropJournals = h.options.Turns.KeepFor() == 0
	if err := h.newScheduler(ctx, b); err != nil {
		return nil, errors.Join(err, h.store.Close())
	}
	h.draining, h.startDrain = context.WithCancel(context.Background())
	h.ownership = hostlock.NewOwnership(h.options.DB, b, h.Cluster)
	h.newServices(b)
	h.jobs.Go(h.watchFiles)
	return h, nil
}

func (h *Host) openStore(ctx context.Context) (store.Store, error) {
	tuning := h.options.Store
	if h.options.URL != "" {
		return postgres.Open(ctx, h.options.URL, postgres.Options{Relaxed: tuning.Relaxed})
	}
	tuning.Log = h.log
	if h.options.CacheDir != "" {
		tuning.RescueDir = filepath.Join(h.options.CacheDir, "rescued") // not in the project, which the operator may be deleting
	}
	return sqlite.Open(ctx, h.options.DB, tuning)
}

func (h *Host) newScheduler(ctx context.Context, b *bus.Bus) (err error) {
	local := scheduler.New(scheduler.Options{
		Bus:       b,
		Log:       h.log,
		Timing:    h.options.Timing,
		Runs:      runs.PluginSeats{},
		Workspace: watchBacklog{},
	})
	shared, isShared := h.store.(*postgres.Store)
	if !isShared {
		h.scheduler = local
		return nil
	}
	h.Cluster, err = cluster.New(ctx, shared, b, local, h.log, h.options.Grace)
	h.scheduler = h.Cluster
	return err
}

// watchBacklog implements scheduler.Workspace.
type watchBacklog struct{}

func (watchBacklog) CatchUp(t *bus.Tx, agentID string) error { return workspace.CatchUp(t, agentID) }

func (h *Host) newServices(b *bus.Bus) {
	h.Ops = ops.New(ops.Options{
		Bus:            b,
		Closing:        h.draining,
		DefaultChannel: h.options.DefaultChannel,
		Vault:          h.options.Vault,
		Private:        h.options.privateFiles(),
		Audit:          audit.New(b, h.log),
		Runs:           runs.Operations{},
		ToolsAndHooks:  h.scheduler,
		Guards:         ops.NewGuards(b),
	})
	h.Plugins = lifecycle.New(lifecycle.Options{
		Ops:       h.Ops,
		Scheduler: h.scheduler,
		Cluster:   h.Cluster,
		Ownership: h.ownership,
		Runtimes:  h.runtimes(),
		Project:   h.options.Project,
		Getenv:    h.options.Getenv,
		Grace:     h.options.Grace,
		Log:       h.log,
	})
	h.Tokens = admin.Tokens{Ops: h.Ops}
	h.DeadLetters = admin.DeadLetters{Bus: b}
	h.Conversations = admin.Conversations{Bus: b}
	h.Turns = journal.Service{Bus: b}
	h.Reports = admin.Reports{Ops: h.Ops, Hosts: h.Cluster.Hosts, IsLoaded: h.Plugins.IsLoaded}
	h.Maintenance = admin.NewMaintenance(h.Ops, h.store, h.mayBeInCall)
	h.Assistants = assistant.Service{Dispatcher: h.Ops, Plugins: h.Plugins}
}

// runtimes returns the runtimes by the name that a plugin's package gives.
func (h *Host) runtimes() map[string]runtime.Runtime {
	runtimes := map[string]runtime.Runtime{
		catalog.RuntimeWasm: wasm.New(h.options.Sandbox, config.CodeDir(h.options.CacheDir), h.log),
	}
	maps.Copy(runtimes, h.options.Runtimes)
	return runtimes
}

// mayBeInCall reports whether a plugin, in this process or another, could be working on a session's messages.
func (h *Host) mayBeInCall(s *store.Session) bool {
	return s.Hosted() && (!h.started.Load() || s.Lease != "" || h.scheduler.MayHoldMessages(s.AgentID))
}

// Reconciler returns a reconciler of this host's plugins with a project's files.
func (h *Host) Reconciler(options reconcile.Options) *reconcile.Reconciler {
	options.Plugins = h.Plugins
	options.Guards = h.Ops.Guards
	options.Ownership = h.ownership
	options.InCluster = h.Cluster != nil
	options.Log = h.log
	return reconcile.New(options)
}

// Own makes this process a host that runs plugins, until Close. On an SQLite file, only one process can be.
func (h *Host) Own(ctx context.Context) error {
	if h.draining.Err() != nil {
		return ops.Closing()
	}
	return h.ownership.Claim(ctx)
}

// Start lets plugins take work, including those that are loaded later, and starts the background jobs.
func (h *Host) Start() {
	h.Ops.Bus.ConfirmServing()
	startedBefore := h.started.Swap(true)
	h.scheduler.Start()
	h.mu.Lock()
	defer h.mu.Unlock()
	if !startedBefore && h.draining.Err() == nil {
		h.jobs.Go(h.sweep)
		h.jobs.Go(h.enforceRetention)
		h.jobs.Go(h.pruneJournals)
	}
}

// Drain stops the plugins within the grace period, and ends the polls that are
// waiting. Other operations still work. Every caller waits for the end.
func (h *Host) Drain() {
	h.drainOnce.Do(func() {
		h.mu.Lock()
		h.startDrain()
		h.mu.Unlock()
		h.scheduler.Stop(h.options.Grace)
		h.Plugins.Wait()
		h.jobs.Wait()
	})
}

// Close drains the host and closes the database. Plugins keep their sessions.
func (h *Host) Close() error {
	h.closeOnce.Do(func() {
		h.Drain()
		err := h.Plugins.Close()
		h.Ops.Audit.Flush()
		if h.Cluster != nil {
			h.Cluster.Close()
		}
		h.closeErr = errors.Join(err, h.store.Close(), h.ownership.Release())
	})
	return h.closeErr
}
