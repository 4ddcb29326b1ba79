package sqlite

import (
	"context"
	"time"

	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/host/internal/store/tables"
	"github.com/macp-host/macp-host/internal/shape"
)

// removable is true of a delivery m that was finished before ?1. The newest row
// stays, or the next would get its rowid, which readers use as a cursor.
var removable = `m.state IN ('acknowledged', 'expired', 'dropped') AND ` + sentAt + ` < ?1
	AND m.rowid < (SELECT max(rowid) FROM messages)
	AND NOT EXISTS (SELECT 1 FROM ack_states a WHERE a.delivery_id = m.delivery_id AND ` + millisOf("a.timestamp") + ` >= ?1)
	AND (m.state = 'acknowledged' OR NOT EXISTS (SELECT 1 FROM audit_log a WHERE a.delivery_id = m.delivery_id
		AND event_type <> 'message.send' AND event_type <> 'message.ack' AND ` + millisOf("a.timestamp") + ` >= ?1))
	AND ifnull(
		(SELECT ifnull(` + tables.DeadLetterEnd + ` < ?1, false) FROM macp_host_dead_letters WHERE delivery_id = m.delivery_id),
		m.state = 'acknowledged' OR NOT EXISTS (
			SELECT 1 FROM macp_host_agents h WHERE h.agent_id = m.destination_agent_id AND ` + sentAt + ` / 1000 >= h.since_ms / 1000))`

// Prune implements store.Upkeep.
func (s *Store) Prune(ctx context.Context, before time.Time) (store.Pruned, error) {
	// The text finds the rows, and the time judges them, since other programs may write it in another form.
	const audit = `DELETE FROM audit_log WHERE id IN (
		SELECT id FROM audit_log WHERE timestamp < ?1 AND unixepoch(timestamp, 'subsec') < unixepoch(?1, 'subsec') LIMIT ?2)`
	return tables.Prune(ctx, s, before, s.pruneDeliveries, audit)
}

// pruneDeliveries looks on a read connection, so that passing over the rows that stay holds no lock.
func (s *Store) pruneDeliveries(ctx context.Context, before time.Time, count *int64) error {
	for from := ""; ; {
		var positions []int64
		if err := s.Read(ctx, func(t store.Tx) error {
			var position, bytes, total int64
			return store.Unsplit(t).(*tx).Scan(`SELECT m.rowid, m.timestamp, octet_length(m.content) FROM messages m INDEXED BY idx_messages_ttl
				WHERE m.timestamp >= ?2 AND m.timestamp < ?3 AND `+removable+` ORDER BY m.timestamp`,
				[]any{before.UnixMilli(), from, store.FormatTime(before)}, []any{&position, &from, &bytes}, func() bool {
					positions, total = append(positions, position), total+bytes
					return len(positions) < tables.PruneRows && total < tables.PruneBytes
				})
		}); err != nil || positions == nil {
			return err
		}
		if _, err := tables.Remove(ctx, s, count, func(c tables.Conn) (int64, error) { return c.(*tx).deleteDeliveries(positions, before) }); err != nil {
			return err
		}
	}
}

func (t *tx) deleteDeliveries(positions []int64, before time.Time) (int64, error) {
	t.flush()
	t.writes++
	gone, err := tables.Collect(t, `DELETE FROM messages AS m WHERE m.rowid IN (SELECT value FROM json_each(?2)) AND `+removable+`
		RETURNING ifnull(delivery_id, ''), message_id`, []any{before.UnixMilli(), string(shape.Encode(positions))},
		func(ids *[2]string) []any { return []any{&ids[0], &ids[1]} })
	ids := string(shape.Encode(gone))
	t.Write(`DELETE FROM macp_host_dead_letters WHERE delivery_id IN (SELECT value ->> 0 FROM json_each(?))`, ids)
	t.Write(`DELETE FROM macp_host_messages AS x WHERE message_id IN (SELECT value ->> 1 FROM json_each(?))
		AND NOT EXISTS (SELECT 1 FROM messages WHERE message_id = x.message_id)`, ids)
	return int64(len(gone)), err
}
