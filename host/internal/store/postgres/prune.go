package postgres

import (
	"context"
	"time"

	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/host/internal/store/tables"
)

// removable is true of a delivery m that was finished before ?1.
const removable = `NOT m.pending AND m.timestamp < ?1
	AND NOT EXISTS (SELECT FROM ack_states a WHERE a.delivery_id = m.delivery_id AND a.timestamp >= ?1 OFFSET 0)
	AND (NOT m.lost OR NOT EXISTS (SELECT FROM audit_log a WHERE a.delivery_id = m.delivery_id
		AND event_type <> 'message.send' AND event_type <> 'message.ack' AND a.timestamp >= ?1 OFFSET 0))
	AND coalesce(
		(SELECT coalesce(to_timestamp(` + tables.DeadLetterEnd + ` / 1000.0) < ?1, false) FROM macp_host_dead_letters WHERE delivery_id = m.delivery_id),
		NOT m.lost OR NOT EXISTS (SELECT FROM macp_host_agents h WHERE h.agent_id = m.destination_agent_id AND ` + sentSecond + ` >= h.since_ms / 1000))`

// Prune implements store.Upkeep. It walks the tables in their order, which is nearly that of time, and so spares them an index.
func (s *Store) Prune(ctx context.Context, before time.Time) (store.Pruned, error) {
	const audit = `DELETE FROM audit_log WHERE id = ANY (ARRAY(SELECT id FROM (SELECT id, timestamp FROM audit_log ORDER BY id LIMIT ?2) oldest WHERE timestamp < ?1))`
	return tables.Prune(ctx, s, before, s.pruneDeliveries, audit)
}

// pruneDeliveries looks on a read connection, and ends at the first page that has nothing old.
func (s *Store) pruneDeliveries(ctx context.Context, before time.Time, count *int64) error {
	for from, sawOld := int64(0), true; sawOld; {
		var positions []int64
		sawOld = false
		err := s.Read(ctx, func(t store.Tx) error {
			var bytes, total int64
			var old, remove bool
			return store.Unsplit(t).(*tx).Scan(`SELECT m.rowid, m.content_bytes, m.timestamp < ?1, `+removable+` FROM messages m WHERE m.rowid > ?2 ORDER BY m.rowid LIMIT ?3`,
				[]any{before, from, tables.PruneRows}, []any{&from, &bytes, &old, &remove}, func() bool {
					if sawOld = sawOld || old; remove {
						positions, total = append(positions, from), total+bytes
					}
					return total < tables.PruneBytes
				})
		})
		if err == nil && positions != nil {
			_, err = tables.Remove(ctx, s, count, func(c tables.Conn) (int64, error) {
				return c.Change(`WITH gone AS (SELECT m.delivery_id, m.message_id FROM messages m WHERE m.rowid = ANY (?2) AND `+removable+`),
					acks AS (DELETE FROM ack_states WHERE delivery_id = ANY (ARRAY(SELECT delivery_id FROM gone))),
					letters AS (DELETE FROM macp_host_dead_letters WHERE delivery_id = ANY (ARRAY(SELECT delivery_id FROM gone))),
					extras AS (DELETE FROM macp_host_messages x WHERE message_id = ANY (ARRAY(SELECT message_id FROM gone)) AND NOT EXISTS (
						SELECT FROM messages WHERE message_id = x.message_id AND delivery_id NOT IN (SELECT delivery_id FROM gone) OFFSET 0))
					DELETE FROM messages WHERE delivery_id = ANY (ARRAY(SELECT delivery_id FROM gone))`, before, positions)
			})
		}
		if err != nil {
			return err
		}
	}
	return nil
}
