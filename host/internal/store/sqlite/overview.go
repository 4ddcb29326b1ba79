package sqlite

import (
	"time"

	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/host/internal/store/tables"
)

// overview implements store.Overview.
type overview struct{ tx *tx }

func (t *tx) Overview() store.Overview { return overview{t} }

func (o overview) Backlogs(now time.Time) (map[string]store.Backlog, error) {
	query := `
		SELECT m.destination_agent_id, count(*), min(` + sentAt + `) FROM ` + allPending + `
			AND (` + liveThrough + ` >= ? OR ` + tables.IsHosted + ` AND ` + tables.DefaultTTL + `)
		GROUP BY 1`
	backlogs := map[string]store.Backlog{}
	var agentID string
	var b store.Backlog
	err := o.tx.Scan(query, []any{now.Unix()}, []any{&agentID, &b.Count, tables.Millis(&b.Oldest)}, func() bool {
		backlogs[agentID] = b
		return true
	})
	return backlogs, err
}

func (o overview) Memberships() (map[string][]string, error) { return tables.Memberships(o.tx) }

func (o overview) PositionUpTo(position int64) (int64, error) {
	return tables.PositionUpTo(o.tx, position)
}

func (o overview) LatestMemories(visit func(store.Memory) bool) error {
	return tables.LatestMemories(o.tx, visit)
}

// selectSummaries returns the query for summaries whose Text is the given expression.
func selectSummaries(text string) string {
	const sender = `ifnull(CASE WHEN json_valid(m.from_json) THEN m.from_json ->> '$.agent_id' END, 'unknown')`
	return `SELECT ` + refColumns + `, ` + sender + `, m.type, ` + text + `, ` + sentAt + ` FROM messages m`
}

func (o overview) ScanBackward(through int64, withText bool, visit func(store.DeliverySummary) bool) error {
	query := selectSummaries(`iif(?, m.content, '')`) + ` WHERE m.rowid <= ? ORDER BY m.rowid DESC`
	return tables.Each(o.tx, query, []any{withText, through}, tables.SummaryDest, visit)
}

func (o overview) Summary(deliveryID string) (*store.DeliverySummary, error) {
	query := selectSummaries(`substr(m.content, 1, ?)`) + ` WHERE m.delivery_id = ?`
	return tables.First(o.tx, query, []any{store.SummaryLength, deliveryID}, tables.SummaryDest)
}

func (o overview) History(deliveryID string) ([]store.DeliveryEvent, error) {
	const reason = `ifnull(CASE WHEN json_valid(metadata_json) THEN metadata_json ->> '$.reason' END, '')`
	query := `
		SELECT ` + millisOf("timestamp") + `, ack_level, '' FROM ack_states WHERE delivery_id = ?1
		UNION ALL SELECT * FROM (
			SELECT ` + millisOf("timestamp") + `, event_type, ` + reason + ` FROM audit_log
			WHERE delivery_id = ?1 AND event_type <> 'message.send' AND event_type <> 'message.ack' ORDER BY id DESC LIMIT 20)
		UNION ALL SELECT not_before_ms, ?2, 'failures so far: ' || attempts FROM macp_host_retries
			WHERE agent_id = (SELECT destination_agent_id FROM messages WHERE delivery_id = ?1) AND delivery_id = ?1
		UNION ALL SELECT at_ms, ?3, error FROM macp_host_dead_letters WHERE delivery_id = ?1
		UNION ALL SELECT closed_ms, ?4, '' FROM macp_host_dead_letters WHERE delivery_id = ?1 AND closed_ms NOT NULL`
	args := []any{deliveryID, store.StepRetryDue, store.StepDeadLetter, store.StepClosed}
	return tables.Collect(o.tx, query, args, tables.DeliveryEventDest)
}
