package scheduler

import (
	"fmt"
	"slices"
	"time"
)

// pauseAfter is how many different deliveries must fail in a row to open the breaker. So
// many failures point to the plugin, or to something that it depends on, and not to its messages.
const pauseAfter = 10

// breaker is a circuit breaker on an agent's messages. While it is open the plugin is paused: it gets one delivery
// now and then as a probe, and the first success closes it. It is a plain value, so that a transaction can work on a copy.
type breaker struct {
	// failed holds the count deliveries that have failed since the last success.
	failed    [pauseAfter]string
	count     int
	lastError string
}

func (b *breaker) open() bool { return b.count == pauseAfter }

func (b *breaker) reset() { *b = breaker{} }

func (b *breaker) addFailure(deliveryID string, cause error) {
	b.lastError = brief(cause)
	if !b.open() && !slices.Contains(b.failed[:b.count], deliveryID) {
		b.failed[b.count] = deliveryID
		b.count++
	}
}

// probes is the schedule on which a paused plugin is tried.
type probes struct {
	count  int
	nextAt time.Time
	// tried keeps one bad delivery from being every probe.
	tried map[string]bool
}

// followBreaker pauses or resumes the agent after a call that began with a delivery.
func (a *agent) followBreaker(wasOpen bool, deliveryID string) {
	switch isOpen := a.breaker.open(); {
	case !isOpen && !wasOpen:
		return
	case !isOpen:
		a.probes = probes{}
		a.pausedBecause.Store(nil)
		a.log.Info("the plugin works again and is resumed")
		return
	case wasOpen:
		a.probes.tried[deliveryID] = true
	default:
		a.probes = probes{tried: map[string]bool{}}
		a.log.Warn("the plugin keeps failing and is paused; its messages wait", "error", a.breaker.lastError)
	}
	a.probes.count++
	a.probes.nextAt = time.Now().Add(a.timing.backoff(a.probes.count))
	a.pausedBecause.Store(new(fmt.Sprintf("%d deliveries failed in a row; the last error: %s", pauseAfter, a.breaker.lastError)))
}
