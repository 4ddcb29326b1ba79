package sqlite

import (
	"context"
	"time"

	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/host/internal/store/tables"
	"github.com/macp-host/macp-host/internal/shape"
)

// removable is the condition that a delivery m was finished before ?1. The newest row always
// stays. Otherwise the next row would reuse its rowid, which readers use as a cursor.
var removable = `m.state IN ('acknowledged', 'expired', 'dropped') AND ` + sentAt + ` < ?1
	AND m.rowid < (SELECT max(rowid) FROM messages) AND NOT ` + tables.OpenQuestion + `
	AND NOT EXISTS (SELECT 1 FROM ack_states a WHERE a.delivery_id = m.delivery_id AND ` + millisOf("a.timestamp") + ` >= ?1)
	AND (m.state = 'acknowledged' OR NOT EXISTS (SELECT 1 FROM audit_log a WHERE a.delivery_id = m.delivery_id
		AND event_type <> 'message.send' AND event_type <> 'message.ack' AND ` + millisOf("a.timestamp") + ` >= ?1))
	AND ifnull(
		(SELECT ifnull(` + tables.DeadLetterEnd + ` < ?1, false) FROM macp_host_dead_letters WHERE delivery_id = m.delivery_id),
		m.state = 'acknowledged' OR NOT EXISTS (
			SELECT 1 FROM macp_host_agents h
			WHERE h.agent_id = m.destination_agent_id AND ` + sentAt + ` / 1000 >= h.since_ms / 1000))`

// Prune implements store.Maintenance.
func (s *Store) Prune(ctx context.Context, before time.Time) (store.Pruned, error) {
	// Comparing the timestamp as text uses the index. Comparing it as a time then decides,
	// because other programs may write it in another form.
	const deleteAuditRows = `DELETE FROM audit_log WHERE id IN (
		SELECT id FROM audit_log WHERE timestamp < ?1 AND unixepoch(timestamp, 'subsec') < unixepoch(?1, 'subsec') LIMIT ?2)`
	pruner := tables.Pruner{Store: s, Deliveries: s.pruneDeliveries, DeleteAuditRows: deleteAuditRows}
	return pruner.Prune(ctx, before)
}

// pruneDeliveries finds each batch on a read connection, so that it holds no lock while it skips the rows that stay.
func (s *Store) pruneDeliveries(ctx context.Context, before time.Time) (total int64, err error) {
	var cursor string
	for {
		var positions []int64
		err := s.Read(ctx, func(t store.Tx) (err error) {
			positions, err = t.(*tx).findRemovable(before, &cursor)
			return err
		})
		if err != nil || len(positions) == 0 {
			return total, err
		}
		n, err := tables.RemoveBatch(ctx, s, func(c tables.Conn) (int64, error) {
			return c.(*tx).deleteDeliveries(positions, before)
		})
		if err != nil {
			return total, err
		}
		total += n
	}
}

// findRemovable returns the next batch of removable deliveries. It starts at the timestamp in cursor, and advances it.
func (t *tx) findRemovable(before time.Time, cursor *string) (positions []int64, err error) {
	query := `
		SELECT m.rowid, m.timestamp, octet_length(m.content) FROM messages m INDEXED BY idx_messages_ttl
		WHERE m.timestamp >= ?2 AND m.timestamp < ?3 AND ` + removable + ` ORDER BY m.timestamp`
	args := []any{before.UnixMilli(), *cursor, store.FormatTime(before)}
	var position, size, totalSize int64
	err = t.Scan(query, args, []any{&position, cursor, &size}, func() bool {
		positions = append(positions, position)
		totalSize += size
		return len(positions) < tables.PruneRows && totalSize < tables.PruneBytes
	})
	return positions, err
}

// deleteDeliveries deletes the deliveries that are still removable, with their dead letters, turns and extras.
func (t *tx) deleteDeliveries(positions []int64, before time.Time) (int64, error) {
	t.flush()
	t.writes++
	statement := `
		DELETE FROM messages AS m WHERE m.rowid IN (SELECT value FROM json_each(?2)) AND ` + removable + `
		RETURNING ifnull(delivery_id, ''), message_id`
	args := []any{before.UnixMilli(), string(shape.Encode(positions))}
	deleted, err := tables.Collect(t, statement, args, func(ids *[2]string) []any { return []any{&ids[0], &ids[1]} })
	if err != nil {
		return 0, err
	}
	ids := string(shape.Encode(deleted))
	for _, table := range []string{"macp_host_dead_letters", "macp_host_turns"} {
		t.Write(`DELETE FROM `+table+` WHERE delivery_id IN (SELECT value ->> 0 FROM json_each(?))`, ids)
	}
	for _, table := range []string{"macp_host_messages", "macp_host_questions"} {
		t.Write(`DELETE FROM `+table+` AS x WHERE message_id IN (SELECT value ->> 1 FROM json_each(?))
			AND NOT EXISTS (SELECT 1 FROM messages WHERE message_id = x.message_id)`, ids)
	}
	return int64(len(deleted)), nil
}
