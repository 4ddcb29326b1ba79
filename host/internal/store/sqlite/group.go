package sqlite

import (
	"cmp"
	"fmt"
	"runtime/debug"
	"time"

	"github.com/macp-host/macp-host/host/internal/store"
)

const (
	// A transaction takes no more jobs past either bound, since it holds the lock.
	maxGroup     = 512
	maxGroupTime = 250 * time.Millisecond
	// carefulGroups is how many transactions use savepoints after one needed
	// them. What needs one, such as back-pressure, tends to go on for a while.
	carefulGroups = 64
)

// group is the jobs of one transaction. Those that await mail go last, so that
// a send and the poll that was waiting for it share one sync.
type group struct {
	jobs []*job
	// last is appended to jobs when the group is sealed.
	last           []*job
	sealed, failed bool
	began          time.Time
}

func (g *group) add(j *job) {
	if j.awaits == "" {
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
		g.jobs = append(append(append(g.jobs, g.last...), w.woken...), w.parked.take(events)...)
		g.sealed, w.woken = true, nil
	}
}

// commit sets the outcome of every job in the group. It returns the events
// that were committed, and those of them that came too late for its waiting jobs.
func (w *writer) commit(g *group) (events, late []store.Event) {
	// A statement that fails may end the transaction. Its job is then left out,
	// and the others start over.
	culprits := map[*job]bool{}
	for {
		t := newTx(w.conn, w.cache)
		t.savepoints, w.careful = w.careful > 0, max(0, w.careful-1)
		stoppedAt, early := w.attempt(t, g, culprits)
		if t.err == nil {
			w.cache.trim()
			w.outside.passOwn(t.newest)
			w.tally.Add(len(g.jobs), time.Since(g.began), t.audited)
			return t.events, t.events[early:]
		}
		w.conn.rollback()
		w.cache.clear()
		switch {
		case t.began && !t.savepoints:
			// Rows are held back across jobs, so only a careful run can tell whose failed.
			w.careful = carefulGroups
		case stoppedAt != nil:
			culprits[stoppedAt] = true
		default:
			w.failGroup(g, t.err)
			return nil, nil
		}
	}
}

// failGroup gives every job the error. Those that queued behind a lock or a full
// disk share it, or each would wait out the same lock in turn.
func (w *writer) failGroup(g *group, err error) {
	for g.failed = true; !g.sealed; {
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
	if w.noticeOutside(t); t.err != nil {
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
		j.err = t.Atomic(func() (err error) {
			defer t.contain()
			j.done, err = j.fn(t)
			return err
		})
		if t.savepoints {
			t.flush()
			j.err = cmp.Or(t.err, j.err)
		}
		if t.err != nil {
			return j, 0
		}
		if j.awaits == "" {
			early = len(t.events)
		}
	}
	t.flush()
	t.exec("COMMIT")
	return nil, early
}

// contain keeps one job's panic from taking its neighbours and the writer along.
func (t *tx) contain() {
	if cause := recover(); cause != nil {
		t.err = cmp.Or(t.err, fmt.Errorf("panic in a transaction: %v\n%s", cause, debug.Stack()))
	}
}
