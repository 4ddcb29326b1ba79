package app

import (
	"cmp"
	"context"
	"path/filepath"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/agent/cluster"
	"github.com/macp-host/macp-host/host/internal/agent/scheduler"
	"github.com/macp-host/macp-host/host/internal/app/hostlock"
	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/host/internal/ops"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/host/internal/store/postgres"
	"github.com/macp-host/macp-host/host/internal/store/sqlite"
)

// A file has one host, which holds a lock. A PostgreSQL bus has any number, which hold leases.

// runner is the scheduler, or the member of a cluster that wraps it.
type runner interface {
	ops.Extensions
	Start()
	Stop(grace time.Duration)
	Expect(agentID string) (done func())
	Add(context.Context, scheduler.Spec) error
	Remove(grace time.Duration, agentIDs ...string)
	Offer(spec scheduler.Spec, agentIDs []string)
	Withdraw(entryID string)
	Status(agentID string) (scheduler.Status, bool)
	Usage(agentID string) scheduler.Usage
	MayHoldMail(agentID string) bool
}

func openStore(ctx context.Context, options Options) (store.Store, error) {
	if options.URL != "" {
		return postgres.Open(ctx, options.URL, postgres.Options{Relaxed: options.Store.Relaxed})
	}
	options.Store.Log = options.Log
	if cacheDir := cmp.Or(options.CacheDir, config.DefaultCacheDir()); cacheDir != "" {
		// Not in the project, which the operator may be deleting.
		options.Store.RescueDir = filepath.Join(cacheDir, "rescued")
	}
	return sqlite.Open(ctx, options.DB, options.Store)
}

func (c *Core) schedule(ctx context.Context) (err error) {
	local := scheduler.New(c.Dispatcher, c.options.Log, c.options.Timing)
	c.scheduler = local
	if shared, ok := c.store.(*postgres.Store); ok {
		c.Cluster, err = cluster.New(ctx, shared, c.bus, local, c.options.Log, c.options.Grace)
		c.scheduler = c.Cluster
	}
	return err
}

// Own makes this a host that runs plugins, until Close. The lock is nil if there is no Options.DB.
func (c *Core) Own(ctx context.Context) (_ *hostlock.Lock, err error) {
	c.mu.Lock()
	switch {
	case c.draining.Err() != nil:
		err = ops.Closing()
	case c.owns, c.options.DB == "":
	case c.Cluster == nil:
		c.lock, err = hostlock.Acquire(c.options.DB)
	default:
		c.lock, err = hostlock.AcquireAny(c.options.DB)
	}
	lock := c.lock
	if !c.owns && lock != nil {
		c.starting.Go(func() { c.watchFiles(lock) })
	}
	if !c.owns && err == nil {
		c.bus.ConfirmServing()
	}
	c.owns = c.owns || err == nil
	if c.mu.Unlock(); err == nil && c.Cluster != nil {
		err = c.Cluster.Join(ctx)
	}
	return lock, err
}

func (c *Core) owned() bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.owns
}

// Ping fails while the database is out of reach, or cannot take writes.
func (c *Core) Ping(ctx context.Context) error { return c.store.Ping(ctx) }

// Serving reports whether the bus has a host.
func (c *Core) Serving() bool {
	if owned := c.owned(); owned || c.Cluster != nil {
		return owned || c.Cluster.HasOtherHosts()
	}
	holder, err := hostlock.Find(c.options.DB)
	return holder != nil || err != nil
}

// Serves reports whether a plugin is loaded. Another process that holds the file may have any.
func (c *Core) Serves(agentID string) bool {
	if !c.owned() && c.Cluster == nil {
		return c.Serving()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.agents[agentID] != nil || c.Cluster.RunsElsewhere(agentID)
}

// mayEnd refuses to end plugins' sessions under another process that holds the file.
func (c *Core) mayEnd() error {
	if c.owned() || c.Cluster != nil {
		return nil
	}
	holder, err := hostlock.Find(c.options.DB)
	if holder != nil {
		return abi.Errorf(abi.ErrWrongState, "a host holds the file and runs its plugins (%v); stop that first", holder)
	}
	return err
}
