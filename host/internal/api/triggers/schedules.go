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

// maxPause is the longest sleep of a schedule. It is short, in case the machine sleeps or its clock is changed.
const maxPause = time.Minute

// RunSchedule sends a schedule's messages until ctx ends. If ticks were missed, for example while no host ran,
// it sends only the latest of them, and only if that tick is not stale.
func RunSchedule(ctx context.Context, name string, settings config.Schedule, d ops.Dispatcher, log *slog.Logger) {
	cron, _ := crontab.Parse(settings.Cron, settings.Timezone) // the settings were checked when they were read
	s := &schedule{name: name, settings: settings, cron: cron, dispatcher: d, log: log.With("schedule", name)}
	for {
		err := s.loadLastTick(ctx)
		if err == nil || ctx.Err() != nil {
			break
		}
		s.log.Warn("a schedule waits", "error", err)
		sleep.For(ctx, time.Second)
	}
	for ctx.Err() == nil {
		s.step(ctx)
	}
}

// schedule is the state of one running schedule.
type schedule struct {
	name       string
	settings   config.Schedule
	cron       crontab.Schedule
	dispatcher ops.Dispatcher
	log        *slog.Logger

	// Every tick up to lastTick has been sent or given up.
	lastTick time.Time
	// failedTick is the latest tick that could not be sent, and retryDelay is the wait before the next attempt.
	failedTick time.Time
	retryDelay time.Duration
}

// loadLastTick reads the last tick from the store. A new schedule has missed nothing, so its last tick is now.
func (s *schedule) loadLastTick(ctx context.Context) error {
	return s.dispatcher.Bus.Write(ctx, func(t *bus.Tx) error {
		last, err := t.Schedules().LastTick(s.name)
		if err != nil {
			return err
		}
		if last.IsZero() {
			last = t.Now
			t.Schedules().PutLastTick(s.name, last)
		}
		s.lastTick = last
		return nil
	})
}

// staleAfter returns how late a tick may still be sent.
func (s *schedule) staleAfter() time.Duration {
	return cmp.Or(time.Duration(s.settings.TTLSeconds)*time.Second, time.Hour)
}

// step sends the latest tick that is due, or sleeps if none is.
func (s *schedule) step(ctx context.Context) {
	staleUntil := time.Now().Add(-s.staleAfter())
	if next := s.cron.Next(s.lastTick); !next.After(staleUntil) {
		s.log.Warn("a schedule skips the ticks that are too old to be sent", "since", next)
		s.lastTick = staleUntil
	}
	tick := s.cron.Latest(s.lastTick, time.Now(), s.staleAfter())
	if tick.IsZero() {
		sleep.For(ctx, min(time.Until(s.cron.Next(s.lastTick)), maxPause))
		return
	}
	err := s.send(ctx, tick)
	switch {
	case ctx.Err() != nil:
		return
	case err == nil:
		s.lastTick = tick
	case isPermanent(err):
		s.log.Warn("a schedule's message was not sent", "tick", tick, "error", err)
		s.lastTick = tick
	default:
		s.backOff(ctx, tick, err)
	}
}

// backOff sleeps before another attempt at a tick, for twice as long each time, but not past the next tick.
func (s *schedule) backOff(ctx context.Context, tick time.Time, err error) {
	if !tick.Equal(s.failedTick) {
		s.log.Warn("a schedule's message waits", "tick", tick, "error", err)
		s.failedTick = tick
		s.retryDelay = time.Second
	}
	sleep.For(ctx, min(time.Until(s.cron.Next(tick)), s.retryDelay))
	s.retryDelay = min(2*s.retryDelay, maxPause)
}

// isPermanent reports whether the message itself was refused, for example by a hook, so that a retry cannot help.
func isPermanent(err error) bool {
	return errors.Is(err, abi.ErrForbidden) || errors.Is(err, abi.ErrInvalid) || errors.Is(err, abi.ErrTooLarge)
}

// send records a tick in the same transaction as its message, so that the tick is sent once even with several hosts.
// If the message is refused permanently, send records the tick alone.
func (s *schedule) send(ctx context.Context, tick time.Time) error {
	claim := func(t *bus.Tx) (bool, error) { return s.claimTick(t, tick) }
	content := cmp.Or(s.settings.Content, tick.Format(time.RFC3339))
	_, err := s.dispatcher.Post(ctx, "schedule:"+s.name, newMessage(s.settings.Target, "schedule", content), claim)
	if isPermanent(err) {
		_ = s.dispatcher.Bus.Write(ctx, func(t *bus.Tx) error {
			_, err := claim(t)
			return err
		})
	}
	return err
}

// claimTick records a tick as the last one. It reports false if that tick or a later one is already recorded.
func (s *schedule) claimTick(t *bus.Tx, tick time.Time) (bool, error) {
	last, err := t.Schedules().LastTick(s.name)
	if err != nil || !tick.After(last) {
		return false, err
	}
	t.Schedules().PutLastTick(s.name, tick)
	return true, nil
}
