package triggers

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"
	_ "time/tzdata" // a container may have no time zones of its own

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/dispatch"
	"github.com/macp-host/macp-host/host/internal/pause"
)

// Schedule sends a message at each tick of a cron expression.
type Schedule struct {
	Cron     string `json:"cron" check:"required,max=256"`
	Timezone string `json:"timezone" check:"name,default=UTC"`
	// Content is the tick's time by default.
	Content string `json:"content" check:"max=1048576"`
	Target
}

func (s Schedule) check() error {
	_, err := s.clock()
	return cmp.Or(err, s.Target.check())
}

// Run sends a schedule's messages until ctx ends. Of the ticks that were missed
// while no host ran, it sends the last, if its message would still be live.
func (s Schedule) Run(ctx context.Context, name string, d dispatch.Dispatcher, log *slog.Logger) {
	c, _ := s.clock()
	log = log.With("schedule", name)
	var last time.Time
	retry := func(do func() error) {
		for err := do(); ctx.Err() == nil && err != nil; err = do() {
			log.Warn("a schedule waits", "error", err)
			pause.For(ctx, time.Second)
		}
	}
	retry(func() error {
		return d.Bus.Write(ctx, func(t *bus.Tx) (err error) {
			if last, err = t.Tick(name); err == nil && last.IsZero() {
				last = t.Now // a new schedule has missed nothing
				t.PutTick(name, last)
			}
			return err
		})
	})
	for ctx.Err() == nil {
		retry(func() error {
			tick := c.latest(last, time.Now(), time.Duration(s.TTLSeconds)*time.Second)
			if tick.IsZero() {
				return nil
			}
			err := s.fire(ctx, name, tick, d)
			if errors.Is(err, abi.ErrUnavailable) {
				return err
			} else if last = tick; err != nil && ctx.Err() == nil {
				log.Warn("a schedule's message was not sent", "tick", tick, "error", err)
			}
			return nil
		})
		// At most a minute, in case the machine sleeps or its clock is set.
		pause.For(ctx, min(time.Until(c.next(latestOf(last, time.Now().Add(-time.Duration(s.TTLSeconds)*time.Second)))), time.Minute))
	}
}

func latestOf(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// latest is the last tick after last that has come and is no older than ttl, or zero.
func (c clock) latest(last, now time.Time, ttl time.Duration) (tick time.Time) {
	for next := c.next(latestOf(last, now.Add(-ttl))); !next.After(now) && next.After(tick); next = c.next(next) {
		tick = next
	}
	return tick
}

// fire notes the tick in the transaction of its message, or by itself if that is refused.
func (s Schedule) fire(ctx context.Context, name string, tick time.Time, d dispatch.Dispatcher) error {
	take := func(t *bus.Tx) (fresh bool, err error) {
		last, err := t.Tick(name)
		if fresh = tick.After(last); fresh {
			t.PutTick(name, tick)
		}
		return fresh, err
	}
	_, err := d.Post(ctx, "schedule:"+name, s.message("schedule", cmp.Or(s.Content, tick.Format(time.RFC3339))), take)
	if err != nil && !errors.Is(err, abi.ErrUnavailable) {
		_ = d.Bus.Write(ctx, func(t *bus.Tx) error {
			_, err := take(t)
			return err
		})
	}
	return err
}
