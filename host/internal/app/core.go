// Package app is a host with no doors: the store, the bus, the scheduler and
// the plugins, wired together. The embedding API and the commands are built on it.
package app

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/macp-host/macp-host/host/internal/agent/cluster"
	"github.com/macp-host/macp-host/host/internal/agent/scheduler"
	"github.com/macp-host/macp-host/host/internal/app/hostlock"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/host/internal/ops"
	"github.com/macp-host/macp-host/host/internal/ops/audit"
	"github.com/macp-host/macp-host/host/internal/runtime/wasm"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/host/internal/store/sqlite"
)

// Options configures a host. Only DB or URL is required.
type Options struct {
	// DB is the SQLite file. With a URL it is only the name that the files which tell commands of this host start with, and may be empty.
	DB string
	// URL is that of a PostgreSQL database.
	URL            string
	Store          sqlite.Options
	DefaultChannel string
	Vault          config.Vault
	Sandbox        config.Sandbox
	// Project is the folder that a manifest's paths are from. The default is the working folder.
	Project string
	// Private lists the host's files, beside its database and its cache, that no plugin may read.
	Private []string
	// Getenv looks up secrets. The default is os.Getenv.
	Getenv func(name string) string
	// CacheDir defaults to DefaultCacheDir.
	CacheDir string
	// Grace is how long calls in flight get to finish. The default is 10 s.
	Grace  time.Duration
	Log    *slog.Logger
	Timing scheduler.Timing
	// Sweep is how often the mail of plugins that are not running is expired, and assistants' leases. The default is 10 s.
	Sweep time.Duration
	// Retention, if set, is how long a host that has started keeps what is finished.
	Retention time.Duration
}

// Core is an open bus, and the plugins loaded on it.
type Core struct {
	Dispatcher ops.Dispatcher
	// Cluster is nil on SQLite.
	Cluster *cluster.Member

	options   Options
	store     store.Store
	bus       *bus.Bus
	scheduler runner
	sandbox   *wasm.Runtime
	// draining ends when the host starts to shut down.
	draining context.Context
	drain    context.CancelFunc
	// starting counts the plugins that are being started, which Drain waits for, as it does for the sweep and retention.
	starting         sync.WaitGroup
	started, drained sync.Once
	close            func() error
	// sweeping is set by Start. Until then another process may be running the plugins.
	sweeping atomic.Bool
	// adjustGuards is set by AdjustGuards.
	adjustGuards atomic.Pointer[func([]store.Guard) ([]store.Guard, error)]

	mu     sync.Mutex
	owns   bool
	lock   *hostlock.Lock
	agents map[string]*hosted
	pruned store.Pruned
}

// Open opens the bus. It runs nothing, and any number of processes may do it.
func Open(ctx context.Context, options Options) (*Core, error) {
	options.Log = cmp.Or(options.Log, slog.New(slog.DiscardHandler))
	options.Grace = cmp.Or(options.Grace, 10*time.Second)
	if options.Getenv == nil {
		options.Getenv = os.Getenv
	}
	s, err := openStore(ctx, options)
	if err != nil {
		return nil, err
	}
	c := &Core{options: options, store: s, bus: bus.New(s, options.Log, time.Now), agents: map[string]*hosted{}}
	codeDir := config.CodeDir(options.CacheDir)
	c.sandbox = wasm.New(options.Sandbox, codeDir, options.Log)
	c.Dispatcher = ops.Dispatcher{
		Bus: c.bus, Vault: options.Vault, Record: audit.New(c.bus, options.Log), Private: append(ownFiles(options), append(options.Private, codeDir)...),
		Guards: &ops.Guards{Load: c.loadGuards}, TokenRates: new(ops.TokenRates),
	}
	// Its copy has no Closing: a plugin's own poll may go on waiting through the grace period.
	if err := c.schedule(ctx); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	c.draining, c.drain = context.WithCancel(context.Background())
	c.Dispatcher.Closing, c.Dispatcher.Extensions = c.draining, c.scheduler
	c.close = sync.OnceValue(c.shutDown)
	return c, nil
}

// ownFiles lists the database and what is kept beside it, or beside where a link to it leads.
func ownFiles(options Options) (paths []string) {
	db := options.DB
	if db == "" {
		return nil
	}
	resolved, _ := filepath.EvalSymlinks(db)
	for _, suffix := range append(hostlock.Suffixes(options.URL != ""), "", "-wal", "-shm", "-journal", "-token") {
		paths = append(paths, db+suffix, cmp.Or(resolved, db)+suffix)
	}
	return paths
}

// Caller is an agent with every grant, in whichever session is active.
func (c *Core) Caller(agentID string) bus.Caller {
	return bus.Caller{Kind: bus.OperatorCaller, AgentID: agentID, DefaultChannel: c.options.DefaultChannel}
}

// Start lets plugins take their mail, those loaded later too.
func (c *Core) Start() {
	c.bus.ConfirmServing()
	c.sweeping.Store(true)
	c.scheduler.Start()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.draining.Err() == nil {
		c.started.Do(func() {
			c.starting.Go(c.sweep)
			c.starting.Go(c.retain)
		})
	}
}

// Draining is closed when the host starts to shut down.
func (c *Core) Draining() <-chan struct{} { return c.draining.Done() }

// Drain stops the plugins within the grace period, and ends the polls that are
// waiting. Other operations still work. Every caller waits for the end.
func (c *Core) Drain() {
	c.drained.Do(func() {
		c.mu.Lock()
		c.drain()
		c.mu.Unlock()
		c.scheduler.Stop(c.options.Grace)
		c.starting.Wait()
	})
}

// Close drains the host and closes the file. Plugins keep their sessions.
func (c *Core) Close() error { return c.close() }

func (c *Core) shutDown() (err error) {
	c.Drain()
	c.mu.Lock()
	for id := range c.agents {
		err = errors.Join(err, c.forget(id))
	}
	c.mu.Unlock()
	if c.Dispatcher.Record.Flush(); c.Cluster != nil {
		c.Cluster.Close()
	}
	err = errors.Join(err, c.store.Close())
	if c.lock != nil {
		err = errors.Join(err, c.lock.Release())
	}
	return err
}
