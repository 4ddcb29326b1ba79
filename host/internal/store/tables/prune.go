package tables

import (
	"context"
	"time"

	"github.com/macp-host/macp-host/host/internal/store"
)

// The bounds of one transaction's deliveries.
const (
	PruneRows  = 200
	PruneBytes = 8 << 20
)

// DeadLetterEnd is the time from which retention counts for a dead letter. It is NULL for one that stays.
const DeadLetterEnd = `coalesce(closed_ms, CASE WHEN prunable THEN at_ms END)`

// Prune is store.Upkeep's, for a store whose transactions are each a Conn. The store brings what
// removes deliveries, and a statement that removes up to ?2 rows of the audit log from before ?1.
func Prune(ctx context.Context, s store.Store, before time.Time, deliveries func(context.Context, time.Time, *int64) error, audit string) (p store.Pruned, err error) {
	err = deliveries(ctx, before, &p.Deliveries)
	// A bound is said twice, since another host may renew a row that the inner query has found.
	for _, kind := range []struct {
		count     *int64
		statement string
		bound     any
	}{
		{&p.AuditRows, audit, store.FormatTime(before)},
		{&p.AuditEntries, `DELETE FROM macp_host_record WHERE last_ms + 0 < ?1 AND repeat_key IN (
			SELECT repeat_key FROM macp_host_record WHERE last_ms < ?1 LIMIT ?2)`, before.UnixMilli()},
		{&p.Receipts, `DELETE FROM macp_host_receipts WHERE until_s + 0 < ?1 AND (sender_id, idempotency_key) IN (
			SELECT sender_id, idempotency_key FROM macp_host_receipts WHERE until_s < ?1 LIMIT ?2)`, before.Unix()},
	} {
		const limit = 3 * PruneRows // as many as those deliveries left in the audit log
		for n := int64(limit); err == nil && n > limit/2; {
			n, err = Remove(ctx, s, kind.count, func(c Conn) (int64, error) { return c.Change(kind.statement, kind.bound, limit) })
		}
	}
	if err == nil {
		err = pruneRuns(ctx, s, before, &p.Runs)
	}
	return p, err
}

// Remove runs one batch, and adds it to a count if it commits.
func Remove(ctx context.Context, s store.Store, count *int64, batch func(Conn) (int64, error)) (n int64, err error) {
	err = s.Write(ctx, func(t store.Tx) (err error) {
		store.Unsplit(t).(Conn).Lock(allFinished)
		n, err = batch(store.Unsplit(t).(Conn))
		return err
	})
	if err == nil {
		*count += n
	}
	return n, err
}

// pruneRuns takes one run in a transaction. One whose end a plugin has yet to read stays.
func pruneRuns(ctx context.Context, s store.Store, before time.Time, count *int64) error {
	for from := int64(0); ; {
		var runID string
		if err := s.Read(ctx, func(t store.Tx) error {
			_, err := One(store.Unsplit(t).(Conn), `SELECT run_id, created_ms FROM macp_host_runs r WHERE created_ms >= ?2 AND created_ms < ?1 AND updated_ms < ?1 AND status <> 'running'
				AND NOT EXISTS (SELECT 1 FROM macp_host_run_seats WHERE run_id = r.run_id AND due_ms IS NOT NULL) ORDER BY created_ms LIMIT 1`,
				[]any{before.UnixMilli(), from}, &runID, &from)
			return err
		}); err != nil || runID == "" {
			return err
		}
		if _, err := Remove(ctx, s, count, func(c Conn) (int64, error) {
			c.Lock(Scope{ofRun, runID})
			for _, table := range []string{"events", "documents", "seats"} {
				c.Write(`DELETE FROM macp_host_run_`+table+` WHERE run_id = ?`, runID)
			}
			return c.Change(`DELETE FROM macp_host_runs WHERE run_id = ?`, runID)
		}); err != nil {
			return err
		}
	}
}
