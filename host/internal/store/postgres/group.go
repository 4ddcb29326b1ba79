package postgres

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"time"
)

const (
	// maxRounds is how often a job may be postponed until the group's next fetch. A send takes three rounds.
	maxRounds = 4
	// maxSavepoints keeps a transaction under the 64 subtransactions that the server tracks cheaply.
	maxSavepoints = 40
	// writeTimeout ends a transaction whose own connection has stopped responding.
	writeTimeout = time.Minute
)

// outcome says what became of a group's jobs, or what kind of failure ended the transaction.
type outcome struct {
	// blocked jobs need a lock that another transaction holds. Deferred jobs did not fit in the transaction.
	ran, blocked, deferred []*job
	// lost reports that the connection broke, and jobAtFault that a job caused the failure.
	lost, jobAtFault bool
}

// attempt runs a group in one transaction, and adds the jobs that await the messages it sends.
// After an error, nothing of it is written, unless the error is store.ErrInDoubt.
func (s *Store) attempt(group *[]*job, waitForLocks, alone bool) (o outcome, err error) {
	began := time.Now()
	ctx, cancel := context.WithTimeout(context.Background(), writeTimeout)
	defer cancel()
	conn, err := s.writers.Acquire(ctx)
	if err != nil {
		return o, err
	}
	t := newTx(ctx, s, conn, false)
	if waitForLocks {
		t.waitForLocks(*group)
	}
	jobsThatAwait := func(awaiting bool) []*job {
		return slices.DeleteFunc(slices.Clone(*group), func(j *job) bool { return j.awaits != awaiting })
	}
	// Jobs that await a message go last, so that a send and the poll that was waiting for it share one commit.
	t.run(jobsThatAwait(false), &o)
	if t.err == nil && !alone {
		*group = slices.Concat(*group, s.events.claim(t.events))
	}
	t.run(jobsThatAwait(true), &o)
	token := t.commit()
	t.rollback()
	if token != 0 {
		t.err = s.resolveCommit(token, t.err)
	}
	if t.err != nil {
		return outcome{lost: isLost(t.err), jobAtFault: token == 0 && !hasState(t.err, "53")}, t.err
	}
	s.mailboxes.put(t.mailboxes)
	s.counter.Add(len(o.ran), time.Since(began), column(t.audit, auditType))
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
			o.deferred = append(o.deferred, j)
			continue
		}
		t.running = running{fetchNow: fetchNow, locks: j.locks[:0]}
		j.err = t.runJob(j)
		j.locks = t.running.locks
		switch {
		case errors.Is(t.err, errPostponed):
			again = append(again, j)
			t.err = nil
		case errors.Is(t.err, errBlocked):
			o.blocked = append(o.blocked, j)
			t.err = nil
		case t.err != nil:
			return nil
		default:
			o.ran = append(o.ran, j)
		}
	}
	return again
}

// contain keeps one job's panic from taking its neighbours and the lane along.
func (t *tx) runJob(j *job) error {
	if err := j.ctx.Err(); err != nil {
		return err
	}
	return t.Atomic(func() error {
		defer t.recoverPanic()
		return j.fn(t)
	})
}

// recoverPanic keeps one job's panic from ending the other jobs and the lane.
func (t *tx) recoverPanic() {
	if cause := recover(); cause != nil {
		t.fail(fmt.Errorf("panic in a transaction: %v\n%s", cause, debug.Stack()))
	}
}
