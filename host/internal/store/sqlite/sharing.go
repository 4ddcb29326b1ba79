package sqlite

import "time"

// SQLite's lock has no queue. A waiting program sleeps and retries, finally every 100 ms until
// its 5 s are up, and may find a saturated writer holding the lock every time.
const (
	// The writer cannot see a waiting program. So once the lock has been held for maxLockLead longer
	// than it has been free, the writer pauses for long enough that any such program gets a try.
	maxLockLead = 3 * time.Second
	longPause   = 110 * time.Millisecond

	// While other programs have committed recently, short pauses also free the lock for a fifth of the time.
	externalActivityWindow = 10 * time.Second
	minBusyBeforePause     = 8 * time.Millisecond
	busyToPauseRatio       = 4
)

// sharing decides when the writer leaves the lock to other programs.
type sharing struct {
	// lead is how much longer the lock has been held than free, since the last long pause.
	lead time.Duration
	// busy is how long the lock has been held since the last pause of either kind.
	busy       time.Duration
	releasedAt time.Time
}

// pauseLeft returns how much longer the lock should stay free.
func (s *sharing) pauseLeft(now, lastExternalCommit time.Time) time.Duration {
	var pause time.Duration
	switch {
	case s.lead >= maxLockLead:
		pause = longPause
	case s.busy >= minBusyBeforePause && now.Sub(lastExternalCommit) < externalActivityWindow:
		pause = s.shortPause()
	}
	return max(0, pause-now.Sub(s.releasedAt))
}

func (s *sharing) shortPause() time.Duration { return min(s.busy/busyToPauseRatio, longPause) }

// recordTransaction records a period in which the writer held the lock.
func (s *sharing) recordTransaction(from, until time.Time) {
	free := from.Sub(s.releasedAt)
	s.lead = max(0, s.lead-free)
	if free >= longPause {
		s.lead = 0
	}
	if free >= s.shortPause() {
		s.busy = 0
	}
	s.lead += until.Sub(from)
	s.busy += until.Sub(from)
	s.releasedAt = until
}
