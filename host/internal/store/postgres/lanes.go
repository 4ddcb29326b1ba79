package postgres

import (
	"cmp"
	"context"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/macp-host/macp-host/host/internal/store"
)

// Writes go through two lanes, each one transaction at a time. The main lane never waits for a
// lock: a job that another host is in the way of moves to the waiting lane, and holds up nobody.
// That lane waits for its jobs' locks in one order, before it has any other, so there is no deadlock.

const (
	// maxGroup bounds the jobs taken into one transaction, and so how long their locks are held.
	maxGroup = 256
	// patience is how long a job is tried again. It outlasts the locks of a host that is paused.
	patience = 10 * time.Second
)

// job is one call of Write, or one look of Await.
type job struct {
	ctx    context.Context
	fn     func(store.Tx) error
	awaits bool
	// locks has those that its last run asked for.
	locks []lock
	// firstFailure is zero until it has had to start over.
	firstFailure time.Time

	err      error
	answered chan struct{}
}

func (j *job) answer(err error) {
	j.err = err
	close(j.answered)
}

// lane is a line of jobs. Whoever takes a job out answers it, or puts it in a lane.
type lane struct {
	mu      *sync.Cond
	jobs    []*job
	stopped bool
}

func newLane() lane { return lane{mu: sync.NewCond(new(sync.Mutex))} }

func (l *lane) add(jobs ...*job) {
	l.mu.L.Lock()
	defer l.mu.L.Unlock()
	l.jobs = append(l.jobs, jobs...)
	l.mu.Signal()
}

func (l *lane) withdraw(j *job) bool {
	l.mu.L.Lock()
	defer l.mu.L.Unlock()
	had := len(l.jobs)
	l.jobs = slices.DeleteFunc(l.jobs, func(other *job) bool { return other == j })
	return len(l.jobs) < had
}

// take waits for jobs. It returns none once the lane is stopped.
func (l *lane) take() (group []*job) {
	l.mu.L.Lock()
	defer l.mu.L.Unlock()
	for len(l.jobs) == 0 && !l.stopped {
		l.mu.Wait()
	}
	n := min(len(l.jobs), maxGroup)
	group, l.jobs = l.jobs[:n:n], l.jobs[n:]
	return group
}

func (l *lane) stop() {
	l.mu.L.Lock()
	defer l.mu.L.Unlock()
	l.stopped = true
	l.mu.Signal()
}

// Write implements store.Store.
func (s *Store) Write(ctx context.Context, fn func(store.Tx) error) error {
	return s.submit(ctx, nil, fn)
}

// submit runs a job: at once, or when the waiter has mail.
func (s *Store) submit(ctx context.Context, w *waiter, fn func(store.Tx) error) error {
	s.submitting.RLock()
	defer s.submitting.RUnlock()
	if s.open.Err() != nil {
		return errClosed
	}
	j := &job{ctx: ctx, fn: fn, awaits: w != nil, answered: make(chan struct{})}
	if w == nil || !s.news.park(w, j) {
		s.main.add(j)
	}
	select {
	case <-j.answered:
		return j.err
	case <-ctx.Done():
	case <-s.open.Done():
	}
	if w != nil && s.news.unpark(w) || s.main.withdraw(j) || s.waiting.withdraw(j) {
		return cmp.Or(ctx.Err(), errClosed)
	}
	// A job that is running may commit, so its caller has to learn the outcome.
	<-j.answered
	return j.err
}

func (s *Store) serve(own, other *lane) {
	for {
		// Callers that the last commit answered are runnable now. Let them queue their next job.
		runtime.Gosched()
		group := own.take()
		if len(group) == 0 {
			return
		}
		s.commit(group, own, other, false)
	}
}

// commit answers each job of a group, or puts it in a lane.
func (s *Store) commit(group []*job, own, other *lane, alone bool) {
	o, err := s.attempt(&group, own == &s.waiting, alone)
	switch {
	case err == nil:
		for _, j := range o.ran {
			j.answer(j.err)
		}
		own.add(o.left...)
		s.retry(o.blocked, &s.waiting, errLocked)
	case isConflict(err):
		s.retry(group, other, errLocked)
	case o.lost:
		// What ended this connection has likely ended them all.
		s.writers.Reset()
		s.retry(group, own, explain(err))
	case o.culpable && len(group) > 1:
		// Rows are held back across jobs, so only running each alone can tell whose failed.
		for _, j := range group {
			s.commit([]*job{j}, own, other, true)
		}
	default:
		for _, j := range group {
			j.answer(explain(err))
		}
	}
}

func (s *Store) retry(jobs []*job, in *lane, failure error) {
	now := time.Now()
	in.add(slices.DeleteFunc(jobs, func(j *job) bool {
		if j.firstFailure.IsZero() {
			j.firstFailure = now
		}
		if now.Sub(j.firstFailure) < patience {
			return false
		}
		j.answer(failure)
		return true
	})...)
}
