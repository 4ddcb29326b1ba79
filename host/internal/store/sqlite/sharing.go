package sqlite

import "time"

// SQLite's lock has no queue. Another program sleeps and tries again, at last
// every 100 ms until its 5 s are up, and may find a saturated writer holding the lock every time.
const (
	// A waiting program cannot be seen. So once the lock has been held for longestLead more than
	// it has been free, the writer stands still for so long that any such program gets a try.
	longestLead = 3 * time.Second
	standstill  = 110 * time.Millisecond

	// While others have committed of late, the lock is also free for a fifth of the time, in short breaks.
	outsidersLinger = 10 * time.Second
	stretch         = 8 * time.Millisecond
	heldPerBreak    = 4
)

// sharing works out when the writer is to leave the lock to other programs.
type sharing struct {
	// lead is since the last standstill, and busy since the last break.
	lead, busy time.Duration
	releasedAt time.Time
}

// owed is how much longer the lock is to stay free.
func (s *sharing) owed(now, outsiderSeen time.Time) time.Duration {
	var gap time.Duration
	switch {
	case s.lead >= longestLead:
		gap = standstill
	case s.busy >= stretch && now.Sub(outsiderSeen) < outsidersLinger:
		gap = min(s.busy/heldPerBreak, standstill)
	}
	return max(0, gap-now.Sub(s.releasedAt))
}

// held notes a transaction.
func (s *sharing) held(from, until time.Time) {
	free := from.Sub(s.releasedAt)
	if s.lead = max(0, s.lead-free); free >= standstill {
		s.lead = 0
	}
	if free >= min(s.busy/heldPerBreak, standstill) {
		s.busy = 0
	}
	s.lead, s.busy, s.releasedAt = s.lead+until.Sub(from), s.busy+until.Sub(from), until
}
