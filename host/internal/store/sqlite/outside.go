package sqlite

import (
	"time"

	"github.com/macp-host/macp-host/host/internal/store"
)

// marks is a place in the two tables that only grow.
type marks struct{ message, audit int64 }

// outside follows what other programs commit to the file. Only the write
// connection can: data_version changes for every commit but its own.
type outside struct {
	version int64
	// seen is where the rows that are accounted for end.
	seen     marks
	lastSeen time.Time
}

func (o *outside) start(t *tx) error {
	if _, err := t.one("PRAGMA data_version", nil, &o.version); err != nil {
		return err
	}
	_, err := t.one(`SELECT (SELECT ifnull(max(rowid), 0) FROM messages), (SELECT ifnull(max(id), 0) FROM audit_log)`,
		nil, &o.seen.message, &o.seen.audit)
	return err
}

// passOwn moves past the rows that this process has committed.
func (o *outside) passOwn(own marks) {
	if own.message > 0 {
		o.seen.message = own.message
	}
	if own.audit > 0 {
		o.seen.audit = own.audit
	}
}

// check reports whether another program has committed, and whom it concerned.
// It reads both tables, since rowids are reused after a delete and a careless
// program may skip the audit log.
func (o *outside) check(t *tx) (events []store.Event, changed bool) {
	var version int64
	if _, err := t.one("PRAGMA data_version", nil, &version); err != nil || version == o.version {
		return nil, false
	}
	seen := o.seen
	var table, event, agentID string
	var id int64
	err := t.Scan(`
		SELECT 'messages', 'message.send', destination_agent_id, max(rowid) FROM messages NOT INDEXED WHERE rowid > ? GROUP BY 3
		UNION ALL
		SELECT 'audit_log', event_type, ifnull(agent_id, ''), max(id) FROM audit_log WHERE id > ? GROUP BY 2, 3`,
		[]any{seen.message, seen.audit}, []any{&table, &event, &agentID, &id}, func() bool {
			if table == "messages" {
				seen.message = max(seen.message, id)
			} else {
				seen.audit = max(seen.audit, id)
			}
			switch event {
			case "message.send":
				events = append(events, store.Event{Kind: store.NewMessage, AgentID: agentID})
			case "message.ack", "message.expire":
				events = append(events, store.Event{Kind: store.Drained, AgentID: agentID})
			}
			events = append(events, store.Event{Kind: store.ExternalChange, AgentID: agentID})
			return true
		})
	if err != nil {
		return nil, true // nothing is marked as seen, so the next check reads it again
	}
	o.version, o.seen, o.lastSeen = version, seen, time.Now()
	return events, true
}
