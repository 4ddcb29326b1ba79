package crontab

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func at(t *testing.T, text string) time.Time {
	parsed, err := time.Parse(time.RFC3339, text)
	require.NoError(t, err)
	return parsed
}

func TestTicksInATimeZone(t *testing.T) {
	for _, c := range []struct{ cron, zone, after, want string }{
		{"0 9 * * 1-5", "Asia/Kolkata", "2027-01-01T03:30:00Z", "01-04 09:00+05:30, 01-05 09:00+05:30, 01-06 09:00+05:30"},
		// The clocks skip 02:30, and later go through it twice.
		{"30 2 * * *", "Europe/Berlin", "2027-03-27T00:00:00Z", "03-27 02:30+01:00, 03-28 03:00+02:00, 03-29 02:30+02:00"},
		{"30 2 * * *", "Europe/Berlin", "2027-10-30T12:00:00Z", "10-31 02:30+02:00, 11-01 02:30+01:00, 11-02 02:30+01:00"},
		{"*/30 2,3 * * *", "Europe/Berlin", "2027-03-28T00:00:00Z", "03-28 03:00+02:00, 03-28 03:30+02:00, 03-29 02:00+02:00"},
		{"30 2 * * *", "Europe/Berlin", "2027-10-31T01:10:00Z", "11-01 02:30+01:00, 11-02 02:30+01:00, 11-03 02:30+01:00"},
		{"@hourly", "Europe/Berlin", "2027-10-30T23:30:00Z", "10-31 02:00+02:00, 10-31 02:00+01:00, 10-31 03:00+01:00"},
		{"7 7 * * 6-7", "UTC", "2027-01-01T00:00:00Z", "01-02 07:07+00:00, 01-03 07:07+00:00, 01-09 07:07+00:00"},
		{"0 0 * * 1,7", "UTC", "2027-01-01T00:00:00Z", "01-03 00:00+00:00, 01-04 00:00+00:00, 01-10 00:00+00:00"},
		{"@monthly", "UTC", "2027-01-01T00:00:00Z", "02-01 00:00+00:00, 03-01 00:00+00:00, 04-01 00:00+00:00"},
	} {
		schedule, err := Parse(c.cron, c.zone)
		require.NoError(t, err)
		var ticks []string
		for tick := at(t, c.after); len(ticks) < 3; {
			tick = schedule.Next(tick)
			ticks = append(ticks, tick.Format("01-02 15:04-07:00"))
		}
		assert.Equal(t, c.want, strings.Join(ticks, ", "), c)
	}
}

func TestDaysOfTheWeek(t *testing.T) {
	const all = "Mon Tue Wed Thu Fri Sat Sun"
	for days, want := range map[string]string{
		"7": "Sun", "07": "Sun", "0": "Sun", "sun": "Sun", "7-7": "Sun", "0-0": "Sun", "SUN-SUN": "Sun", "7-0": "Sun",
		"*": all, "?": all, "0-7": all, "1-7": all, "MON-SUN": all, "SUN-SAT": all, "SUN-7": all,
		"SAT-SUN": "Sat Sun", "sat-7": "Sat Sun", "6-0": "Sat Sun", "7-2": "Mon Tue Sun", "FRI-MON": "Mon Fri Sat Sun",
		"1-7/2": "Mon Wed Fri Sun", "2-7/2": "Tue Thu Sat", "MON-SUN/3": "Mon Thu Sun", "0-7/7": "Sun", "1-7/7": "Mon",
		"*/2": "Tue Thu Sat Sun", "*/7": "Sun", "1/2": "Mon Wed Fri", "7/3": "Wed Sat Sun",
		"7,3": "Wed Sun", "1,5-7/2,TUE": "Mon Tue Fri Sun", "7,7,0": "Sun",
	} {
		for _, start := range []string{"0 0 * * ", "0 0 0 * * "} {
			schedule, err := Parse(start+days, "")
			if !assert.NoError(t, err, days) {
				continue
			}
			var got []string
			sunday := at(t, "2027-01-03T12:00:00Z")
			for tick := schedule.Next(sunday); tick.Before(sunday.AddDate(0, 0, 7)); tick = schedule.Next(tick) {
				got = append(got, tick.Format("Mon"))
			}
			assert.Equal(t, want, strings.Join(got, " "), days)
		}
	}
	for _, days := range []string{"8", "1-8", "17", "-1", "1-", "1-2-3", "1-7/0", "1-7/x", "1/2/3", "SUNDAY", "7#2", "7L", "*-3", ","} {
		_, err := Parse("0 0 * * "+days, "")
		assert.ErrorContains(t, err, "cron ", days)
	}
}

func TestLatestReturnsOnlyTheLastMissedTick(t *testing.T) {
	schedule, err := Parse("0 9,10 * * *", "UTC")
	require.NoError(t, err)
	now := at(t, "2027-01-09T10:30:00Z")
	assert.True(t, schedule.Latest(now.AddDate(0, 0, -7), now, 3*time.Hour).Equal(at(t, "2027-01-09T10:00:00Z")))
	assert.Zero(t, schedule.Latest(now.AddDate(0, 0, -7), now, time.Minute), "its message would have expired")
	assert.Zero(t, schedule.Latest(at(t, "2027-01-09T10:00:00Z"), now, 3*time.Hour))
}
