package adapters_test

import (
	"database/sql"
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/internal/testenv"
)

// SQLite appends each commit to its write-ahead log. So the database file and the log up to a commit are exactly what
// a kill after that commit would have left, and one run of a turn gives the files for every point at which it could die.

// killPoint is the state of a bus between two writes of a turn's journal.
type killPoint struct {
	database, log []byte
	// steps has a word for each request or tool call in the journals, such as "model", or "payment?" if it has no result yet.
	steps string
}

const selectSteps = `
	SELECT CASE
		WHEN step ->> 'model' THEN 'model' WHEN step ->> 'method' = 'POST' THEN 'payment'
		WHEN step ->> 'method' = 'GET' THEN 'lookup' ELSE step ->> 'op' END || iif(length(result) = 0, '?', '')
	FROM (SELECT *, CAST(detail AS TEXT) AS step FROM macp_host_journal_steps) JOIN macp_host_journals USING (turn_id)
	WHERE started_ms >= ? AND (step ->> 'method' <> 'OPTIONS' OR step ->> 'kind' = 'write') ORDER BY turn_id, position`

func (k killPoint) count(step string) int {
	return len(slices.DeleteFunc(strings.Fields(k.steps), func(other string) bool { return other != step }))
}

func (k killPoint) restore(t *testing.T, path string) {
	require.NoError(t, os.RemoveAll(path+"-shm"))
	require.NoError(t, os.WriteFile(path, k.database, 0o600))
	require.NoError(t, os.WriteFile(path+"-wal", k.log, 0o600))
}

// pinLog empties the log, and then keeps checkpoints from moving later commits out of it until release is called.
func pinLog(t *testing.T, path string) (release func()) {
	db := testenv.OpenSQL(t, path)
	testenv.Until(t, "the log is empty", func() bool { return db.Value(`PRAGMA wal_checkpoint(TRUNCATE)`) == "0|0|0" })
	reader, err := db.BeginTx(t.Context(), &sql.TxOptions{ReadOnly: true})
	require.NoError(t, err)
	require.NoError(t, reader.QueryRowContext(t.Context(), `SELECT count(*) FROM messages`).Scan(new(int)))
	return func() {
		require.NoError(t, reader.Rollback())
		require.NoError(t, db.Close())
	}
}

// commitEnds returns the offset after each commit. See https://sqlite.org/fileformat.html#walformat.
func commitEnds(log []byte) (ends []int) {
	const logHeader, frameHeader = 32, 24
	frame := frameHeader + int(binary.BigEndian.Uint32(log[8:]))
	for at := logHeader; at+frame <= len(log); at += frame {
		if binary.BigEndian.Uint32(log[at+4:]) != 0 {
			ends = append(ends, at+frame)
		}
	}
	return ends
}

// readKillPoints returns a point for each state of the journals that began at sinceMs or later. The host must be dead.
// Of several commits with the same state it takes the last, by which the most requests have left.
func readKillPoints(t *testing.T, path string, sinceMs int64) (points []killPoint) {
	database, err := os.ReadFile(path)
	require.NoError(t, err)
	log, err := os.ReadFile(path + "-wal")
	require.NoError(t, err)
	scratch, previous := filepath.Join(t.TempDir(), "copy.db"), "none"
	for _, end := range commitEnds(log) {
		point := killPoint{database: database, log: log[:end]}
		point.restore(t, scratch)
		db := testenv.OpenSQL(t, scratch)
		db.Run(`PRAGMA synchronous = OFF`)
		point.steps = db.Value(selectSteps, sinceMs)
		state := db.Value(`SELECT * FROM macp_host_journals LEFT JOIN macp_host_journal_steps USING (turn_id) ORDER BY turn_id, position`)
		isSent := db.Value(`SELECT count(*) FROM messages WHERE content = ?`, refundRequest) == "1"
		require.NoError(t, db.Close())
		switch {
		case state == previous:
			points[len(points)-1] = point
		case isSent:
			points = append(points, point)
			previous = state
		}
	}
	return points
}
