package postgres

import (
	"context"
	"time"

	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/host/internal/store/tables"
)

// removable is the condition that a delivery m was finished before ?1.
// OFFSET 0 keeps the planner from turning a subquery into a join.
const removable = `NOT m.pending AND m.timestamp < ?1 AND NOT ` + tables.OpenQuestion + `
	AND NOT EXISTS (SELECT FROM ack_states a WHERE a.delivery_id = m.delivery_id AND a.timestamp >= ?1 OFFSET 0)
	AND (NOT m.lost OR NOT EXISTS (SELECT FROM audit_log a WHERE a.delivery_id = m.delivery_id
		AND event_type <> 'message.send' AND event_type <> 'message.ack' AND a.timestamp >= ?1 OFFSET 0))
	AND coalesce(
		(SELECT coalesce(to_timestamp(` + tables.DeadLetterEnd + ` / 1000.0) < ?1, false)
			FROM macp_host_dead_letters WHERE delivery_id = m.delivery_id),
		NOT m.lost OR NOT EXISTS (
			SELECT FROM macp_host_agents h
			WHERE h.agent_id = m.destination_agent_id AND ` + sentSecond + ` >= h.since_ms / 1000))`

// deleteDeliveries deletes the deliveries at the positions ?2 that are still removable, and the rows that refer to them.
const deleteDeliveries = `
	WITH gone AS (SELECT m.delivery_id, m.message_id FROM messages m WHERE m.rowid = ANY (?2) AND ` + removable + `),
		acks AS (DELETE FROM ack_states WHERE delivery_id = ANY (ARRAY(SELECT delivery_id FROM gone))),
		letters AS (DELETE FROM macp_host_dead_letters WHERE delivery_id = ANY (ARRAY(SELECT delivery_id FROM gone))),
		turns AS (DELETE FROM macp_host_turns WHERE delivery_id = ANY (ARRAY(SELECT delivery_id FROM gone))),
		questions AS (DELETE FROM macp_host_questions WHERE message_id = ANY (ARRAY(SELECT message_id FROM gone))),
		extras AS (
			DELETE FROM macp_host_messages x WHERE message_id = ANY (ARRAY(SELECT message_id FROM gone)) AND NOT EXISTS (
				SELECT FROM messages
				WHERE message_id = x.message_id AND delivery_id NOT IN (SELECT delivery_id FROM gone) OFFSET 0))
	DELETE FROM messages WHERE delivery_id = ANY (ARRAY(SELECT delivery_id FROM gone))`

// Prune implements store.Maintenance. It walks the tables in the order of their ids, which is
// nearly the order of time, so they need no index on the time.
func (s *Store) Prune(ctx context.Context, before time.Time) (store.Pruned, error) {
	const deleteAuditRows = `DELETE FROM audit_log WHERE id = ANY (ARRAY(
		SELECT id FROM (SELECT id, timestamp FROM audit_log ORDER BY id LIMIT ?2) oldest WHERE timestamp < ?1))`
	pruner := tables.Pruner{Store: s, Deliveries: s.pruneDeliveries, DeleteAuditRows: deleteAuditRows}
	return pruner.Prune(ctx, before)
}

// pruneDeliveries reads each page on a read connection, and stops at the first page that has no old delivery.
func (s *Store) pruneDeliveries(ctx context.Context, before time.Time) (total int64, err error) {
	var cursor int64
	for {
		var positions []int64
		var hasOld bool
		err := s.Read(ctx, func(t store.Tx) (err error) {
			positions, hasOld, err = t.(*tx).findRemovable(before, &cursor)
			return err
		})
		if err != nil || !hasOld {
			return total, err
		}
		if len(positions) == 0 {
			continue
		}
		n, err := tables.RemoveBatch(ctx, s, func(c tables.Conn) (int64, error) {
			return c.Change(deleteDeliveries, before, positions)
		})
		if err != nil {
			return total, err
		}
		total += n
	}
}

// findRemovable reads the page of deliveries after the position in cursor, and advances the cursor. It returns
// the removable deliveries, and reports whether any delivery of the page was sent before the time.
func (t *tx) findRemovable(before time.Time, cursor *int64) (positions []int64, hasOld bool, err error) {
	const query = `
		SELECT m.rowid, m.content_bytes, m.timestamp < ?1, ` + removable + `
		FROM messages m WHERE m.rowid > ?2 ORDER BY m.rowid LIMIT ?3`
	var size, totalSize int64
	var isOld, isRemovable bool
	err = t.Scan(query, []any{before, *cursor, tables.PruneRows}, []any{cursor, &size, &isOld, &isRemovable}, func() bool {
		hasOld = hasOld || isOld
		if isRemovable {
			positions = append(positions, *cursor)
			totalSize += size
		}
		return totalSize < tables.PruneBytes
	})
	return positions, hasOld, err
}
