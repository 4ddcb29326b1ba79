package sqlite

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/host/internal/store/tables"
	"github.com/macp-host/macp-host/internal/testenv"
)

var (
	longAgo = time.Date(2026, 1, 1, 9, 0, 0, 0, time.UTC)
	cutOff  = longAgo.Add(time.Hour)
	lately  = cutOff.Add(time.Hour)
)

func write(t *testing.T, s *Store, fn func(store.Tx)) {
	t.Helper()
	require.NoError(t, s.Write(t.Context(), func(tx store.Tx) error {
		fn(tx)
		return nil
	}))
}

func put(tx store.Tx, id, to, state string, at time.Time) {
	message, _, _ := strings.Cut(id, "/")
	tx.Deliveries().Insert(&store.Delivery{
		Ref:    store.Ref{DeliveryID: id, MessageID: message, AgentID: to, State: state},
		SentAt: at, TTLSeconds: 60, ReplyTo: "x",
	})
	tx.Deliveries().RecordAck(id, "queued", at)
	tx.Audit(store.AuditEvent{Type: "message.send", DeliveryID: id, At: at})
}

func TestPruneKeepsWhatIsNotFinished(t *testing.T) {
	t.Parallel()
	s, db := open(t, Options{Relaxed: true})
	write(t, s, func(tx store.Tx) {
		tx.Sessions().Put(store.Session{AgentID: "plugin", ID: "p", Name: "plugin"})
		tx.Reservations().Put(store.Reservation{AgentID: "plugin", SessionID: "p", Since: longAgo})
		for i := range 2*tables.PruneRows + 1 {
			put(tx, fmt.Sprint("old", i), "bob", []string{store.Acknowledged, store.Expired, store.Dropped}[i%3], longAgo)
		}
		put(tx, "both/done", "plugin", store.Acknowledged, longAgo)
		put(tx, "both/queued", "bob", store.Queued, longAgo)
		put(tx, "surfaced", "bob", store.Surfaced, longAgo)
		put(tx, "acked-lately", "bob", store.Acknowledged, longAgo)
		tx.Deliveries().RecordAck("acked-lately", "processed", lately)
		put(tx, "expired-lately", "bob", store.Expired, longAgo)
		tx.Audit(store.AuditEvent{Type: "message.expire", DeliveryID: "expired-lately", At: lately})
		put(tx, "lost", "plugin", store.Expired, longAgo)
		for id, closed := range map[string]time.Time{"dead": {}, "closed": longAgo, "closed-lately": lately} {
			put(tx, id, "plugin", store.Dropped, longAgo)
			tx.DeadLetters().Put(store.DeadLetter{DeliveryID: id, AgentID: "plugin", At: longAgo})
			if !closed.IsZero() {
				tx.DeadLetters().Close(id, closed)
			}
		}
		put(tx, "recent", "bob", store.Acknowledged, lately)
		put(tx, "other-form", "bob", store.Dropped, longAgo)
		put(tx, "newest", "bob", store.Acknowledged, longAgo)
		for i, at := range []time.Time{longAgo, lately} {
			tx.Receipts().Put("bob", fmt.Sprint(i), []byte("{}"), at)
			tx.AuditEntries().Add(store.AuditEntry{Key: [16]byte{byte(i)}, AgentID: "plugin", FirstAt: longAgo, LastAt: at})
		}
		for id, run := range map[string]store.Run{
			"ended": {Status: abi.RunFailed, UpdatedAt: longAgo}, "unread": {Status: abi.RunFailed, UpdatedAt: longAgo},
			"open": {Status: abi.RunRunning, UpdatedAt: longAgo}, "ended-lately": {Status: abi.RunCompleted, UpdatedAt: lately},
		} {
			run.ID = id
			run.CreatedAt = longAgo
			tx.Runs().Put(&run)
			tx.Runs().PutDocument(id, "request", []byte("{}"))
			tx.Runs().AppendEvent(abi.RunEvent{RunID: id, Seq: 1, Data: []byte("{}")}, "")
			tx.Seats().Put(&store.Seat{RunID: id, Binding: []byte("{}"), Due: map[string]time.Time{"unread": longAgo}[id]})
		}
	})
	// As text, this sorts before the cut-off.
	db.Run(`UPDATE messages SET timestamp = '2026-01-01 12:00:00' WHERE delivery_id = 'other-form';
		UPDATE audit_log SET timestamp = '2026-01-01 12:00:00' WHERE delivery_id = 'other-form'`)

	pruned, err := s.Prune(t.Context(), cutOff)
	require.NoError(t, err)
	want := store.Pruned{Deliveries: 2*tables.PruneRows + 3, AuditRows: 2*tables.PruneRows + 11, AuditEntries: 1, Receipts: 1, Runs: 1}
	assert.Equal(t, want, pruned)
	const kept = "acked-lately both/queued closed-lately dead expired-lately lost newest other-form recent surfaced"
	assert.Equal(t, kept, db.Value(`SELECT delivery_id FROM messages ORDER BY 1`))
	assert.Equal(t, kept, db.Value(`SELECT DISTINCT delivery_id FROM ack_states ORDER BY 1`))
	assert.Equal(t, strings.Replace(kept, "/queued", "", 1), db.Value(`SELECT message_id FROM macp_host_messages ORDER BY 1`))
	assert.Equal(t, "closed-lately dead", db.Value(`SELECT delivery_id FROM macp_host_dead_letters ORDER BY 1`))
	for _, table := range []string{"runs", "run_documents", "run_events", "run_seats"} {
		assert.Equal(t, "ended-lately open unread", db.Value(`SELECT run_id FROM macp_host_`+table+` ORDER BY 1`), table)
	}
	stats, err := s.Stats(t.Context())
	require.NoError(t, err)
	assert.Greater(t, stats.Commits, int64(7), "it goes in batches")

	pruned, err = s.Prune(t.Context(), cutOff)
	require.NoError(t, err)
	assert.Zero(t, pruned)
}

func TestLogStaysBoundedUnderReadersThatOverlap(t *testing.T) {
	t.Parallel()
	const limit = 1 << 20
	s, _ := open(t, Options{Relaxed: true, LogBytes: limit})
	done := make(chan struct{})
	var readers sync.WaitGroup
	defer readers.Wait()
	defer close(done)
	for range 3 {
		readers.Go(func() {
			for reading := true; reading; {
				assert.NoError(t, s.Read(t.Context(), func(tx store.Tx) error {
					_, err := tx.Sessions().Get("bob")
					select {
					case <-done:
						reading = false
					case <-time.After(5 * time.Millisecond):
					}
					return err
				}))
			}
		})
	}
	// Left to SQLite, the file would never shrink.
	value, shrunk := []byte(strings.Repeat("x", 64<<10)), 0
	for i, last := 0, int64(0); shrunk < 3; i++ {
		value[i%len(value)]++
		write(t, s, func(tx store.Tx) { tx.State().Put("bob", fmt.Sprint(i%8), value[i%2:]) })
		size := s.writer.log.size()
		if size < last {
			shrunk++
			assert.LessOrEqual(t, size, int64(limit))
		}
		last = size
		require.Less(t, i, 20_000, "the log does not start over")
	}
}

func TestWaitForTheLogsReadersCountsAsHoldingTheLock(t *testing.T) {
	t.Parallel()
	s, _ := open(t, Options{Relaxed: true, LogBytes: 1 << 20})
	require.NoError(t, s.Read(t.Context(), func(tx store.Tx) error {
		_, err := tx.Sessions().Get("bob")
		write(t, s, func(tx store.Tx) {
			s.writer.log.nextCheck = time.Time{}
			tx.State().Put("bob", "large", []byte(strings.Repeat("1", 2<<20)))
		})
		write(t, s, func(store.Tx) { assert.GreaterOrEqual(t, s.writer.sharing.lead, logRestartTimeout) })
		return err
	}))
}

func TestCheckFindsDamage(t *testing.T) {
	t.Parallel()
	s, db := open(t, Options{Relaxed: true})
	write(t, s, func(tx store.Tx) {
		for i := range 500 {
			deliver(tx, fmt.Sprint("message ", i))
		}
	})
	path := db.Value(`SELECT file FROM pragma_database_list WHERE name = 'main'`)
	copied := filepath.Join(t.TempDir(), "new folder", "it's #1?.db")
	require.NoError(t, Backup(t.Context(), path, copied))
	report, err := Check(t.Context(), copied)
	require.NoError(t, err)
	assert.Equal(t, Report{Format: report.Format, Bytes: report.Bytes, Deliveries: 500}, report)

	db.Run(`DELETE FROM messages WHERE rowid < 4; UPDATE sequence_counters SET next_sequence = 7`)
	report, err = Check(t.Context(), path)
	require.NoError(t, err)
	assert.Equal(t, []string{"3 rows of ack_states refer to missing rows of messages",
		"the sequence counter of 'bob' is behind its messages"}, report.Problems)

	data, err := os.ReadFile(copied)
	require.NoError(t, err)
	root := int(numberIn(t, copied, `SELECT rootpage FROM sqlite_schema WHERE name = 'messages'`))
	clear(data[(root-1)*2048 : root*2048])
	for _, damaged := range [][]byte{data, data[:len(data)/2]} {
		require.NoError(t, os.WriteFile(copied, damaged, 0o600))
		report, err = Check(t.Context(), copied)
		require.NoError(t, err)
		assert.NotEmpty(t, report.Problems)
	}
}

func numberIn(t *testing.T, path, query string) (n int64) {
	require.NoError(t, withoutMigrating(t.Context(), path, func(c *conn) error {
		_, err := (&tx{conn: c}).one(query, nil, &n)
		return err
	}))
	return n
}

func TestBackupAndCheckLeaveAFileAsItIs(t *testing.T) {
	t.Parallel()
	dump, err := os.ReadFile(testenv.Shared(t, "data/reference-v1.sql"))
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "reference.db")
	db := testenv.OpenSQL(t, path)
	db.Run(string(dump))
	before := db.Dump()
	report, err := Check(t.Context(), path)
	require.NoError(t, err)
	assert.Empty(t, report.Problems)
	require.NoError(t, Backup(t.Context(), path, path+".copy"))
	assert.Equal(t, before, db.Dump())
	assert.Equal(t, before, testenv.OpenSQL(t, path+".copy").Dump())
}
