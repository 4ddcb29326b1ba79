package journal

import (
	"context"
	"time"

	"github.com/macp-host/macp-host/internal/sleep"
)

// maxQuickStart is the most work that an instance may do as it starts, if each turn is to have a new one.
const maxQuickStart = 50 * time.Millisecond

// Start is the runtime.Sources of an instance that is started for a turn. A guest may seed a generator from either.
// The operations of a start are not recorded, so the clocks stand still only until the guest waits or has run for long.
type Start struct {
	seed  []byte
	first event
	draws uint64
	// runningSince is zero while the clocks stand still.
	runningSince time.Time
}

// Start returns new sources, which are the same for every attempt.
func (j *Journal) Start() *Start { return &Start{seed: j.header.Seed, first: j.header.Start} }

// Run lets the clocks run. Call it before each of the guest's operations.
func (s *Start) Run() {
	if s.runningSince.IsZero() {
		s.runningSince = time.Now()
	}
}

// WasQuick reports whether the guest has so far only computed, and not for long. Starting it again would then cost little.
func (s *Start) WasQuick(work time.Duration) bool {
	return s.runningSince.IsZero() && work <= maxQuickStart
}

// Wall implements runtime.Sources.
func (s *Start) Wall(work time.Duration) time.Time {
	if s.WasQuick(work) {
		return time.UnixMilli(s.first.WallMs)
	}
	return time.Now()
}

// Monotonic implements runtime.Sources.
func (s *Start) Monotonic(work time.Duration) time.Duration {
	if s.WasQuick(work) {
		return 0
	}
	s.Run()
	return time.Since(s.runningSince)
}

// Sleep implements runtime.Sources.
func (s *Start) Sleep(ctx context.Context, d time.Duration) error {
	s.Run()
	sleep.For(ctx, d)
	return nil
}

// Random implements runtime.Sources.
func (s *Start) Random(p []byte) {
	s.draws++
	randomBytes(p, s.seed, uint64(s.first.Nonce), s.draws)
}
