package launch

import (
	"context"
)

func (l *Launcher) job(fn func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.ctx.Err() == nil {
		l.jobs.Go(fn)
	}
}

// track supervises a run, unless that is being done.
func (l *Launcher) track(runID string, resumed bool) {
	done := make(chan struct{})
	l.mu.Lock()
	known := l.active[runID] != nil
	if !known {
		l.active[runID] = done
	}
	if l.mu.Unlock(); known {
		return
	}
	l.job(func() {
		// Without the lease, it is left to whichever host takes it up.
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
