package postgres

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/macp-host/macp-host/host/internal/store"
)

// resolveTimeout is how long a caller is kept waiting to learn whether its commit happened.
const resolveTimeout = 30 * time.Second

// Locks belong to the connection and not to the transaction, or a rollback to a savepoint would free them.
const unlock = `SELECT pg_advisory_unlock_all()`

// commit sends the buffered writes, commits and unlocks, in one round trip. If
// the response is lost, it returns the token to pass to resolveCommit.
func (t *tx) commit() (inDoubt int64) {
	if t.err != nil || !t.wrote && len(t.log)+len(t.acks)+len(t.audit)+len(t.events) == 0 {
		return 0
	}
	b := t.flush(false)
	b.insertAcks(t.acks)
	b.insertAudit(t.audit)
	b.saveCounters(t.mailboxes)
	token := randomID()
	t.store.recordCommit(b, token, t.events)
	var committed bool
	b.add(`COMMIT`).Exec(func(tag pgconn.CommandTag) error {
		committed = tag.String() == "COMMIT"
		return nil
	})
	b.add(unlock)
	if len(t.events) > 0 {
		// After the commit, since a transaction that notifies holds a server-wide lock through its sync.
		t.store.notify(b)
	}
	t.send(b)
	t.began = t.err != nil
	switch {
	case committed:
		t.err = nil
	case isLost(t.err):
		return token
	}
	return 0
}

// recordCommit queues the row from which other hosts read the events, and resolveCommit learns the outcome.
func (s *Store) recordCommit(b *batch, token int64, events []store.Event) {
	b.add(`INSERT INTO macp_cluster_commits (token, committed, origin, events) VALUES (?, true, ?, ?)`,
		token, s.origin, encodeEvents(events))
}

func (s *Store) notify(b *batch) {
	b.add(`SELECT pg_notify(?, ?)`, s.channel(), strconv.FormatInt(s.origin, 10))
}

func randomID() int64 { return 1 + rand.Int64N(1<<62) } //nolint:gosec // it must be unique, not secret

// rollback ends the transaction, unless it has committed, and gives up its connection.
func (t *tx) rollback() {
	defer t.cancel()
	defer t.conn.Release()
	if !t.began {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	// As plain text, since nothing can be prepared in a transaction that has failed.
	script := `ROLLBACK`
	statements := int64(1)
	if !t.readOnly {
		script += "; " + unlock
		statements++
	}
	t.store.statements.Add(statements)
	t.store.roundTrips.Add(1)
	if _, err := t.conn.Exec(ctx, script); err != nil {
		_ = t.conn.Conn().Close(ctx) // the pool then drops it
	}
}

// resolveCommit returns nil if a commit happened, and the failure if it did not. Writing
// the token again waits for a commit that is in progress, and prevents one that has not started.
func (s *Store) resolveCommit(token int64, failure error) error {
	ctx, cancel := context.WithTimeout(context.Background(), resolveTimeout)
	defer cancel()
	s.writers.Reset()
	for {
		var b batch
		var committed bool
		b.one(`INSERT INTO macp_cluster_commits AS c (token, committed, origin, events) VALUES (?, false, ?, '')
			ON CONFLICT (token) DO UPDATE SET committed = c.committed RETURNING committed`, []any{token, s.origin}, &committed)
		err := s.send(ctx, s.writers, &b)
		switch {
		case err == nil && committed:
			return nil
		case err == nil:
			return failure
		case ctx.Err() != nil, s.open.Err() != nil:
			return fmt.Errorf("%w: %s", store.ErrInDoubt, failure.Error())
		}
		time.Sleep(100 * time.Millisecond)
	}
}
