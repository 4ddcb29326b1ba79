package launch

import (
	"context"
)

// spawn runs fn in a goroutine that Stop waits for, unless Stop was already called.
func (l *Launcher) spawn(fn func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ctx.Err() == nil {
		l.jobs.Go(fn)
	}
}

// track supervises a run, unless this host already does.
func (l *Launcher) track(runID string, resumed bool) {
	done := make(chan struct{})
	l.mu.Lock()
	known := l.active[runID] != nil
	if !known {
		l.active[runID] = done
	}
	l.mu.Unlock()
	if known {
		return
	}
	l.spawn(func() {
		// Without the lease, the run is left to whichever host resumes it.
		if lease, _ := l.cluster.Hold(l.ctx, leaseOf(runID)); lease != nil {
			supervisor{l, lease, runID}.supervise(resumed)
			lease.Release()
		}
		l.mu.Lock()
		delete(l.active, runID)
		l.mu.Unlock()
		close(done)
	})
}

// Wait returns when each run that is supervised here is over, and its workers are gone.
func (l *Launcher) Wait(ctx context.Context) {
	for ctx.Err() == nil {
		var done chan struct{}
		l.mu.Lock()
		for _, done = range l.active {
			break
		}
		l.mu.Unlock()
		if done == nil {
			return
		}
		select {
		case <-done:
		case <-ctx.Done():
		}
	}
}

// Stop ends the workers. Their runs stay open, and the next host launches them again.
func (l *Launcher) Stop() {
	l.mu.Lock()
	l.stop()
	l.mu.Unlock()
	l.jobs.Wait()
	l.pool.Close()
}
