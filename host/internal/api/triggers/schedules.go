package triggers

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/host/internal/ops"
	"github.com/macp-host/macp-host/internal/crontab"
	"github.com/macp-host/macp-host/internal/sleep"
)

// staleAfter is how late a tick may be sent.
func staleAfter(s config.Schedule) time.Duration {
	return cmp.Or(time.Duration(s.TTLSeconds)*time.Second, time.Hour)
}

// RunSchedule sends a schedule's messages until ctx ends. Of the ticks that could not be
// sent, as while no host ran, it sends the last, unless that has gone stale.
func RunSchedule(ctx context.Context, name string, s config.Schedule, d ops.Dispatcher, log *slog.Logger) {
	c, _ := crontab.Parse(s.Cron, s.Timezone) // the settings were checked when they were read
	log = log.With("schedule", name)
	last, err := lastTick(ctx, name, d)
	for err != nil && ctx.Err() == nil {
		log.Warn("a schedule waits", "error", err)
		sleep.For(ctx, time.Second)
		last, err = lastTick(ctx, name, d)
	}
	// waiting is the last tick that had to wait, and delay the time until its next try.
	var waiting time.Time
	var delay time.Duration
	for ctx.Err() == nil {
		if stale := time.Now().Add(-staleAfter(s)); !c.Next(last).After(stale) {
			log.Warn("a schedule skips the ticks that are too old to be sent", "since", c.Next(last))
			last = stale
		}
		tick := c.Latest(last, time.Now(), staleAfter(s))
		if tick.IsZero() {
			sleep.For(ctx, min(time.Until(c.Next(last)), longestPause))
			continue
		}
		err := fire(ctx, name, s, tick, d)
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
			sleep.For(ctx, min(time.Until(c.Next(tick)), delay))
			delay = min(2*delay, longestPause)
		}
	}
}

// longestPause is short, in case the machine sleeps or its clock is set.
const longestPause = time.Minute

// lastTick is now for a new schedule, which has missed nothing.
func lastTick(ctx context.Context, name string, d ops.Dispatcher) (last time.Time, err error) {
	err = d.Bus.Write(ctx, func(t *bus.Tx) (err error) {
		if last, err = t.Schedules().LastTick(name); err == nil && last.IsZero() {
			last = t.Now
			t.Schedules().PutLastTick(name, last)
		}
		return err
	})
	return last, err
}

// mayPassLater is false of the refusals of the message itself, such as a hook's.
func mayPassLater(err error) bool {
	return !errors.Is(err, abi.ErrForbidden) && !errors.Is(err, abi.ErrInvalid) && !errors.Is(err, abi.ErrTooLarge)
}

// fire notes the tick in the transaction of its message, or by itself if that is refused for good.
func fire(ctx context.Context, name string, s config.Schedule, tick time.Time, d ops.Dispatcher) error {
	take := func(t *bus.Tx) (fresh bool, err error) {
		last, err := t.Schedules().LastTick(name)
		if fresh = tick.After(last); fresh {
			t.Schedules().PutLastTick(name, tick)
		}
		return fresh, err
	}
	_, err := d.Post(ctx, "schedule:"+name, message(s.Target, "schedule", cmp.Or(s.Content, tick.Format(time.RFC3339))), take)
	if err != nil && !mayPassLater(err) {
		_ = d.Bus.Write(ctx, func(t *bus.Tx) error {
			_, err := take(t)
			return err
		})
	}
	return err
}
