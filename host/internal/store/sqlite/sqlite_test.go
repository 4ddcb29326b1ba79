package sqlite

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/host/internal/store/tables"
	"github.com/macp-host/macp-host/internal/sqlclient"
	"github.com/macp-host/macp-host/internal/testenv"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line can still choose another
	goleak.VerifyTestMain(m)
}

func open(t *testing.T, opts Options) (*Store, testenv.SQL) {
	path := filepath.Join(t.TempDir(), "bus.db")
	opts.AlwaysPoll = true
	s, err := Open(t.Context(), path, opts)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	require.NoError(t, s.Write(t.Context(), func(tx store.Tx) error {
		tx.Sessions().Put(store.Session{AgentID: "bob", ID: "s", Name: "bob"})
		return nil
	}))
	return s, testenv.OpenSQL(t, path)
}

func deliver(tx store.Tx, content string) {
	tx.Deliveries().Insert(&store.Delivery{
		Ref:     store.Ref{DeliveryID: content, MessageID: content, AgentID: "bob", State: store.Queued},
		Content: content, SentAt: time.Now(), TTLSeconds: 60,
	})
	tx.Deliveries().RecordAck(content, "queued", time.Now())
	tx.Audit(store.AuditEvent{Type: "message.send", DeliveryID: content, AgentID: "bob"})
	tx.Announce(store.Event{Kind: store.NewMessage, AgentID: "bob"})
}

func sends(content string) func(store.Tx) error {
	return func(tx store.Tx) error {
		deliver(tx, content)
		return nil
	}
}

// together runs the functions in one group, in order. It needs a synctest bubble.
func together(t *testing.T, s *Store, fns ...func(store.Tx) error) []error {
	release, errs := make(chan struct{}), make([]error, len(fns))
	var all sync.WaitGroup
	all.Go(func() { _ = s.Write(t.Context(), func(store.Tx) error { <-release; return nil }) })
	for i, fn := range fns {
		synctest.Wait()
		all.Go(func() { errs[i] = s.Write(t.Context(), fn) })
	}
	synctest.Wait()
	close(release)
	all.Wait()
	return errs
}

func TestOneCommitServesTheGroup(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s, file := open(t, Options{})
		var commits [][]store.Event
		s.Listen(func(events []store.Event) {
			commits = append(commits, events)
			assert.Equal(t, "3", file.Value(`SELECT count(*) FROM messages`), "events come after the commit")
		})
		assert.Equal(t, make([]error, 3), together(t, s, sends("a"), sends("b"), sends("c")))
		require.Len(t, commits, 1)
		assert.Len(t, commits[0], 3)
	})
}

func TestFailureDoesNotTouchItsNeighbours(t *testing.T) {
	t.Parallel()
	refusal := errors.New("refused")
	for name, fails := range map[string]func(store.Tx) error{
		"AfterAWrite": func(tx store.Tx) error {
			deliver(tx, "undone")
			tx.State().Put("bob", "undone", []byte("1"))
			return refusal
		},
		"AfterItsRowWasSaved": func(tx store.Tx) error {
			deliver(tx, "undone")
			_, err := tx.Deliveries().OfMessage("undone")
			return errors.Join(err, refusal)
		},
		"AfterChangingANeighboursRow": func(tx store.Tx) error {
			ref, _ := tx.Deliveries().Ref("a")
			tx.Deliveries().SetState(*ref, store.Acknowledged)
			return refusal
		},
		"InAStatement": func(tx store.Tx) error {
			deliver(tx, "undone")
			tx.Channels().Join("ops", "no such agent", "s", time.Now())
			return nil
		},
		"InABufferedRow": func(tx store.Tx) error {
			tx.Deliveries().RecordAck("no such delivery", "queued", time.Now())
			return nil
		},
		"ByPanic": func(tx store.Tx) error {
			deliver(tx, "undone")
			panic("a bug")
		},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s, file := open(t, Options{})
				var events []store.Event
				s.Listen(func(more []store.Event) { events = append(events, more...) })
				errs := together(t, s, sends("a"), fails, sends("b"))
				require.NoError(t, errors.Join(errs[0], errs[2]))
				require.Error(t, errs[1])
				assert.Equal(t, "a|1|queued b|2|queued", file.Value(`SELECT content, sequence_number, state FROM messages`))
				assert.Equal(t, "2 2 0 3", file.Value(`SELECT count(*) FROM audit_log UNION ALL SELECT count(*) FROM ack_states
					UNION ALL SELECT count(*) FROM macp_host_state UNION ALL SELECT next_sequence FROM sequence_counters`))
				assert.Len(t, events, 2)
				require.NoError(t, s.Write(t.Context(), func(tx store.Tx) error {
					queue, err := tx.Deliveries().Queue("bob", time.Now())
					assert.EqualValues(t, 2, queue.Live, "the cache was undone too")
					return err
				}))
			})
		})
	}
}

func TestAtomicUndoesOnlyItsPart(t *testing.T) {
	t.Parallel()
	s, file := open(t, Options{})
	require.NoError(t, s.Write(t.Context(), func(tx store.Tx) error {
		deliver(tx, "before")
		_ = tx.Atomic(func() error {
			_ = tx.Atomic(func() error { return sends("inner")(tx) })
			return errors.New("no")
		})
		return sends("after")(tx)
	}))
	assert.Equal(t, "before|1 after|2", file.Value(`SELECT content, sequence_number FROM messages`))
	assert.Equal(t, "before after", file.Value(`SELECT delivery_id FROM audit_log`))
}

func TestAwait(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		s, file := open(t, Options{})
		await := func(ctx context.Context, want int64) <-chan error {
			result := make(chan error, 1)
			go func() {
				result <- s.Await(ctx, "bob", func(tx store.Tx) (bool, error) {
					queue, err := tx.Deliveries().Queue("bob", time.Now())
					if queue.Live >= want {
						tx.State().Put("bob", fmt.Sprint("saw ", want), []byte("1"))
					}
					return queue.Live >= want, err
				})
			}()
			synctest.Wait()
			return result
		}
		one, two := await(t.Context(), 1), await(t.Context(), 2)
		require.NoError(t, s.Write(t.Context(), sends("a")))
		assert.Equal(t, "saw 1", file.Value(`SELECT key FROM macp_host_state`), "it shares the commit of the send")
		require.NoError(t, <-one)
		require.NoError(t, s.Write(t.Context(), sends("b")))
		require.NoError(t, <-two)

		ctx, cancel := context.WithCancel(t.Context())
		cancelled, closed := await(ctx, 9), await(t.Context(), 9)
		cancel()
		require.ErrorIs(t, <-cancelled, context.Canceled)
		require.NoError(t, s.Close())
		require.ErrorIs(t, <-closed, store.ErrUnavailable)
		require.ErrorIs(t, s.Write(t.Context(), sends("c")), store.ErrUnavailable)
		require.ErrorIs(t, s.Read(t.Context(), sends("c")), store.ErrUnavailable)
	})
}

func TestOthersCommitsAreSeenWithin25ms(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) { // where time passes only when all is idle
		s, file := open(t, Options{})
		seen := make(chan []store.Event, 1)
		s.Listen(func(events []store.Event) { seen <- events })
		require.NoError(t, s.Write(t.Context(), sends("own")))
		<-seen
		committed := time.Now()
		file.Run(`INSERT INTO audit_log (event_type, agent_id, timestamp) VALUES ('message.ack', 'ann', '')`)
		assert.Equal(t, []store.Event{{Kind: store.Drained, AgentID: "ann"}, {Kind: store.ExternalChange, AgentID: "ann"}}, <-seen)
		assert.LessOrEqual(t, time.Since(committed), 25*time.Millisecond)
	})
}

func TestStatesAreWrittenInTheOrderOfTheirChanges(t *testing.T) {
	t.Parallel()
	s, file := open(t, Options{})
	const rows = 2*maxBulkRows + 1
	each := func(fn func(tx store.Tx, id string)) {
		require.NoError(t, s.Write(t.Context(), func(tx store.Tx) error {
			for i := range rows {
				fn(tx, fmt.Sprint(i))
			}
			return nil
		}))
	}
	each(deliver)
	each(func(tx store.Tx, id string) {
		move := func(state string) {
			ref, _ := tx.Deliveries().Ref(id)
			tx.Deliveries().SetState(*ref, state)
		}
		move(store.Surfaced)
		if len(id) == 2 {
			move(store.Acknowledged)
		}
		if id == "42" {
			copies, _ := tx.Deliveries().OfMessage(id)
			assert.Equal(t, store.Acknowledged, copies[0].State, "a read sees what is buffered")
		}
	})
	assert.Equal(t, "10", file.Value(`SELECT count(*) FROM messages WHERE state = 'surfaced' AND length(delivery_id) = 1`))
	assert.Equal(t, fmt.Sprint(rows-10), file.Value(`SELECT count(*) FROM messages WHERE state = 'acknowledged'`))
}

func TestLockedFileIsAnErrorAndThenPasses(t *testing.T) {
	t.Parallel()
	s, file := open(t, Options{BusyTimeout: 20 * time.Millisecond})
	file.Run(`BEGIN IMMEDIATE`)
	err := s.Write(t.Context(), sends("refused"))
	require.ErrorIs(t, err, store.ErrUnavailable)
	require.ErrorContains(t, err, "another program holds")
	file.Run(`COMMIT`)
	require.NoError(t, s.Write(t.Context(), sends("stored")))
	assert.Equal(t, "stored|1", file.Value(`SELECT content, sequence_number FROM messages`))
}

func TestFullDiskIsAnErrorAndThenPasses(t *testing.T) {
	t.Parallel()
	s, file := open(t, Options{})
	pragma := func(statement string) {
		require.NoError(t, s.Write(t.Context(), func(rows store.Tx) error { return rows.(*tx).conn.script(statement) }))
	}
	pragma("PRAGMA max_page_count = 100")
	confirmed := 0
	var err error
	for ; err == nil; confirmed++ {
		err = s.Write(t.Context(), sends(fmt.Sprintf("%500d", confirmed)))
	}
	require.ErrorIs(t, err, store.ErrUnavailable)
	require.ErrorContains(t, err, "the disk is full")
	assert.Equal(t, fmt.Sprint(confirmed-1), file.Value(`SELECT count(*) FROM messages`))

	pragma("PRAGMA max_page_count = 100000")
	require.NoError(t, s.Write(t.Context(), sends("later")))
	assert.Equal(t, fmt.Sprint(confirmed, "|", confirmed), file.Value(`SELECT count(*), max(sequence_number) FROM messages`))
}

func TestDurabilitySetsTheSync(t *testing.T) {
	t.Parallel()
	for relaxed, want := range map[bool]string{false: "wal 2 1", true: "wal 1 1"} {
		s, _ := open(t, Options{Relaxed: relaxed})
		require.NoError(t, s.Write(t.Context(), func(rows store.Tx) error {
			got, err := tables.Strings(rows.(*tx), `SELECT journal_mode || ' ' || synchronous || ' ' || foreign_keys
				FROM pragma_journal_mode, pragma_synchronous, pragma_foreign_keys`)
			assert.Equal(t, []string{want}, got)
			return err
		}))
	}
}

func TestForeignFilesAreRefusedUntouched(t *testing.T) {
	t.Parallel()
	for says, prepare := range map[string]func(path string){
		"not an SQLite database": func(path string) {
			require.NoError(t, os.WriteFile(path, []byte("Dear diary, today I wrote a file."), 0o600))
		},
		"table messages does not have the columns": func(path string) {
			testenv.OpenSQL(t, path).Run(`CREATE TABLE Messages (id, body)`)
		},
		"macp_host_state that is not this host's": func(path string) { testenv.OpenSQL(t, path).Run(`CREATE TABLE macp_host_state (x)`) },
		"a newer macp-host wrote it (format 99": func(path string) {
			testenv.OpenSQL(t, path).Run(`CREATE TABLE macp_host_migrations (version); INSERT INTO macp_host_migrations VALUES (99)`)
		},
	} {
		dir := t.TempDir()
		path := filepath.Join(dir, "file")
		prepare(path)
		before, _ := os.ReadFile(path)
		_, err := Open(t.Context(), path, Options{})
		require.ErrorContains(t, err, says)
		require.ErrorContains(t, err, path)
		after, _ := os.ReadFile(path)
		assert.Equal(t, before, after)
		entries, _ := os.ReadDir(dir)
		assert.Len(t, entries, 1)
	}
}

func TestManyOpenANewFileAtOnce(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "new folder", "a?b#c%20 é.db")
	var all sync.WaitGroup
	for range 8 {
		all.Go(func() {
			s, err := Open(t.Context(), path, Options{})
			if assert.NoError(t, err) {
				assert.NoError(t, s.Close())
			}
		})
	}
	all.Wait()
	assert.FileExists(t, path)
}

func TestSharedTablesAreThoseOfTheSchemaAndTheReference(t *testing.T) {
	t.Parallel()
	schema, err := sqlclient.ReadSchema(testenv.Shared(t, "data/macp.schema.json"))
	require.NoError(t, err)
	theirs := testenv.OpenSQL(t, filepath.Join(t.TempDir(), "theirs.db"))
	theirs.Run(schema.DDL)
	dump, err := os.ReadFile(testenv.Shared(t, "data/reference-v1.sql"))
	require.NoError(t, err)
	for _, statement := range regexp.MustCompile(`CREATE (TABLE |INDEX idx_)macp_ext_[^;]*;`).FindAllString(string(dump), -1) {
		theirs.Run(statement)
	}
	_, ours := open(t, Options{})
	for _, details := range []string{
		`p.* FROM sqlite_schema s, pragma_table_xinfo(s.name) p`,
		`p."from", p."table", p."to", p.on_update, p.on_delete FROM sqlite_schema s, pragma_foreign_key_list(s.name) p`,
		`p.* FROM sqlite_schema s, pragma_index_xinfo(s.name) p`,
	} {
		query := `SELECT s.name, ` + details + ` WHERE s.name NOT LIKE '%macp_host%'`
		require.NotEmpty(t, theirs.Rows(query))
		assert.ElementsMatch(t, theirs.Rows(query), ours.Rows(query))
	}
}
