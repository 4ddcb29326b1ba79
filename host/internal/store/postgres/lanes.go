package postgres

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/macp-host/macp-host/host/internal/store"
)

// Writes go through two lanes, each one transaction at a time. The main lane never waits for a
// lock: a job that another host blocks moves to the waiting lane, where it does not delay the main lane.
// The waiting lane takes its jobs' locks in a fixed order, before any other lock, so there is no deadlock.

const (
	// maxGroup bounds the jobs taken into one transaction, and so how long their locks are held.
	maxGroup = 256
	// retryTimeout is how long a job is retried. It outlasts the locks of a host that is paused.
	retryTimeout = 10 * time.Second
)

// job is one call of Write, or one run of Await's function.
type job struct {
	ctx    context.Context
	fn     func(store.Tx) error
	awaits bool
	// locks has the locks that its last run asked for.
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

// lane is a queue of jobs. Whoever removes a job must answer it or put it in a lane.
type lane struct {
	mu      *sync.Mutex
	ready   *sync.Cond
	jobs    []*job
	stopped bool
}

func newLane() lane {
	mu := new(sync.Mutex)
	return lane{mu: mu, ready: sync.NewCond(mu)}
}

func (l *lane) add(jobs ...*job) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.jobs = append(l.jobs, jobs...)
	l.ready.Signal()
}

func (l *lane) withdraw(j *job) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	had := len(l.jobs)
	l.jobs = slices.DeleteFunc(l.jobs, func(other *job) bool { return other == j })
	return len(l.jobs) < had
}

// take waits for jobs. It returns none once the lane is stopped.
func (l *lane) take() (group []*job) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for len(l.jobs) == 0 && !l.stopped {
		l.ready.Wait()
	}
	n := min(len(l.jobs), maxGroup)
	group = l.jobs[:n:n]
	l.jobs = l.jobs[n:]
	return group
}

func (l *lane) stop() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.stopped = true
	l.ready.Signal()
}

// Write implements store.Store.
func (s *Store) Write(ctx context.Context, fn func(store.Tx) error) error {
	return s.submit(ctx, nil, fn)
}

// submit runs a job: at once, or when the waiter's agent has a message.
func (s *Store) submit(ctx context.Context, w *waiter, fn func(store.Tx) error) error {
	s.submitting.RLock()
	defer s.submitting.RUnlock()
	if s.open.Err() != nil {
		return errClosed
	}
	j := &job{ctx: ctx, fn: fn, awaits: w != nil, answered: make(chan struct{})}
	if w == nil || !s.events.park(w, j) {
		s.main.add(j)
	}
	select {
	case <-j.answered:
		return j.err
	case <-ctx.Done():
	case <-s.open.Done():
	}
	if w != nil && s.events.unpark(w) || s.main.withdraw(j) || s.waiting.withdraw(j) {
		return contextErrorOr(ctx, errClosed)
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
		own.add(o.deferred...)
		s.retry(o.blocked, &s.waiting, errLocked)
	case isConflict(err):
		s.retry(group, other, errLocked)
	case o.lost:
		// What ended this connection has likely ended them all.
		s.writers.Reset()
		s.retry(group, own, explain(err))
	case o.jobAtFault && len(group) > 1:
		// Rows are buffered across jobs, so only running each job alone can tell which one failed.
		for _, j := range group {
			s.commit([]*job{j}, own, other, true)
		}
	default:
		for _, j := range group {
			j.answer(explain(err))
		}
	}
}

// retry puts jobs back in a lane. A job that has been failing for retryTimeout gets the failure instead.
func (s *Store) retry(jobs []*job, in *lane, failure error) {
	now := time.Now()
	var again []*job
	for _, j := range jobs {
		if j.firstFailure.IsZero() {
			j.firstFailure = now
		}
		if now.Sub(j.firstFailure) < retryTimeout {
			again = append(again, j)
		} else {
			j.answer(failure)
		}
	}
	in.add(again...)
}
