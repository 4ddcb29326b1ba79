package postgres

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"golang.org/x/sync/errgroup"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/host/internal/store/sqlite"
	"github.com/macp-host/macp-host/host/internal/store/tables"
	"github.com/macp-host/macp-host/internal/testenv"
	"github.com/macp-host/macp-host/internal/testpg"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// fixture is a schema of its own.
type fixture struct {
	*testing.T
	*testpg.Server
	schema string
	sql    testenv.SQL
}

func TestStore(t *testing.T) {
	t.Parallel()
	server := testpg.New(t, "autovacuum=off")
	// In order, since the last takes the server down.
	for i, test := range []struct {
		name string
		run  func(*fixture)
	}{
		{"HostsStartTogether", hostsStartTogether},
		{"OpensFormat1", opensFormat1},
		{"RefusesWhatItDoesNotKnow", refusesWhatItDoesNotKnow},
		{"AnyBytesComeBack", anyBytesComeBack},
		{"UndoesWhatWasSentAlready", undoesWhatWasSentAlready},
		{"OneRecipientDoesNotBlockAnother", oneRecipientDoesNotBlockAnother},
		{"LocksInAnyOrderLoseNoUpdate", locksInAnyOrderLoseNoUpdate},
		{"ConflictsAreRetried", conflictsAreRetried},
		{"FailingJobSparesItsGroup", failingJobSparesItsGroup},
		{"LostCommitResponseIsResolved", lostCommitResponseIsResolved},
		{"OtherHostsWakeThisOne", otherHostsWakeThisOne},
		{"ManyRecipientsShareTheirRoundTrips", manyRecipientsShareTheirRoundTrips},
		{"FeedWaitsAtAGap", feedWaitsAtAGap},
		{"SilentServerFailsOperations", silentServerFailsOperations},
		{"WorkDoesNotGrowWithFinishedDeliveries", workDoesNotGrowWithFinishedDeliveries},
		{"OverviewAndRetentionMatchSQLite", overviewAndRetentionMatchSQLite},
		{"OutlivesTheServer", outlivesTheServer},
	} {
		t.Run(test.name, func(t *testing.T) {
			schema := fmt.Sprint("&search_path=bus", i)
			test.run(&fixture{t, server, schema, testenv.OpenSQL(t, server.URL()+schema)})
		})
	}
}

func (r *fixture) openAt(url string, poll time.Duration) *Store {
	s, err := Open(r.Context(), url+r.schema, Options{Poll: poll})
	require.NoError(r, err)
	r.Cleanup(func() { require.NoError(r, s.Close()) })
	return s
}

// open never polls.
func (r *fixture) open() *Store { return r.openAt(r.URL(), time.Hour) }

func (r *fixture) write(s store.Store, fn func(store.Tx)) {
	r.Helper()
	require.NoError(r, s.Write(r.Context(), func(t store.Tx) error {
		fn(t)
		return nil
	}))
}

var noon = time.Date(2026, 6, 1, 12, 0, 0, 0, time.UTC)

func deliver(t store.Tx, to, id, content string) store.Ref {
	d := &store.Delivery{
		Ref:      store.Ref{DeliveryID: id, MessageID: "m-" + id, AgentID: to, State: store.Queued},
		Envelope: store.Envelope{From: abi.Sender{AgentID: "ann", Name: "\x00"}},
		Content:  content, SentAt: noon, TTLSeconds: 60, DestinationType: "agent", To: to, ReplyTo: "earlier",
	}
	t.Deliveries().Insert(d)
	t.Announce(store.Event{Kind: store.NewMessage, AgentID: to})
	return d.Ref
}

func pending(t store.Tx, agentID string) (lines []string, err error) {
	err = t.Deliveries().Pending(store.PendingQuery{AgentID: agentID, Now: noon}, func(d *store.Delivery) bool {
		lines = append(lines, fmt.Sprint(d.Sequence, " ", d.Content))
		return true
	})
	return lines, err
}

// requirePending checks a mailbox both as it is cached and as it is stored.
func (r *fixture) requirePending(s *Store, agentID string, want ...string) {
	r.Helper()
	for _, transact := range []func(context.Context, func(store.Tx) error) error{s.Write, s.Read} {
		var got []string
		require.NoError(r, transact(r.Context(), func(t store.Tx) (err error) {
			got, err = pending(t, agentID)
			return err
		}))
		require.Equal(r, want, got)
	}
}

func hostsStartTogether(r *fixture) {
	var all errgroup.Group
	for range 6 {
		all.Go(func() error {
			s, err := Open(r.Context(), r.URL()+r.schema, Options{})
			if err != nil {
				return err
			}
			return s.Close()
		})
	}
	require.NoError(r, all.Wait())
	assert.Equal(r, "1 2 3 4", r.sql.Value(`SELECT version FROM macp_host_migrations ORDER BY 1`))
}

func refusesWhatItDoesNotKnow(r *fixture) {
	refusal := func(url string) string {
		_, err := Open(r.Context(), url, Options{})
		require.Error(r, err)
		require.NotContains(r, err.Error(), testpg.Password)
		return err.Error()
	}
	require.NoError(r, r.open().Close())
	r.sql.Run(`INSERT INTO macp_host_migrations VALUES (99); CREATE SCHEMA theirs; CREATE TABLE theirs.messages (text text)`)
	assert.Contains(r, refusal(r.URL()+r.schema), "its format is version 99")
	assert.Contains(r, refusal(r.URL()+"&search_path=theirs"), `"messages" already exists`)
	assert.Equal(r, "messages", r.sql.Value(`SELECT tablename FROM pg_tables WHERE schemaname = 'theirs'`))
	assert.Contains(r, refusal(strings.Replace(r.URL(), testpg.Password, testpg.Password+"x", 1)), "password authentication failed")
	assert.Contains(r, refusal(strings.Replace(r.URL(), "/bus", "/other", 1)), `database "other" does not exist`)
	require.NoError(r, r.Admin(`CREATE DATABASE latin OWNER macp ENCODING 'LATIN1' TEMPLATE template0`))
	assert.Contains(r, refusal(strings.Replace(r.URL(), "/bus", "/latin", 1)), "encoding is LATIN1")
}

func anyBytesComeBack(r *fixture) {
	const odd = "a\x00b\x01\x01\xff\xed\xa0\x80" + lastRune + "00"
	long := strings.Repeat("k", 3000)
	keys := []string{"k", "k\x00", "k\x00\x00", "k\x01", long + "a", long + "b", "k" + lastRune}
	var profile store.Profile
	profile.Slug = "p"
	profile.ContextPack = odd
	r.write(r.open(), func(t store.Tx) {
		deliver(t, "bob", "1", odd)
		for i := range keys {
			t.State().Put("bob", keys[len(keys)-1-i], []byte(`"\u0000"`))
		}
		t.State().Put("bob", "l", []byte("1"))
		t.Profiles().Put(profile, "bob")
	})
	other := r.open()
	r.requirePending(other, "bob", "1 "+odd)
	require.NoError(r, other.Read(r.Context(), func(t store.Tx) error {
		profile, _ := t.Profiles().Get("p")
		assert.Equal(r, odd, profile.ContextPack)
		ref, _ := t.Deliveries().Ref("1")
		assert.Equal(r, int64(len(odd)), ref.Bytes)
		var found []string
		err := t.State().Scan("bob", "k", "k", 100, func(key string, value json.RawMessage) bool {
			found = append(found, key)
			return string(value) == `"\u0000"`
		})
		assert.Equal(r, keys[1:], found)
		return err
	}))
}

func undoesWhatWasSentAlready(r *fixture) {
	s, no := r.open(), errors.New("no")
	send := func(t store.Tx) { _, _ = t.Deliveries().OfMessage("any") }
	r.write(s, func(t store.Tx) {
		first := deliver(t, "bob", "1", "kept")
		_ = t.Atomic(func() error {
			deliver(t, "bob", "2", "undone")
			t.Sessions().Put(store.Session{AgentID: "bob", ID: "s"})
			_, _ = t.Sessions().Get("bob")
			_ = t.Atomic(func() error {
				t.Deliveries().SetState(first, store.Acknowledged)
				send(t)
				return nil
			})
			return no
		})
		_ = t.Atomic(func() error {
			deliver(t, "bob", "3", "kept too")
			_ = t.Atomic(func() error {
				t.State().Put("bob", "k", []byte("1"))
				t.Deliveries().PutRetry(first, 1, noon)
				send(t)
				t.Audit(store.AuditEvent{Type: "undone"})
				return no
			})
			return nil
		})
		session, _ := t.Sessions().Get("bob")
		assert.Nil(r, session)
	})
	r.requirePending(s, "bob", "1 kept", "2 kept too")
	assert.Empty(r, r.sql.Rows(`SELECT key FROM macp_host_state UNION ALL SELECT event_type FROM audit_log
		UNION ALL SELECT agent_id FROM sessions UNION ALL SELECT agent_id FROM macp_host_retries`))
}

// stall holds an agent's mailbox in a transaction that then adds a delivery.
func (r *fixture) stall(s *Store, agentID string) (resume func()) {
	locked, resumed, done := make(chan struct{}), make(chan struct{}), make(chan error)
	go func() {
		done <- s.Write(r.Context(), func(t store.Tx) error {
			deliver(t, agentID, "stalled", "first")
			close(locked)
			<-resumed
			return nil
		})
	}()
	<-locked
	return func() {
		close(resumed)
		require.NoError(r, <-done)
	}
}

func oneRecipientDoesNotBlockAnother(r *fixture) {
	a, b := r.open(), r.open()
	resume := r.stall(a, "bob")
	var toBob errgroup.Group
	toBob.Go(func() error {
		return b.Write(r.Context(), func(t store.Tx) error {
			deliver(t, "bob", "2", "second")
			return nil
		})
	})
	testenv.Until(r, "the send to bob waits", func() bool { return r.sql.Value(`SELECT count(*) FROM pg_locks WHERE NOT granted`) == "1" })
	r.write(b, func(t store.Tx) { deliver(t, "cy", "3", "meanwhile") })
	r.requirePending(b, "cy", "1 meanwhile")
	resume()
	require.NoError(r, toBob.Wait())
	r.requirePending(a, "bob", "1 first", "2 second")
}

func locksInAnyOrderLoseNoUpdate(r *fixture) {
	const writers, rounds = 12, 15
	stores, agents := []*Store{r.open(), r.open(), r.open()}, []string{"a", "b", "c", "d"}
	var all errgroup.Group
	for w := range writers {
		all.Go(func() (err error) {
			for i := 0; i < rounds && err == nil; i++ {
				err = stores[w%len(stores)].Write(r.Context(), func(t store.Tx) error {
					for j := range agents {
						agentID := agents[(w+j)%len(agents)]
						value, _ := t.State().Get(agentID, "n")
						n, _ := strconv.Atoi(string(value))
						t.State().Put(agentID, "n", fmt.Append(nil, n+1))
						deliver(t, agentID, fmt.Sprint(w, "-", i, "-", j), fmt.Sprint(n+1))
					}
					return nil
				})
			}
			return err
		})
	}
	require.NoError(r, all.Wait())
	var want []string
	for n := range writers * rounds {
		want = append(want, fmt.Sprint(n+1, " ", n+1))
	}
	for i, agentID := range agents {
		r.requirePending(stores[i%len(stores)], agentID, want...)
	}
}

func conflictsAreRetried(r *fixture) {
	s := r.open()
	r.sql.Run(`CREATE SEQUENCE tries; CREATE FUNCTION conflict() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
			CASE nextval('tries') WHEN 1 THEN RAISE deadlock_detected; WHEN 2 THEN RAISE serialization_failure; ELSE RETURN new; END CASE;
		END $$; CREATE TRIGGER conflict BEFORE INSERT ON messages FOR EACH ROW EXECUTE FUNCTION conflict()`)
	r.write(s, func(t store.Tx) { deliver(t, "bob", "1", "once") })
	r.requirePending(s, "bob", "1 once")
	assert.Equal(r, "3", r.sql.Value(`SELECT last_value FROM tries`))
}

func failingJobSparesItsGroup(r *fixture) {
	s := r.open()
	resume := r.stall(s, "other")
	jobs := []func(store.Tx){
		func(t store.Tx) { deliver(t, "bob", "1", "fine") },
		func(t store.Tx) { deliver(t, "bob", "stalled", "has an id that is taken") },
		func(store.Tx) { panic("a bug") },
	}
	errs := make([]error, len(jobs))
	var all sync.WaitGroup
	for i, job := range jobs {
		all.Go(func() {
			errs[i] = s.Write(r.Context(), func(t store.Tx) error {
				job(t)
				return nil
			})
		})
	}
	testenv.Until(r, "they are one group", func() bool {
		s.main.mu.Lock()
		defer s.main.mu.Unlock()
		return len(s.main.jobs) == len(jobs)
	})
	resume()
	all.Wait()
	require.NoError(r, errs[0])
	require.ErrorContains(r, errs[1], "duplicate key")
	require.ErrorContains(r, errs[2], "a bug")
	r.requirePending(s, "bob", "1 fine")
}

func lostCommitResponseIsResolved(r *fixture) {
	proxy, err := r.Proxy()
	require.NoError(r, err)
	r.Cleanup(proxy.Close)
	s := r.openAt(proxy.URL, time.Hour)
	for _, delivered := range []bool{true, false} {
		content, runs := fmt.Sprint("delivered: ", delivered), 0
		proxy.Cut(content, delivered)
		r.write(s, func(t store.Tx) {
			runs++
			deliver(t, "bob", fmt.Sprint(content, runs), content)
		})
		require.True(r, proxy.HasCut())
	}
	r.requirePending(s, "bob", "1 delivered: true", "2 delivered: false")
}

// awaitMessage returns once the store waits for the agent's next message.
func (r *fixture) awaitMessage(s *Store, agentID string) (arrived func()) {
	looked, done := make(chan struct{}, 100), make(chan error)
	go func() {
		done <- s.Await(r.Context(), agentID, func(t store.Tx) (bool, error) {
			lines, err := pending(t, agentID)
			looked <- struct{}{}
			return lines != nil, err
		})
	}()
	<-looked
	return func() { require.NoError(r, <-done) }
}

func otherHostsWakeThisOne(r *fixture) {
	a := r.open()
	notified := r.awaitMessage(r.open(), "bob")
	r.write(a, func(t store.Tx) { deliver(t, "bob", "1", "by NOTIFY") })
	notified()

	// A commit's row, with no notification.
	polled := r.awaitMessage(r.openAt(r.URL(), 20*time.Millisecond), "cy")
	r.write(a, func(t store.Tx) {
		deliver(t, "cy", "2", "by the poll")
		t.(*tx).events = nil
	})
	r.sql.Run(`INSERT INTO macp_cluster_commits (token, committed, origin, events) VALUES (1, true, 1, ?)`,
		encodeEvents([]store.Event{{Kind: store.NewMessage, AgentID: "cy"}}))
	polled()
}

func manyRecipientsShareTheirRoundTrips(r *fixture) {
	s, agents := r.open(), make([]string, 300)
	for i := range agents {
		agents[i] = strconv.Itoa(i)
	}
	before := s.roundTrips.Load()
	r.write(s, func(t store.Tx) {
		t.Deliveries().Preload(agents)
		for _, id := range agents {
			_, _ = t.Sessions().Get(id)
			deliver(t, id, id, "x")
		}
	})
	assert.Equal(r, int64(2), s.roundTrips.Load()-before)
}

func feedWaitsAtAGap(r *fixture) {
	s := r.open()
	r.write(s, func(t store.Tx) { deliver(t, "bob", "1", "x") })
	r.sql.Run(`SELECT nextval(pg_get_serial_sequence('messages', 'rowid'))`)
	r.write(s, func(t store.Tx) { deliver(t, "bob", "3", "x") })
	since := func(position int64) (ids string) {
		require.NoError(r, s.Read(r.Context(), func(t store.Tx) error {
			return t.Deliveries().Since(position, 10, func(d *store.Delivery) bool { ids += d.DeliveryID; return true })
		}))
		return ids
	}
	assert.Equal(r, "13", since(0), "the gap is old")
	r.sql.Run(`UPDATE messages SET timestamp = now() + interval '1.9 s'`)
	assert.Equal(r, "1 3", since(0)+" "+since(-1))
}

func silentServerFailsOperations(r *fixture) {
	proxy, err := r.Proxy()
	require.NoError(r, err)
	r.Cleanup(proxy.Close)
	s := r.openAt(proxy.URL+"&connect_timeout=1", 20*time.Millisecond)
	r.requirePending(s, "bob")
	defer proxy.Freeze()()
	var all sync.WaitGroup
	for _, transact := range []func(context.Context, func(store.Tx) error) error{s.Write, s.Read} {
		all.Go(func() {
			assert.ErrorIs(r, transact(r.Context(), func(t store.Tx) error {
				_, err := pending(t, "bob")
				return err
			}), store.ErrUnavailable)
		})
	}
	all.Wait()
}

// The statements are planned while the tables are empty, and the server is never told that they have grown.
func workDoesNotGrowWithFinishedDeliveries(r *fixture) {
	a, b := r.open(), r.open()
	exchange := func(id string) (rows int) {
		count := func(t store.Tx, sign int) {
			var n int
			_, _ = tables.One(t.(*tx), `SELECT sum(pg_stat_get_xact_tuples_returned(oid) + pg_stat_get_xact_tuples_fetched(oid))::bigint
				FROM pg_class WHERE relnamespace = current_schema::regnamespace`, nil, &n)
			rows += sign * n
		}
		r.write(a, func(t store.Tx) { deliver(t, "bob", id, "x") })
		r.write(b, func(t store.Tx) {
			count(t, -1)
			_, _ = t.Sessions().Get("bob")
			_, _ = pending(t, "bob")
			ref, _ := t.Deliveries().Ref(id)
			t.Deliveries().SetState(*ref, store.Acknowledged)
			_, _ = t.Deliveries().OfMessage(ref.MessageID)
			_, _ = t.Deliveries().Get(id)
			_, _ = t.Deliveries().Lost("bob", noon)
			count(t, 1)
		})
		return rows
	}
	exchange("first")
	r.write(a, func(t store.Tx) {
		for i := range 2000 {
			t.Deliveries().SetState(deliver(t, "bob", strconv.Itoa(i), "x"), store.Acknowledged)
			t.Deliveries().RecordAck(strconv.Itoa(i), "queued", noon)
		}
	})
	rows := exchange("last")
	assert.Positive(r, rows)
	assert.Less(r, rows, 50)
}

func overviewAndRetentionMatchSQLite(r *fixture) {
	file, err := sqlite.Open(r.Context(), filepath.Join(r.TempDir(), "bus.db"), sqlite.Options{Relaxed: true})
	require.NoError(r, err)
	defer file.Close()
	later := noon.Add(time.Hour)
	transcript := func(s store.Store) (lines []string) {
		r.write(s, func(t store.Tx) {
			t.Sessions().Put(store.Session{AgentID: "bob", ID: "b"})
			t.Sessions().Put(store.Session{AgentID: "plugin", ID: "s"})
			t.Reservations().Put(store.Reservation{AgentID: "plugin", SessionID: "s", Since: noon})
			for i := range 450 {
				id := fmt.Sprint("old", i)
				t.Deliveries().SetState(deliver(t, "bob", id, "x"), store.Acknowledged)
				t.Deliveries().RecordAck(id, "processed", noon)
				t.Audit(store.AuditEvent{Type: "message.ack", DeliveryID: id, At: noon})
			}
			t.Deliveries().SetState(deliver(t, "bob", "late", "x"), store.Acknowledged)
			t.Deliveries().RecordAck("late", "processed", later)
			t.Deliveries().SetState(deliver(t, "plugin", "not-yet-dead-letter", "x"), store.Expired)
			for _, id := range []string{"open", "closed"} {
				t.Deliveries().SetState(deliver(t, "plugin", id, "x"), store.Dropped)
				t.DeadLetters().Put(store.DeadLetter{DeliveryID: id, AgentID: "plugin", Error: "why", At: noon})
				t.Audit(store.AuditEvent{Type: "message.drop", DeliveryID: id, At: noon, Metadata: map[string]string{"reason": "a\x00b"}})
			}
			t.DeadLetters().Close("closed", noon)
			t.Deliveries().PutRetry(deliver(t, "plugin", "pending", strings.Repeat("é", 400)), 2, later)
			t.Receipts().Put("ann", "key", []byte("1"), noon)
			t.AuditEntries().Add(store.AuditEntry{AgentID: "plugin", FirstAt: noon, LastAt: noon})
		})
		note := func(values ...any) { lines = append(lines, fmt.Sprint(values...)) }
		look := func(t store.Tx) error {
			note(t.Overview().Backlogs(noon))
			note(t.Overview().PositionUpTo(math.MaxInt64))
			note(t.Deliveries().AgentsWithOverdue(true, later))
			note(t.Deliveries().AgentsWithOverdue(false, later))
			note(t.Overview().Summary("pending"))
			for _, id := range []string{"late", "open", "closed", "pending", "old7"} {
				steps, _ := t.Overview().History(id)
				note(slices.Sorted(slices.Values(column(steps, func(s store.DeliveryEvent) string { return fmt.Sprint(s) }))))
			}
			_ = t.Deliveries().Since(-3, 2, func(d *store.Delivery) bool {
				note(d.Original) // by itself, or its address would be printed
				d.Original = nil
				note(*d)
				return true
			})
			return t.Overview().ScanBackward(math.MaxInt64, true, func(g store.DeliverySummary) bool { note(g); return true })
		}
		require.NoError(r, s.Read(r.Context(), look))
		pruned, err := s.Prune(r.Context(), noon.Add(time.Minute))
		require.NoError(r, err)
		assert.Equal(r, store.Pruned{Deliveries: 451, AuditRows: 452, AuditEntries: 1, Receipts: 1}, pruned)
		require.NoError(r, s.Read(r.Context(), look))
		return lines
	}
	assert.Equal(r, transcript(file), transcript(r.open()))
	assert.Equal(r, "1 4", r.sql.Value(`SELECT count(*) FROM ack_states UNION ALL SELECT count(*) FROM macp_host_messages`))
}

func outlivesTheServer(r *fixture) {
	a, b := r.open(), r.open()
	r.write(a, func(t store.Tx) { deliver(t, "bob", "1", "before") })
	arrived := r.awaitMessage(b, "cy")
	r.requirePending(b, "cy") // after which the Await's first run has ended

	r.Crash()
	require.ErrorIs(r, a.Ping(r.Context()), store.ErrUnavailable)
	for _, transact := range []func(context.Context, func(store.Tx) error) error{a.Write, a.Read} {
		err := transact(r.Context(), func(t store.Tx) error {
			_, err := pending(t, "bob")
			return err
		})
		require.ErrorIs(r, err, store.ErrUnavailable)
		require.NotContains(r, err.Error(), testpg.Password)
	}

	require.NoError(r, r.Start())
	r.write(a, func(t store.Tx) { deliver(t, "cy", "2", "after") })
	arrived()
	r.requirePending(b, "bob", "1 before")
	require.NoError(r, a.Ping(r.Context()))
}
