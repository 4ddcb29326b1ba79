package postgres

import (
	"strings"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/host/internal/store"
)

func opensFormat1(r *fixture) {
	script, err := migrations.ReadFile(migrationFiles()[0])
	require.NoError(r, err)
	_, err = r.sql.ExecContext(r.Context(), `CREATE SCHEMA `+strings.TrimPrefix(r.schema, "&search_path=")+`;`+string(script)+`;
		CREATE TABLE macp_host_migrations (version integer PRIMARY KEY, applied_at timestamptz NOT NULL DEFAULT now());
		INSERT INTO macp_host_migrations VALUES (1);
		INSERT INTO macp_host_agents VALUES ('plugin', 's', 0, false, '{}');
		INSERT INTO macp_host_tokens VALUES ('t', 'hash', 'worker', '{"evict":true}', '', 0, NULL);
		INSERT INTO macp_host_messages VALUES ('stale', 'earlier', true);
		INSERT INTO messages (delivery_id, message_id, from_json, destination_type, "to", content_type, priority,
			type, content, sequence_number,
			context_json, ack_json, timestamp, ttl_seconds, state, destination_agent_id, created_at, content_bytes)
		SELECT id, id, '{}', 'agent', agent, 'text/plain', 1, 'x', id, 1, '{}', '{}', now() - age::interval, ttl, 'queued', agent, '', 1
		FROM (VALUES ('held', 'plugin', '2 hours', 3600), ('chosen', 'plugin', '0', 60),
			('fresh', 'worker', '0', 3600), ('stale', 'worker', '2 hours', 3600)) v (id, agent, age, ttl)`)
	require.NoError(r, err)

	require.NoError(r, r.open().Read(r.Context(), func(t store.Tx) error {
		for id, want := range map[string]bool{"held": true, "chosen": false, "fresh": true, "stale": false} {
			d, err := t.Deliveries().Get(id)
			require.NoError(r, err)
			assert.Equal(r, id, d.Content)
			assert.Equal(r, want, d.DefaultTTL, id)
			assert.Equal(r, id == "stale", d.NotifyOnFailure && d.ReplyTo == "earlier", id)
		}
		token, err := t.Tokens().ByHash([]byte("hash"))
		assert.True(r, token.Live(time.Now()) && token.Grant.Evict && !token.MetricsOnly)
		return err
	}))
}
