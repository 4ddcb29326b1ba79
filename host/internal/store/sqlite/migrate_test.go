package sqlite

import (
	"fmt"
	"io/fs"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/testenv"
)

func TestOpensFormat7(t *testing.T) {
	t.Parallel()
	path := filepath.Join(t.TempDir(), "bus.db")
	file := testenv.OpenSQL(t, path)
	file.Run(protocolSQL + workspaceSQL)
	names, err := fs.Glob(migrationFiles, migrationNames)
	require.NoError(t, err)
	for i, name := range names[:7] {
		script, err := migrationFiles.ReadFile(name)
		require.NoError(t, err)
		file.Run(fmt.Sprintf("%s; INSERT INTO macp_host_migrations VALUES (%d, '')", script, i+1))
	}
	file.Run(`
		INSERT INTO macp_host_agents VALUES ('plugin', 's', 0, false, '{}');
		INSERT INTO macp_host_tokens VALUES ('t', CAST('hash' AS BLOB), 'worker', '{"evict":true}', '', 0, NULL);
		INSERT INTO macp_host_messages VALUES ('stale', 'earlier', true);
		INSERT INTO messages (delivery_id, message_id, from_json, destination_type, "to", content, sequence_number,
			context_json, ack_json, timestamp, ttl_seconds, destination_agent_id)
		SELECT column1, column1, '{}', 'agent', column2, column1, 1, '{}', '{}', strftime('%FT%H:%M:%fZ', 'now', column3), column4, column2
		FROM (VALUES ('held', 'plugin', '-2 hours', 3600), ('chosen', 'plugin', '0 hours', 60),
			('fresh', 'worker', '0 hours', 3600), ('stale', 'worker', '-2 hours', 3600))`)
	require.NoError(t, file.Close())

	s, err := Open(t.Context(), path, Options{})
	require.NoError(t, err)
	defer func() { require.NoError(t, s.Close()) }()
	require.NoError(t, s.Read(t.Context(), func(tx store.Tx) error {
		for id, want := range map[string]bool{"held": true, "chosen": false, "fresh": true, "stale": false} {
			d, err := tx.Deliveries().Get(id)
			require.NoError(t, err)
			assert.Equal(t, id, d.Content)
			assert.Equal(t, want, d.DefaultTTL, id)
			assert.Equal(t, id == "stale", d.NotifyOnFailure && d.ReplyTo == "earlier", id)
		}
		token, err := tx.Tokens().ByHash([]byte("hash"))
		assert.True(t, token.Live(time.Now()) && token.Grant.Evict && !token.MetricsOnly)
		return err
	}))
}
