package sqlite

import (
	"context"
	"time"

	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/shape"
)

const (
	pruneRows  = 200
	pruneBytes = 8 << 20
)

// removable is true of a delivery m that was finished before ?1. The newest row
// stays, or the next would get its rowid, which readers use as a cursor.
var removable = `m.state IN ('acknowledged', 'expired', 'dropped') AND ` + sentAt + ` < ?1
	AND m.rowid < (SELECT max(rowid) FROM messages)
	AND NOT EXISTS (SELECT 1 FROM ack_states a WHERE a.delivery_id = m.delivery_id AND ` + millisOf("a.timestamp") + ` >= ?1)
	AND (m.state = 'acknowledged' OR NOT EXISTS (SELECT 1 FROM audit_log a WHERE a.delivery_id = m.delivery_id
		AND event_type <> 'message.send' AND event_type <> 'message.ack' AND ` + millisOf("a.timestamp") + ` >= ?1))
	AND ifnull(
		(SELECT ifnull(closed_ms < ?1, false) FROM macp_host_dead_letters WHERE delivery_id = m.delivery_id),
		m.state = 'acknowledged' OR NOT EXISTS (
			SELECT 1 FROM macp_host_agents h WHERE h.agent_id = m.destination_agent_id AND ` + sentAt + ` / 1000 >= h.since_ms / 1000))`

// Prune implements store.Upkeep.
func (s *Store) Prune(ctx context.Context, before time.Time) (p store.Pruned, err error) {
	err = s.pruneDeliveries(ctx, before, &p.Deliveries)
	for _, kind := range []struct {
		count     *int64
		statement string
		bound     any
	}{
		// The text finds the rows, and the time judges them, since other programs may write it in another form.
		{&p.AuditRows, `DELETE FROM audit_log WHERE id IN (SELECT id FROM audit_log WHERE timestamp < ?1 AND unixepoch(timestamp, 'subsec') < unixepoch(?1, 'subsec') LIMIT ?2)`, store.FormatTime(before)},
		{&p.RecordEntries, `DELETE FROM macp_host_record WHERE rowid IN (SELECT rowid FROM macp_host_record WHERE last_ms < ?1 LIMIT ?2)`, before.UnixMilli()},
		{&p.Receipts, `DELETE FROM macp_host_receipts WHERE (sender_id, idempotency_key) IN (
			SELECT sender_id, idempotency_key FROM macp_host_receipts WHERE until_s < ?1 LIMIT ?2)`, before.Unix()},
	} {
		const limit = 3 * pruneRows // as many as those deliveries left in the audit log
		for n := int64(limit); err == nil && n == limit; {
			n, err = s.remove(ctx, kind.count, func(t *tx) (int64, error) { return t.change(kind.statement, kind.bound, limit) })
		}
	}
	if err == nil {
		err = s.pruneRuns(ctx, before, &p.Runs)
	}
	return p, err
}

// remove runs one batch, and adds it to a count if it commits.
func (s *Store) remove(ctx context.Context, count *int64, batch func(*tx) (int64, error)) (n int64, err error) {
	err = s.Write(ctx, func(t store.Tx) (err error) {
		n, err = batch(t.(*tx))
		return err
	})
	if err == nil {
		*count += n
	}
	return n, err
}

// pruneDeliveries looks on a read connection, so that passing over the rows that stay holds no lock.
func (s *Store) pruneDeliveries(ctx context.Context, before time.Time, count *int64) error {
	for from := ""; ; {
		var positions []int64
		if err := s.Read(ctx, func(t store.Tx) error {
			var position, bytes, total int64
			return t.(*tx).scan(`SELECT m.rowid, m.timestamp, octet_length(m.content) FROM messages m INDEXED BY idx_messages_ttl
				WHERE m.timestamp >= ?2 AND m.timestamp < ?3 AND `+removable+` ORDER BY m.timestamp`,
				[]any{before.UnixMilli(), from, store.FormatTime(before)}, []any{&position, &from, &bytes}, func() bool {
					positions, total = append(positions, position), total+bytes
					return len(positions) < pruneRows && total < pruneBytes
				})
		}); err != nil || positions == nil {
			return err
		}
		if _, err := s.remove(ctx, count, func(t *tx) (int64, error) { return t.deleteDeliveries(positions, before) }); err != nil {
			return err
		}
	}
}

func (t *tx) deleteDeliveries(positions []int64, before time.Time) (int64, error) {
	t.flush()
	t.writes++
	gone, err := collect(t, `DELETE FROM messages AS m WHERE m.rowid IN (SELECT value FROM json_each(?2)) AND `+removable+`
		RETURNING ifnull(delivery_id, ''), message_id`, []any{before.UnixMilli(), string(shape.Encode(positions))},
		func(ids *[2]string) []any { return []any{&ids[0], &ids[1]} })
	ids := string(shape.Encode(gone))
	t.write(`DELETE FROM macp_host_dead_letters WHERE delivery_id IN (SELECT value ->> 0 FROM json_each(?))`, ids)
	t.write(`DELETE FROM macp_host_messages AS x WHERE message_id IN (SELECT value ->> 1 FROM json_each(?))
		AND NOT EXISTS (SELECT 1 FROM messages WHERE message_id = x.message_id)`, ids)
	return int64(len(gone)), err
}

// pruneRuns takes one run in a transaction. One whose end a plugin has yet to read stays.
func (s *Store) pruneRuns(ctx context.Context, before time.Time, count *int64) error {
	for from := int64(0); ; {
		var runID string
		if err := s.Read(ctx, func(t store.Tx) error {
			_, err := t.(*tx).one(`SELECT run_id, created_ms FROM macp_host_runs r WHERE created_ms >= ?2 AND created_ms < ?1 AND updated_ms < ?1 AND status <> 'running'
				AND NOT EXISTS (SELECT 1 FROM macp_host_run_seats WHERE run_id = r.run_id AND due_ms NOT NULL) ORDER BY created_ms LIMIT 1`,
				[]any{before.UnixMilli(), from}, &runID, &from)
			return err
		}); err != nil || runID == "" {
			return err
		}
		if _, err := s.remove(ctx, count, func(t *tx) (int64, error) {
			for _, table := range []string{"events", "documents", "seats"} {
				t.write(`DELETE FROM macp_host_run_`+table+` WHERE run_id = ?`, runID)
			}
			return t.change(`DELETE FROM macp_host_runs WHERE run_id = ?`, runID)
		}); err != nil {
			return err
		}
	}
}
