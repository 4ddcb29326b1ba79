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

// Parse reads an expression of five fields, or six with seconds. An empty time zone means UTC.
func Parse(text, timezone string) (Schedule, error) {
	zone, err := time.LoadLocation(timezone)
	if err != nil {
		return Schedule{}, fmt.Errorf("timezone %q is not one such as Europe/Berlin", timezone)
	}
	invalid := fmt.Errorf(`cron %q is not an expression such as "0 9 * * 1-5"`, text)
	// The parser would accept both. But the zone is a separate setting, and an interval has no fixed ticks.
	if strings.Contains(text, "TZ=") || strings.HasPrefix(text, "@every") {
		return Schedule{}, invalid
	}
	expression, err := expandWeekdays(text)
	if err != nil {
		return Schedule{}, fmt.Errorf("%w: %w", invalid, err)
	}
	parsed, err := parser.Parse(expression)
	if err != nil {
		return Schedule{}, fmt.Errorf("%w: %w", invalid, err)
	}
	spec := parsed.(*cron.SpecSchedule)
	spec.Location = zone
	if spec.Next(time.Now()).IsZero() {
		return Schedule{}, fmt.Errorf("cron %q never comes", text)
	}
	return Schedule{spec}, nil
}

// Next returns the first tick after the given time.
//
// When daylight saving repeats a time of day, the schedule fires only the first time. When it skips
// a time of day, the schedule fires as the clocks jump. A schedule for every hour follows elapsed time instead.
func (s Schedule) Next(after time.Time) time.Time {
	const everyHour = 1<<24 - 1 // one bit for each hour
	zone := s.spec.Location
	if s.spec.Hour&everyHour == everyHour {
		return s.spec.Next(after).In(zone)
	}
	// Find the tick on a clock that never jumps, and then ask when the zone's clock first reaches it.
	inUTC := *s.spec
	inUTC.Location = time.UTC
	wall := wallClock(after.In(zone))
	for {
		wall = inUTC.Next(wall)
		tick := firstMomentAt(wall, zone)
		if tick.After(after) || wall.IsZero() {
			return tick
		}
	}
}

// Latest returns the most recent tick that is after last, not after now, and less than ttl old.
// It returns the zero time if there is no such tick.
func (s Schedule) Latest(last, now time.Time, ttl time.Duration) (tick time.Time) {
	start := now.Add(-ttl)
	if last.After(start) {
		start = last
	}
	for next := s.Next(start); !next.After(now) && next.After(tick); next = s.Next(next) {
		tick = next
	}
	return tick
}

// wallClock returns the date and time that the clocks show in t's zone, as a time in UTC.
func wallClock(t time.Time) time.Time {
	_, offset := t.Zone()
	return t.UTC().Add(time.Duration(offset) * time.Second)
}

// firstMomentAt returns the first moment at which the zone's clocks show wall or a later time.
func firstMomentAt(wall time.Time, zone *time.Location) time.Time {
	dayBefore := wall.Add(-24 * time.Hour).In(zone)
	_, offsetChange := dayBefore.ZoneBounds()
	moment := dayBefore.Add(wall.Sub(wallClock(dayBefore)))
	if offsetChange.IsZero() || moment.Before(offsetChange) {
		return moment
	}
	return offsetChange.Add(max(0, wall.Sub(wallClock(offsetChange))))
}
