package postgres

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/testenv"
	"github.com/macp-host/macp-host/internal/testpg"
)

// ignoresOurSettings is the usual advice for a client whose startup parameters PgBouncer refuses.
const ignoresOurSettings = "ignore_startup_parameters = search_path, plan_cache_mode, jit, enable_seqscan, " +
	"enable_bitmapscan, enable_hashjoin, enable_mergejoin, enable_material, max_parallel_workers_per_gather, " +
	"cpu_tuple_cost, random_page_cost, idle_in_transaction_session_timeout, lock_timeout"

func TestPgBouncerInSessionMode(t *testing.T) {
	t.Parallel()
	server := testpg.New(t)
	direct := testenv.OpenSQL(t, server.URL())
	for schema, settings := range map[string][]string{"defaults": nil, "ignoring": {ignoresOurSettings}} {
		t.Run(schema, func(t *testing.T) {
			r := &fixture{T: t, Server: server, schema: "&search_path=" + schema}
			url := server.Pooler(t, settings...) + "&statement_timeout=77s"
			sender, receiver := r.openAt(url, time.Hour), r.openAt(url, time.Hour)
			notified := make(chan []store.Event, 10)
			receiver.Listen(func(events []store.Event) { notified <- events })
			event := store.Event{Kind: store.NewMessage, AgentID: "bob"}
			r.write(sender, func(tx store.Tx) {
				tx.Sessions().Put(store.Session{AgentID: "bob", ID: "s", Name: "bob"})
				tx.Announce(event)
			})
			assert.Contains(t, <-notified, event)
			assert.Equal(t, "bob", direct.Value(`SELECT agent_id FROM `+schema+`.sessions`))
			assert.Equal(t, "0", direct.Value(`SELECT count(*) FROM pg_tables WHERE schemaname = 'public'`))

			var inForce string
			require.NoError(t, sender.writers.QueryRow(t.Context(), `SELECT concat_ws(' ', current_setting('lock_timeout'),
				current_setting('enable_seqscan'), current_setting('statement_timeout'),
					current_setting('application_name'))`).Scan(&inForce))
			assert.Contains(t, inForce, "250ms off 77s "+applicationPrefix)
		})
	}
}

func TestPgBouncerThatSharesSessionsIsRefused(t *testing.T) {
	t.Parallel()
	server := testpg.New(t)
	for _, settings := range [][]string{
		{"pool_mode = transaction"},
		{"pool_mode = statement"},
		{"pool_mode = transaction", "default_pool_size = 1"},
		{"pool_mode = transaction", "server_round_robin = 1", "min_pool_size = 2", ignoresOurSettings},
	} {
		url := server.Pooler(t, settings...)
		for range 3 { // with a cold pool and a warm one
			ctx, cancel := context.WithTimeout(t.Context(), testenv.Timeout)
			_, err := Open(ctx, url, Options{})
			cancel()
			require.ErrorContains(t, err, "pool_mode = session", settings)
		}
	}
	assert.Equal(t, "0", testenv.OpenSQL(t, server.URL()).Value(`SELECT count(*) FROM pg_tables WHERE tablename LIKE 'macp%'`))
}

func TestPgBouncerWithNoConnectionToSpareIsNamed(t *testing.T) {
	t.Parallel()
	url := testpg.New(t).Pooler(t, "default_pool_size = 1")
	_, err := Open(t.Context(), url+"&connect_timeout=1", Options{})
	require.ErrorIs(t, err, store.ErrUnavailable)
	assert.ErrorContains(t, err, "default_pool_size")
}

func TestBusThatLandedInPublicIsNotHiddenByAnEmptyOne(t *testing.T) {
	t.Parallel()
	server := testpg.New(t)
	r := &fixture{T: t, Server: server}
	r.write(r.openAt(server.URL()+"&search_path=public", time.Hour), func(tx store.Tx) {
		tx.Sessions().Put(store.Session{AgentID: "bob", ID: "s", Name: "bob"})
	})
	r.openAt(server.URL()+"&search_path=second", time.Hour) // a new schema is a new bus

	// With its search_path dropped on the way, a host made the schema, and then the tables elsewhere.
	direct := testenv.OpenSQL(t, server.URL())
	direct.Run(`CREATE SCHEMA team`)
	_, err := Open(t.Context(), server.URL()+"&search_path=team", Options{})
	require.ErrorContains(t, err, "search_path=public")
	assert.Equal(t, "0", direct.Value(`SELECT count(*) FROM pg_tables WHERE schemaname = 'team'`))
}
