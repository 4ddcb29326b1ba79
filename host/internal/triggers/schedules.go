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

// staleAfter is how late a tick may be sent.
func (s Schedule) staleAfter() time.Duration {
	return cmp.Or(time.Duration(s.TTLSeconds)*time.Second, time.Hour)
}

// Run sends a schedule's messages until ctx ends. Of the ticks that could not be
// sent, as while no host ran, it sends the last, unless that has gone stale.
func (s Schedule) Run(ctx context.Context, name string, d dispatch.Dispatcher, log *slog.Logger) {
	c, _ := s.clock()
	log = log.With("schedule", name)
	last, err := lastTick(ctx, name, d)
	for err != nil && ctx.Err() == nil {
		log.Warn("a schedule waits", "error", err)
		pause.For(ctx, time.Second)
		last, err = lastTick(ctx, name, d)
	}
	// waiting is the last tick that had to wait, and delay the time until its next try.
	var waiting time.Time
	var delay time.Duration
	for ctx.Err() == nil {
		if stale := time.Now().Add(-s.staleAfter()); !c.next(last).After(stale) {
			log.Warn("a schedule skips the ticks that are too old to be sent", "since", c.next(last))
			last = stale
		}
		tick := c.latest(last, time.Now(), s.staleAfter())
		if tick.IsZero() {
			pause.For(ctx, min(time.Until(c.next(last)), longestPause))
			continue
		}
		err := s.fire(ctx, name, tick, d)
		switch {
		case ctx.Err() != nil:
		case err == nil:
			last = tick
		case !mayPassLater(err):
			log.Warn("a schedule's message was not sent", "tick", tick, "error", err)
			last = tick
		default:
			if !tick.Equal(waiting) {
				log.Warn("a schedule's message waits", "tick", tick, "error", err)
				waiting, delay = tick, time.Second
			}
			pause.For(ctx, min(time.Until(c.next(tick)), delay))
			delay = min(2*delay, longestPause)
		}
	}
}

// longestPause is short, in case the machine sleeps or its clock is set.
const longestPause = time.Minute

// lastTick is now for a new schedule, which has missed nothing.
func lastTick(ctx context.Context, name string, d dispatch.Dispatcher) (last time.Time, err error) {
	err = d.Bus.Write(ctx, func(t *bus.Tx) (err error) {
		if last, err = t.Tick(name); err == nil && last.IsZero() {
			last = t.Now
			t.PutTick(name, last)
		}
		return err
	})
	return last, err
}

// mayPassLater is false of the refusals of the message itself, such as a hook's.
func mayPassLater(err error) bool {
	return !errors.Is(err, abi.ErrForbidden) && !errors.Is(err, abi.ErrInvalid) && !errors.Is(err, abi.ErrTooLarge)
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

// fire notes the tick in the transaction of its message, or by itself if that is refused for good.
func (s Schedule) fire(ctx context.Context, name string, tick time.Time, d dispatch.Dispatcher) error {
	take := func(t *bus.Tx) (fresh bool, err error) {
		last, err := t.Tick(name)
		if fresh = tick.After(last); fresh {
			t.PutTick(name, tick)
		}
		return fresh, err
	}
	_, err := d.Post(ctx, "schedule:"+name, s.message("schedule", cmp.Or(s.Content, tick.Format(time.RFC3339))), take)
	if err != nil && !mayPassLater(err) {
		_ = d.Bus.Write(ctx, func(t *bus.Tx) error {
			_, err := take(t)
			return err
		})
	}
	return err
}
