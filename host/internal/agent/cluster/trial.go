package cluster

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/macp-host/macp-host/host/internal/agent/scheduler"
)

// trial records whether a version of a plugin starts on this host. A standby finds that out only when an agent moves here.
type trial struct {
	// users counts its placements. Member.mu guards it.
	users int
	// hooksTried is set once the hooks have been checked, which the first agent that stands by does.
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

// start schedules an agent. A version's first agent to move here starts at once, even if it is lazy, and the others wait for it.
func (m *Member) start(ctx context.Context, t *trial, spec scheduler.Spec, takingOver bool) error {
	t.mu.Lock()
	if t.passed {
		t.mu.Unlock()
		err := m.Scheduler.Add(ctx, spec)
		if err != nil && takingOver && ctx.Err() == nil {
			spec.Lazy = true // the version has started before, so the agent's next turn tries again
			err = m.Scheduler.Add(ctx, spec)
		}
		return err
	}
	defer t.mu.Unlock()
	if f := t.failure.Load(); f != nil && time.Since(f.at) < leaseTerm {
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
	m.heartbeatNow.send()
	return err
}
