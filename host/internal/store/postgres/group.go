package postgres

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"time"
)

const (
	// A job is put off this often for what it lacks, which is then fetched for the whole group. A send takes three.
	maxRounds = 4
	// maxSavepoints keeps a transaction under the 64 subtransactions that the server tracks cheaply.
	maxSavepoints = 40
	// writeTime ends a transaction whose connection alone has gone silent.
	writeTime = time.Minute
)

// outcome sorts a group's jobs, or says what kind of failure it met.
type outcome struct {
	// blocked jobs need a lock that another has, and there was no room for those that are left.
	ran, blocked, left []*job
	// lost reports that the connection broke, and culpable that a job is to blame.
	lost, culpable bool
}

// attempt runs a group in one transaction, and adds the jobs that await its mail.
// After an error, nothing of it is written, unless that is store.ErrInDoubt.
func (s *Store) attempt(group *[]*job, waitForLocks, alone bool) (o outcome, err error) {
	began := time.Now()
	ctx, cancel := context.WithTimeout(context.Background(), writeTime)
	defer cancel()
	conn, err := s.writers.Acquire(ctx)
	if err != nil {
		return o, err
	}
	t := newTx(ctx, s, conn, false)
	if waitForLocks {
		t.waitForLocks(*group)
	}
	those := func(awaiting bool) []*job {
		return slices.DeleteFunc(slices.Clone(*group), func(j *job) bool { return j.awaits != awaiting })
	}
	// Those that await mail go last, so that a send and the poll that was waiting for it share one commit.
	if t.run(those(false), &o); t.err == nil && !alone {
		*group = slices.Concat(*group, s.news.claim(t.events))
	}
	t.run(those(true), &o)
	token := t.commit()
	t.rollback()
	if token != 0 {
		t.err = s.settle(token, t.err)
	}
	if t.err != nil {
		return outcome{lost: isLost(t.err), culpable: token == 0 && !hasState(t.err, "53")}, t.err
	}
	s.mailboxes.put(t.mailboxes)
	s.tally.Add(len(o.ran), time.Since(began), column(t.audit, auditType))
	s.publish(t.events)
	return o, nil
}

func (t *tx) run(jobs []*job, o *outcome) {
	for round := 1; len(jobs) > 0 && t.err == nil; round++ {
		jobs = t.round(jobs, round > maxRounds || len(jobs) == 1, o)
		t.fetch()
	}
}

// round runs each job once, and returns those that lacked something.
func (t *tx) round(jobs []*job, fetchNow bool, o *outcome) (again []*job) {
	for _, j := range jobs {
		if t.savepoints >= maxSavepoints {
			o.left = append(o.left, j)
			continue
		}
		t.running = running{fetchNow: fetchNow, locks: j.locks[:0]}
		if j.err = j.ctx.Err(); j.err == nil {
			j.err = t.Atomic(func() error {
				defer t.contain()
				return j.fn(t)
			})
		}
		switch j.locks = t.running.locks; {
		case errors.Is(t.err, errPostponed):
			again, t.err = append(again, j), nil
		case errors.Is(t.err, errBlocked):
			o.blocked, t.err = append(o.blocked, j), nil
		case t.err != nil:
			return nil
		default:
			o.ran = append(o.ran, j)
		}
	}
	return again
}

// contain keeps one job's panic from taking its neighbours and the lane along.
func (t *tx) contain() {
	if cause := recover(); cause != nil {
		t.err = cmp.Or(t.err, fmt.Errorf("panic in a transaction: %v\n%s", cause, debug.Stack()))
	}
}
