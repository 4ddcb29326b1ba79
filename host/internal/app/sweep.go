package app

import (
	"cmp"
	"context"
	"time"

	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/store"
)

// sweep ends what has run out and has nobody to see to it.
func (c *Core) sweep() {
	interval := cmp.Or(c.options.Sweep, 10*time.Second)
	tick := time.NewTicker(interval)
	defer tick.Stop()
	for {
		since := time.Now().Round(0) // by the wall clock, which goes on while the machine sleeps
		select {
		case <-c.draining.Done():
			return
		case <-tick.C:
		}
		if err := c.expireMail(c.draining, false); err == nil {
			c.bus.ConfirmServing()
		} else if c.draining.Err() == nil {
			c.options.Log.Warn("cannot expire mail that has run out", "error", err)
		}
		if time.Since(since) > 2*interval {
			continue // assistants slept too, and get a moment to show that they are there
		}
		if err := c.Desk().Sweep(c.draining); err != nil && c.draining.Err() == nil {
			c.options.Log.Warn("cannot end the sessions of assistants that have gone", "error", err)
		}
	}
}

// expireMail settles the lapsed mail that no poll and no running plugin sees to in time.
func (c *Core) expireMail(ctx context.Context, all bool) error {
	var agents []string
	err := c.bus.Read(ctx, func(t *bus.Tx) (err error) {
		agents, err = t.Deliveries().AgentsWithOverdue(all, t.Now)
		return err
	})
	for _, id := range agents {
		for more := true; more && err == nil; {
			err = c.bus.Write(ctx, func(t *bus.Tx) error {
				more = false
				s, err := t.Sessions().Get(id)
				if err == nil && !c.mayBeInCall(s) {
					more, err = t.Expire(id)
				}
				return err
			})
		}
	}
	return err
}

// mayBeInCall reports whether a plugin could be working on its mail, which must not expire under it.
func (c *Core) mayBeInCall(s *store.Session) bool {
	return s.Hosted() && (!c.sweeping.Load() || s.Lease != "" || c.scheduler.MayHoldMail(s.AgentID))
}
