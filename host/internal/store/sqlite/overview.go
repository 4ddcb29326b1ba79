package sqlite

import (
	"time"

	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/host/internal/store/tables"
)

const sender = `ifnull(CASE WHEN json_valid(m.from_json) THEN m.from_json ->> '$.agent_id' END, 'unknown')`

func (t *tx) Backlogs(now time.Time) (map[string]store.Backlog, error) {
	backlogs := map[string]store.Backlog{}
	var agentID string
	var b store.Backlog
	return backlogs, t.Scan(`SELECT m.destination_agent_id, count(*), min(`+sentAt+`) FROM `+allPending+`
		AND (`+liveThrough+` >= ? OR `+tables.IsHosted+` AND `+tables.DefaultTTL+`) GROUP BY 1`,
		[]any{now.Unix()}, []any{&agentID, &b.Count, tables.Millis(&b.Oldest)}, func() bool {
			backlogs[agentID] = b
			return true
		})
}

func (t *tx) PositionUpTo(position int64) (found int64, err error) {
	_, err = t.one(`SELECT rowid FROM messages WHERE rowid <= ? ORDER BY rowid DESC LIMIT 1`, []any{position}, &found)
	return found, err
}

func selectGlances(text string) string {
	return `SELECT ` + refColumns + `, ` + sender + `, m.type, ` + text + `, ` + sentAt + ` FROM messages m WHERE `
}

func (t *tx) Skim(through int64, withText bool, visit func(store.DeliverySummary) bool) error {
	return tables.Each(t, selectGlances(`iif(?, m.content, '')`)+`m.rowid <= ? ORDER BY m.rowid DESC`, []any{withText, through}, tables.GlanceDest, visit)
}

func (t *tx) Glance(deliveryID string) (*store.DeliverySummary, error) {
	return tables.First(t, selectGlances(`substr(m.content, 1, ?)`)+`m.delivery_id = ?`, []any{store.SummaryLength, deliveryID}, tables.GlanceDest)
}

func (t *tx) History(deliveryID string) ([]store.Step, error) {
	return tables.Collect(t, `
		SELECT `+millisOf("timestamp")+`, ack_level, '' FROM ack_states WHERE delivery_id = ?1
		UNION ALL SELECT * FROM (
			SELECT `+millisOf("timestamp")+`, event_type, ifnull(CASE WHEN json_valid(metadata_json) THEN metadata_json ->> '$.reason' END, '') FROM audit_log
			WHERE delivery_id = ?1 AND event_type <> 'message.send' AND event_type <> 'message.ack' ORDER BY id DESC LIMIT 20)
		UNION ALL SELECT not_before_ms, ?2, 'failures so far: ' || attempts FROM macp_host_retries
			WHERE agent_id = (SELECT destination_agent_id FROM messages WHERE delivery_id = ?1) AND delivery_id = ?1
		UNION ALL SELECT at_ms, ?3, error FROM macp_host_dead_letters WHERE delivery_id = ?1
		UNION ALL SELECT closed_ms, ?4, '' FROM macp_host_dead_letters WHERE delivery_id = ?1 AND closed_ms NOT NULL`,
		[]any{deliveryID, store.StepRetryDue, store.StepDeadLetter, store.StepClosed}, tables.StepDest)
}
