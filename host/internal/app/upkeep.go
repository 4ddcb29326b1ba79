package app

import (
	"context"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/agent/scheduler"
	"github.com/macp-host/macp-host/host/internal/store"
)

// Prune removes what was finished longer ago than that.
func (c *Core) Prune(ctx context.Context, age time.Duration) (store.Pruned, error) {
	ctx, cancel := c.Dispatcher.UntilClosing(ctx)
	defer cancel()
	// No queue's size bounds the mail that has run out for agents that do not poll.
	if err := c.expireMail(ctx, true); err != nil {
		return store.Pruned{}, err
	}
	p, err := c.store.Prune(ctx, time.Now().Add(-age))
	c.mu.Lock()
	defer c.mu.Unlock()
	all := &c.pruned
	all.Deliveries, all.AuditRows, all.AuditEntries = all.Deliveries+p.Deliveries, all.AuditRows+p.AuditRows, all.AuditEntries+p.AuditEntries
	all.Receipts, all.Runs = all.Receipts+p.Receipts, all.Runs+p.Runs
	return p, err
}

// retain prunes so often that little outstays its time.
func (c *Core) retain() {
	for age := c.options.Retention; age > 0; {
		if p, err := c.Prune(c.draining, age); err == nil {
			c.options.Log.Debug("pruned", "deliveries", p.Deliveries, "runs", p.Runs)
		} else if c.draining.Err() == nil {
			c.options.Log.Warn("cannot remove what is past its retention", "error", err)
		}
		select {
		case <-c.draining.Done():
			return
		case <-time.After(min(max(age/20, time.Second), time.Minute)):
		}
	}
}

// Stats is the store's, and what this host has pruned.
func (c *Core) Stats(ctx context.Context) (store.Stats, store.Pruned, error) {
	stats, err := c.store.Stats(ctx)
	c.mu.Lock()
	defer c.mu.Unlock()
	return stats, c.pruned, err
}

// Usage is that of a plugin's agent in this host.
func (c *Core) Usage(agentID string) scheduler.Usage { return c.scheduler.Usage(agentID) }

// Terms returns what a plugin's agent was loaded with.
func (c *Core) Terms(agentID string) (grant abi.Permissions, limits abi.Limits, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	a := c.agents[agentID]
	if a == nil {
		return grant, limits, abi.Errorf(abi.ErrNotFound, "the host has not loaded a plugin %.256q", agentID)
	}
	return a.terms.Grant, a.terms.Limits, nil
}
