package postgres

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/host/internal/store/tables"
)

// overview implements store.Overview.
type overview struct{ tx *tx }

func (t *tx) Overview() store.Overview { return overview{t} }

func (o overview) Backlogs(now time.Time) (map[string]store.Backlog, error) {
	query := `
		SELECT m.destination_agent_id, count(*), ` + millisOf("min(m.timestamp)") + ` FROM ` + allPending + `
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

// stringField returns a string field of a JSON object, or "". The server cannot extract it if the object contains a NUL.
func stringField(object, name string) string {
	var fields map[string]any
	_ = json.Unmarshal([]byte(object), &fields)
	text, _ := fields[name].(string)
	return text
}

// summaries returns the deliveries that meet a condition. Text is the expression for each summary's Text.
func (o overview) summaries(text, condition string, args ...any) ([]store.DeliverySummary, error) {
	query := `
		SELECT ` + refColumns + `, m.from_json, m.type, ` + text + `, ` + millisOf("m.timestamp") + `
		FROM messages m WHERE ` + condition
	found, err := tables.Collect(o.tx, query, args, tables.SummaryDest)
	if err != nil {
		return nil, err
	}
	for i := range found {
		found[i].From = cmp.Or(stringField(found[i].From, "agent_id"), "unknown")
	}
	return found, nil
}

func (o overview) ScanBackward(through int64, withText bool, visit func(store.DeliverySummary) bool) error {
	const text = `CASE WHEN ? THEN m.content ELSE '' END`
	for {
		page, err := o.summaries(text, `m.rowid <= ? ORDER BY m.rowid DESC LIMIT 100`, withText, through)
		if err != nil || len(page) == 0 {
			return err
		}
		for _, summary := range page {
			if !visit(summary) {
				return nil
			}
			through = summary.Position - 1
		}
	}
}

func (o overview) Summary(deliveryID string) (*store.DeliverySummary, error) {
	found, err := o.summaries(`left(m.content, ?)`, `m.delivery_id = ?`, store.SummaryLength, deliveryID)
	if err != nil || len(found) == 0 {
		return nil, err
	}
	return &found[0], nil
}

func (o overview) History(deliveryID string) ([]store.DeliveryEvent, error) {
	selectAudited := `
		SELECT ` + millisOf("timestamp") + `, event_type, metadata_json FROM audit_log
		WHERE delivery_id = ? AND event_type <> 'message.send' AND event_type <> 'message.ack'
		ORDER BY id + 0 DESC LIMIT 20`
	audited, err := tables.Collect(o.tx, selectAudited, []any{deliveryID}, tables.DeliveryEventDest)
	if err != nil {
		return nil, err
	}
	for i := range audited {
		audited[i].Detail = stringField(audited[i].Detail, "reason")
	}

	selectOthers := `
		SELECT ` + millisOf("timestamp") + `, ack_level, '' FROM ack_states WHERE delivery_id = ?1
		UNION ALL SELECT not_before_ms, ?2, 'failures so far: ' || attempts FROM macp_host_retries WHERE delivery_id = ?1
		UNION ALL SELECT at_ms, ?3, error FROM macp_host_dead_letters WHERE delivery_id = ?1
		UNION ALL SELECT closed_ms, ?4, '' FROM macp_host_dead_letters WHERE delivery_id = ?1 AND closed_ms IS NOT NULL`
	args := []any{deliveryID, store.StepRetryDue, store.StepDeadLetter, store.StepClosed}
	others, err := tables.Collect(o.tx, selectOthers, args, tables.DeliveryEventDest)
	if err != nil {
		return nil, err
	}
	return append(others, audited...), nil
}
