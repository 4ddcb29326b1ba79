package runtime

import (
	"context"
	"crypto/rand"
	"time"

	"github.com/macp-host/macp-host/internal/sleep"
)

// Sources is a guest's clocks and randomness. A turn's journal provides sources that repeat in a replay.
type Sources interface {
	// Wall and Monotonic read the two clocks. work is Instance.Work so far.
	Wall(work time.Duration) time.Time
	Monotonic(work time.Duration) time.Duration
	// Sleep waits on the monotonic clock, or until ctx ends. An error ends the guest's call.
	Sleep(ctx context.Context, d time.Duration) error
	Random(p []byte)
}

type sourcesKey struct{}

// WithSources returns a context for a call, or for the start of an instance, that uses the given sources.
func WithSources(ctx context.Context, s Sources) context.Context {
	return context.WithValue(ctx, sourcesKey{}, s)
}

// SourcesOf returns the sources of a call's context, which by default are the system's.
func SourcesOf(ctx context.Context) Sources {
	if s, ok := ctx.Value(sourcesKey{}).(Sources); ok {
		return s
	}
	return systemSources{}
}

type systemSources struct{}

var processStart = time.Now()

func (systemSources) Wall(time.Duration) time.Time { return time.Now() }

func (systemSources) Monotonic(time.Duration) time.Duration { return time.Since(processStart) }

func (systemSources) Sleep(ctx context.Context, d time.Duration) error {
	sleep.For(ctx, d)
	return nil
}

func (systemSources) Random(p []byte) { _, _ = rand.Read(p) }
