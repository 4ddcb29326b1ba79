package tables

import (
	"context"
	"time"

	"github.com/macp-host/macp-host/host/internal/store"
)

// One pruning transaction removes at most this many deliveries, and about this much content.
const (
	PruneRows  = 200
	PruneBytes = 8 << 20
)

// DeadLetterEnd is the expression for the time from which retention counts for a dead letter.
// It is NULL for a dead letter that must stay.
const DeadLetterEnd = `coalesce(closed_ms, CASE WHEN prunable THEN at_ms END)`

// These statements remove up to ?2 rows from before ?1. They test the time twice, because another host
// may renew a row that the inner query has found. The "+ 0" keeps the outer test from using an index.
const (
	deleteAuditEntries = `DELETE FROM macp_host_record WHERE last_ms + 0 < ?1 AND repeat_key IN (
		SELECT repeat_key FROM macp_host_record WHERE last_ms < ?1 LIMIT ?2)`
	deleteReceipts = `DELETE FROM macp_host_receipts WHERE until_s + 0 < ?1 AND (sender_id, idempotency_key) IN (
		SELECT sender_id, idempotency_key FROM macp_host_receipts WHERE until_s < ?1 LIMIT ?2)`
)

// Pruner implements store.Maintenance.Prune from the parts that differ between the stores.
type Pruner struct {
	// Store must have transactions that implement Conn.
	Store store.Store
	// Deliveries removes the deliveries that were finished before a time, and returns how many it removed.
	Deliveries func(ctx context.Context, before time.Time) (int64, error)
	// DeleteAuditRows is a statement that removes up to ?2 rows of the audit log from before ?1.
	DeleteAuditRows string
}

// Prune removes what was finished before a time. After an error, the result counts what was removed so far.
func (p Pruner) Prune(ctx context.Context, before time.Time) (pruned store.Pruned, err error) {
	pruned.Deliveries, err = p.Deliveries(ctx, before)
	if err != nil {
		return pruned, err
	}
	pruned.AuditRows, err = p.deleteInBatches(ctx, p.DeleteAuditRows, store.FormatTime(before))
	if err != nil {
		return pruned, err
	}
	pruned.AuditEntries, err = p.deleteInBatches(ctx, deleteAuditEntries, before.UnixMilli())
	if err != nil {
		return pruned, err
	}
	pruned.Receipts, err = p.deleteInBatches(ctx, deleteReceipts, before.Unix())
	if err != nil {
		return pruned, err
	}
	pruned.Runs, err = p.deleteRuns(ctx, before)
	return pruned, err
}

// deleteInBatches repeats a delete statement until a batch is no more than half full.
func (p Pruner) deleteInBatches(ctx context.Context, statement string, before any) (total int64, err error) {
	const limit = 3 * PruneRows // as many rows as a batch of deliveries leaves in the audit log
	for {
		n, err := RemoveBatch(ctx, p.Store, func(c Conn) (int64, error) { return c.Change(statement, before, limit) })
		if err != nil {
			return total, err
		}
		total += n
		if n <= limit/2 {
			return total, nil
		}
	}
}

// RemoveBatch runs remove in a transaction of its own, and returns remove's count of rows if that commits.
func RemoveBatch(ctx context.Context, s store.Store, remove func(Conn) (int64, error)) (removed int64, err error) {
	err = s.Write(ctx, func(t store.Tx) (err error) {
		conn := t.(Conn)
		conn.Lock(allFinished)
		removed, err = remove(conn)
		return err
	})
	if err != nil {
		return 0, err
	}
	return removed, nil
}

// deleteRuns removes one run in each transaction. A run stays while a plugin has yet to read its end.
func (p Pruner) deleteRuns(ctx context.Context, before time.Time) (total int64, err error) {
	const selectNext = `
		SELECT run_id, created_ms FROM macp_host_runs r
		WHERE created_ms >= ?2 AND created_ms < ?1 AND updated_ms < ?1 AND status <> 'running'
			AND NOT EXISTS (SELECT 1 FROM macp_host_run_seats WHERE run_id = r.run_id AND due_ms IS NOT NULL)
		ORDER BY created_ms LIMIT 1`
	var cursorMs int64
	for {
		var runID string
		err := p.Store.Read(ctx, func(t store.Tx) error {
			_, err := One(t.(Conn), selectNext, []any{before.UnixMilli(), cursorMs}, &runID, &cursorMs)
			return err
		})
		if err != nil || runID == "" {
			return total, err
		}
		n, err := RemoveBatch(ctx, p.Store, func(c Conn) (int64, error) { return deleteRun(c, runID) })
		if err != nil {
			return total, err
		}
		total += n
	}
}

func deleteRun(c Conn, runID string) (int64, error) {
	c.Lock(Scope{ofRun, runID})
	c.Write(`DELETE FROM macp_host_run_events WHERE run_id = ?`, runID)
	c.Write(`DELETE FROM macp_host_run_documents WHERE run_id = ?`, runID)
	c.Write(`DELETE FROM macp_host_run_seats WHERE run_id = ?`, runID)
	return c.Change(`DELETE FROM macp_host_runs WHERE run_id = ?`, runID)
}
