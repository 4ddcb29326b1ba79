package scheduler

import (
	"fmt"
	"slices"
	"strings"
	"time"
)

// pauseAfter different deliveries failing in a row point to the plugin, or to
// something that it depends on, rather than to its mail.
const pauseAfter = 10

// streak is the deliveries that have failed since the last success. It is a
// plain value, so that a transaction can work on a copy.
type streak struct {
	ids       [pauseAfter]string
	n         int
	lastError string
}

func (s *streak) paused() bool { return s.n == pauseAfter }

func (s *streak) reset() { *s = streak{} }

func (s *streak) add(deliveryID, cause string) {
	s.lastError = brief(cause)
	if !s.paused() && !slices.Contains(s.ids[:s.n], deliveryID) {
		s.ids[s.n] = deliveryID
		s.n++
	}
}

// probing is the schedule on which a paused plugin is tried.
type probing struct {
	count int
	next  time.Time
	// tried keeps one bad delivery from being every probe.
	tried map[string]bool
}

// review acts on the streak after a call that began with deliveryID.
func (a *agent) review(wasPaused bool, deliveryID string) {
	if !a.streak.paused() {
		if wasPaused {
			a.probing = probing{}
			a.status.Store(&Status{State: Running})
			a.log.Info("the plugin works again and is resumed")
		}
		return
	}
	if wasPaused {
		a.probing.tried[deliveryID] = true
	} else {
		a.probing = probing{tried: map[string]bool{}}
		a.log.Warn("the plugin keeps failing and is paused; its mail waits", "error", a.streak.lastError)
	}
	a.probing.count++
	a.probing.next = time.Now().Add(a.timing.backoff(a.probing.count))
	a.status.Store(&Status{State: Paused, Reason: fmt.Sprintf("%d deliveries failed in a row; the last error: %s", pauseAfter, a.streak.lastError)})
}

// brief bounds a plugin's own words, for a log line or a status.
func brief(cause string) string { return strings.ToValidUTF8(cause[:min(len(cause), 1024)], "") }
