package app

import (
	"time"

	"github.com/macp-host/macp-host/host/internal/app/hostlock"
	"github.com/macp-host/macp-host/host/internal/store/sqlite"
)

// Lost is closed when the database's files have been deleted, moved or replaced.
// Every operation then fails with the cause. On PostgreSQL it is never closed.
func (c *Core) Lost() <-chan struct{} {
	if file, ok := c.store.(*sqlite.Store); ok {
		return file.Lost()
	}
	return nil
}

// watchFiles stops the plugins once this host has lost its database, or its lock to another host.
func (c *Core) watchFiles(lock *hostlock.Lock) {
	tick := time.NewTicker(hostlock.RenewInterval)
	defer tick.Stop()
	for {
		select {
		case <-c.draining.Done():
			return
		case <-c.Lost():
			// No grace, since no outcome can be stored. The host stays up to tell its clients why.
			c.scheduler.Stop(0)
			return
		case <-tick.C:
		}
		// In a cluster the lock only lets commands find the host, and leases decide who runs a plugin.
		if err := lock.Renew(); err != nil && c.Cluster == nil {
			c.options.Log.Error("this host's lock file was deleted, so it stops", "error", err)
			go c.Drain() // which waits for this goroutine
			return
		}
	}
}
