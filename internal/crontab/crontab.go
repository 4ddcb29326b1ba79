// Package crontab finds the times at which a cron expression fires in a time zone.
package crontab

import (
	"fmt"
	"strings"
	"time"
	_ "time/tzdata" // a container may have no time zones of its own

	"github.com/robfig/cron/v3"
)

var parser = cron.NewParser(cron.SecondOptional | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor)

// Schedule is a parsed cron expression.
type Schedule struct{ spec *cron.SpecSchedule }

// Parse reads an expression of five fields, or six with seconds. An empty time zone is UTC.
func Parse(text, timezone string) (c Schedule, err error) {
	zone, err := time.LoadLocation(timezone)
	if err != nil {
		return c, fmt.Errorf("timezone %q is not one such as Europe/Berlin", timezone)
	}
	bad := fmt.Errorf(`cron %q is not an expression such as "0 9 * * 1-5"`, text)
	// The parser has a zone of its own and intervals, which have no fixed ticks.
	if strings.Contains(text, "TZ=") || strings.HasPrefix(text, "@every") {
		return c, bad
	}
	expression, err := listWeekdays(text)
	if err != nil {
		return c, fmt.Errorf("%w: %w", bad, err)
	}
	parsed, err := parser.Parse(expression)
	if err != nil {
		return c, fmt.Errorf("%w: %w", bad, err)
	}
	c.spec = parsed.(*cron.SpecSchedule)
	if c.spec.Location = zone; c.spec.Next(time.Now()).IsZero() {
		return c, fmt.Errorf("cron %q never comes", text)
	}
	return c, nil
}

// Next returns the first tick after a time. It takes a time of day that the clocks go through twice only the first
// time, and one that they skip at the moment that they jump. A schedule for
// every hour follows the time that passes.
func (c Schedule) Next(after time.Time) time.Time {
	const everyHour = 1<<24 - 1
	if c.spec.Hour&everyHour == everyHour {
		return c.spec.Next(after).In(c.spec.Location)
	}
	// Find the tick on a clock that never jumps, and then ask when the zone's clock first reaches it.
	steady := *c.spec
	steady.Location = time.UTC
	for wall := steady.Next(wallClock(after.In(c.spec.Location))); ; wall = steady.Next(wall) {
		if tick := firstAt(wall, c.spec.Location); tick.After(after) || wall.IsZero() {
			return tick
		}
	}
}

func wallClock(t time.Time) time.Time {
	_, offset := t.Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}

// firstAt is the first moment at which the zone's clocks show wall, or later.
func firstAt(wall time.Time, zone *time.Location) time.Time {
	before := wall.Add(-24 * time.Hour).In(zone)
	_, change := before.ZoneBounds()
	if tick := before.Add(wall.Sub(wallClock(before))); change.IsZero() || tick.Before(change) {
		return tick
	}
	return change.Add(max(0, wall.Sub(wallClock(change))))
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// Latest is the last tick after last that has come and is no older than ttl, or zero.
func (c Schedule) Latest(last, now time.Time, ttl time.Duration) (tick time.Time) {
	for next := c.Next(later(last, now.Add(-ttl))); !next.After(now) && next.After(tick); next = c.Next(next) {
		tick = next
	}
	return tick
}
