package postgres

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/host/internal/store/tables"
)

func (t *tx) Backlogs(now time.Time) (map[string]store.Backlog, error) {
	backlogs := map[string]store.Backlog{}
	var agentID string
	var b store.Backlog
	return backlogs, t.Scan(`SELECT m.destination_agent_id, count(*), `+millisOf("min(m.timestamp)")+` FROM `+allPending+`
		AND (`+liveThrough+` >= ? OR `+tables.IsHosted+` AND `+tables.DefaultTTL+`) GROUP BY 1`,
		[]any{now.Unix()}, []any{&agentID, &b.Count, tables.Millis(&b.Oldest)}, func() bool {
			backlogs[agentID] = b
			return true
		})
}

func (t *tx) PositionUpTo(position int64) (found int64, err error) {
	_, err = tables.One(t, `SELECT rowid FROM messages WHERE rowid <= ? ORDER BY rowid DESC LIMIT 1`, []any{position}, &found)
	return found, err
}

// member reads a string of a JSON object, which the server cannot do if the object has a NUL.
func member(object, name string) string {
	var members map[string]any
	_ = json.Unmarshal([]byte(object), &members)
	text, _ := members[name].(string)
	return text
}

func (t *tx) glances(text, condition string, args ...any) ([]store.DeliverySummary, error) {
	glances, err := tables.Collect(t, `SELECT `+refColumns+`, m.from_json, m.type, `+text+`, `+millisOf("m.timestamp")+` FROM messages m WHERE `+condition, args, tables.GlanceDest)
	for i := range glances {
		glances[i].From = cmp.Or(member(glances[i].From, "agent_id"), "unknown")
	}
	return glances, err
}

func (t *tx) Skim(through int64, withText bool, visit func(store.DeliverySummary) bool) error {
	for {
		page, err := t.glances(`CASE WHEN ? THEN m.content ELSE '' END`, `m.rowid <= ? ORDER BY m.rowid DESC LIMIT 100`, withText, through)
		if len(page) == 0 || err != nil {
			return err
		}
		for _, g := range page {
			if through = g.Position - 1; !visit(g) {
				return nil
			}
		}
	}
}

func (t *tx) Glance(deliveryID string) (*store.DeliverySummary, error) {
	found, err := t.glances(`left(m.content, ?)`, `m.delivery_id = ?`, store.SummaryLength, deliveryID)
	if len(found) == 0 {
		return nil, err
	}
	return &found[0], err
}

func (t *tx) History(deliveryID string) ([]store.Step, error) {
	audited, _ := tables.Collect(t, `SELECT `+millisOf("timestamp")+`, event_type, metadata_json FROM audit_log
		WHERE delivery_id = ? AND event_type <> 'message.send' AND event_type <> 'message.ack' ORDER BY id + 0 DESC LIMIT 20`, []any{deliveryID}, tables.StepDest) // an error sticks
	for i := range audited {
		audited[i].Detail = member(audited[i].Detail, "reason")
	}
	steps, err := tables.Collect(t, `
		SELECT `+millisOf("timestamp")+`, ack_level, '' FROM ack_states WHERE delivery_id = ?1
		UNION ALL SELECT not_before_ms, ?2, 'failures so far: ' || attempts FROM macp_host_retries WHERE delivery_id = ?1
		UNION ALL SELECT at_ms, ?3, error FROM macp_host_dead_letters WHERE delivery_id = ?1
		UNION ALL SELECT closed_ms, ?4, '' FROM macp_host_dead_letters WHERE delivery_id = ?1 AND closed_ms IS NOT NULL`,
		[]any{deliveryID, store.StepRetryDue, store.StepDeadLetter, store.StepClosed}, tables.StepDest)
	return append(steps, audited...), err
}
