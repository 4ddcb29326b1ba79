package core

import (
	"cmp"
	"time"

	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/scheduler"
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
		if err := c.expireMail(); err != nil && c.draining.Err() == nil {
			c.options.Log.Warn("cannot expire the mail of plugins that are not running", "error", err)
		}
		if time.Since(since) > 2*interval {
			continue // assistants slept too, and get a moment to show that they are there
		}
		if err := c.Desk().Sweep(c.draining); err != nil && c.draining.Err() == nil {
			c.options.Log.Warn("cannot end the sessions of assistants that have gone", "error", err)
		}
	}
}

// expireMail turns the expired mail of plugins that are not running into dead
// letters. One that runs sees to its own.
func (c *Core) expireMail() error {
	var lapsed []string
	err := c.bus.Read(c.draining, func(t *bus.Tx) (err error) {
		lapsed, err = t.WithLapsedMail(true, t.Now)
		return err
	})
	for i := 0; i < len(lapsed) && err == nil; i++ {
		err = c.bus.Write(c.draining, func(t *bus.Tx) error {
			if status, has := c.scheduler.Status(lapsed[i]); has && status.State != scheduler.Stopped || c.Cluster.RunsElsewhere(lapsed[i]) {
				return nil
			}
			return t.Expire(lapsed[i])
		})
	}
	return err
}
