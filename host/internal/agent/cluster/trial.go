package cluster

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/macp-host/macp-host/host/internal/agent/scheduler"
)

// trial is whether a version of a plugin starts on this host. On a standby that shows only when an agent moves here.
type trial struct {
	// users counts its places. Member.mu guards it.
	users int
	// hooksTried is for the first agent that stands by.
	hooksTried atomic.Bool

	mu     sync.Mutex
	passed bool
	// failure takes the version off this host's offer. It is tried again only for an agent that no other host could run.
	failure atomic.Pointer[failure]
}

type failure struct {
	cause error
	at    time.Time
}

// start schedules an agent. The first that moves here starts at once, lazy or not, and the others wait for that.
func (m *Member) start(ctx context.Context, t *trial, spec scheduler.Spec, takingOver bool) error {
	t.mu.Lock()
	if t.passed {
		t.mu.Unlock()
		err := m.Scheduler.Add(ctx, spec)
		if err != nil && takingOver && ctx.Err() == nil {
			spec.Lazy = true // the failure is then that of any later instance, which its next work makes again
			err = m.Scheduler.Add(ctx, spec)
		}
		return err
	}
	defer t.mu.Unlock()
	if f := t.failure.Load(); f != nil && time.Since(f.at) < term {
		return f.cause
	}
	spec.Lazy = spec.Lazy && !takingOver
	err := m.Scheduler.Add(ctx, spec)
	switch {
	case err == nil && !spec.Lazy:
		t.passed = true
		t.failure.Store(nil)
	case err != nil && takingOver && ctx.Err() == nil:
		m.log.Error("a plugin did not start as it moved here, and is left to other hosts", "plugin", spec.EntryID, "reason", err)
		t.failure.Store(&failure{err, time.Now()})
	}
	m.beatNow.send()
	return err
}
