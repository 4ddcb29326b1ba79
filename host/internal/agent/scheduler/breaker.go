package scheduler

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"
)

// pauseAfter is how many different deliveries must fail in a row to open the breaker. So
// many failures point to the plugin, or to something that it depends on, and not to its messages.
const pauseAfter = 10

// streak holds the deliveries that have failed since the last success. It is a plain value, so that a transaction can work on a copy.
type streak struct {
	failed    [pauseAfter]string
	count     int
	lastError string
}

func (s *streak) opensBreaker() bool { return s.count == pauseAfter }

func (s *streak) add(deliveryID string, cause error) {
	s.lastError = brief(cause)
	if !s.opensBreaker() && !slices.Contains(s.failed[:s.count], deliveryID) {
		s.failed[s.count] = deliveryID
		s.count++
	}
}

// breaker is a circuit breaker on an agent's messages. While it is open the plugin is paused:
// it gets one delivery now and then as a probe, and the first success closes it.
type breaker struct {
	mu     sync.Mutex
	streak streak
	probes probes
}

// probes is the schedule on which a paused plugin is tried. Its count is 0 while the breaker is closed.
type probes struct {
	count  int
	nextAt time.Time
	// tried keeps one bad delivery from being every probe.
	tried map[string]bool
}

func (p probes) open() bool { return p.count > 0 }

func (b *breaker) change(change func(*streak)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change(&b.streak)
}

// snapshot returns copies.
func (b *breaker) snapshot() (streak, probes) {
	b.mu.Lock()
	defer b.mu.Unlock()
	probes := b.probes
	probes.tried = maps.Clone(probes.tried)
	return b.streak, probes
}

// forgetProbes lets every delivery be a probe again.
func (b *breaker) forgetProbes() {
	b.mu.Lock()
	defer b.mu.Unlock()
	clear(b.probes.tried)
}

// reason says why the plugin is paused, and is empty if it is not.
func (b *breaker) reason() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	if !b.probes.open() {
		return ""
	}
	return fmt.Sprintf("%d deliveries failed in a row; the last error: %s", pauseAfter, b.streak.lastError)
}

// followBreaker pauses or resumes the agent after a call that began with a delivery.
func (w *worker) followBreaker(wasProbe bool, deliveryID string) {
	b := &w.breaker
	b.mu.Lock()
	defer b.mu.Unlock()
	switch failing := b.streak.opensBreaker(); {
	case !failing && b.probes.open():
		b.probes = probes{}
		w.log.Info("the plugin works again and is resumed")
		return
	case failing && !b.probes.open():
		b.probes.tried = map[string]bool{}
		w.log.Warn("the plugin keeps failing and is paused; its messages wait", "error", b.streak.lastError)
	case failing && wasProbe:
		b.probes.tried[deliveryID] = true
	default:
		return
	}
	b.probes.count++
	b.probes.nextAt = time.Now().Add(w.timing.backoff(b.probes.count))
}
