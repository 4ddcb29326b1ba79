package sqlite

import (
	"fmt"
	"runtime/debug"
	"time"

	"github.com/macp-host/macp-host/host/internal/store"
)

const (
	// A transaction takes no more jobs past either bound, since it holds the lock.
	maxGroup     = 512
	maxGroupTime = 250 * time.Millisecond
	// savepointGroups is how many transactions use savepoints after one has needed
	// them. The cause, such as back-pressure, tends to last for a while.
	savepointGroups = 64
)

// group is the jobs of one transaction. Jobs that await a message go last, so that
// a send and the poll that was waiting for it share one sync.
type group struct {
	jobs []*job
	// last is appended to jobs when the group is sealed.
	last           []*job
	sealed, failed bool
	began          time.Time
}

func (g *group) add(j *job) {
	if j.awaitedAgent == "" {
		g.jobs = append(g.jobs, j)
	} else {
		g.last = append(g.last, j)
	}
}

// grow takes the jobs that have queued up, and seals the group if there are none.
func (w *writer) grow(g *group, events []store.Event) {
	for had := len(g.jobs); !g.sealed && len(g.jobs) == had; {
		if had+len(g.last) < maxGroup && (g.failed || time.Since(g.began) < maxGroupTime) {
			select {
			case j := <-w.jobs:
				g.add(j)
				continue
			default:
			}
		}
		g.jobs = append(g.jobs, g.last...)
		g.jobs = append(g.jobs, w.woken...)
		g.jobs = append(g.jobs, w.waiters.take(events)...)
		g.sealed = true
		w.woken = nil
	}
}

// commit sets the outcome of every job in the group. It returns the events
// that were committed, and those of them that came too late for its waiting jobs.
func (w *writer) commit(g *group) (events, late []store.Event) {
	// A statement that fails may end the transaction. Its job is then left out,
	// and the others start over.
	failedJobs := map[*job]bool{}
	for {
		t := newTx(w.conn, w.cache)
		t.savepoints = w.savepointsLeft > 0
		w.savepointsLeft = max(0, w.savepointsLeft-1)
		stoppedAt, early := w.attempt(t, g, failedJobs)
		if t.err == nil {
			w.cache.trim()
			w.external.skipOwn(t.newest)
			w.counter.Add(len(g.jobs), time.Since(g.began), t.audited)
			return t.events, t.events[early:]
		}
		w.conn.rollback()
		w.cache.clear()
		switch {
		case t.began && !t.savepoints:
			// Rows are buffered across jobs, so only a run with savepoints can tell which job failed.
			w.savepointsLeft = savepointGroups
		case stoppedAt != nil:
			failedJobs[stoppedAt] = true
		default:
			w.failGroup(g, t.err)
			return nil, nil
		}
	}
}

// failGroup gives every job the error. That includes the jobs that queued behind a lock
// or a full disk, or each of them would wait for the same lock in turn.
func (w *writer) failGroup(g *group, err error) {
	g.failed = true
	for !g.sealed {
		w.grow(g, nil)
	}
	for _, j := range g.jobs {
		j.err = err
	}
}

// attempt runs the group and commits it, unless it stops at a job. Early counts
// the events from before the first waiting job ran.
func (w *writer) attempt(t *tx, g *group, skip map[*job]bool) (stoppedAt *job, early int) {
	t.exec("BEGIN IMMEDIATE")
	w.checkExternalCommits(t)
	if t.err != nil {
		return nil, 0
	}
	t.began = true
	for i := 0; ; i++ {
		if i == len(g.jobs) {
			w.grow(g, t.events)
		}
		if i == len(g.jobs) {
			break
		}
		j := g.jobs[i]
		if skip[j] {
			continue
		}
		t.runJob(j)
		if t.err != nil {
			return j, 0
		}
		if j.awaitedAgent == "" {
			early = len(t.events)
		}
	}
	t.flush()
	t.exec("COMMIT")
	return nil, early
}

// runJob runs a job and sets its outcome.
func (t *tx) runJob(j *job) {
	j.err = t.Atomic(func() (err error) {
		defer t.recoverPanic()
		j.done, err = j.fn(t)
		return err
	})
	if !t.savepoints {
		return
	}
	t.flush()
	if t.err != nil {
		j.err = t.err
	}
}

// recoverPanic keeps one job's panic from ending the other jobs and the writer.
func (t *tx) recoverPanic() {
	if cause := recover(); cause != nil {
		t.fail(fmt.Errorf("panic in a transaction: %v\n%s", cause, debug.Stack()))
	}
}
