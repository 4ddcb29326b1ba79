package sqlite

import (
	"time"

	"github.com/macp-host/macp-host/host/internal/store"
)

// rowMarks is a position in messages and in audit_log, the two tables that only grow.
type rowMarks struct{ message, audit int64 }

// externalCommits follows what other programs commit to the file. Only the write
// connection can: data_version changes for every commit but its own.
type externalCommits struct {
	version int64
	// seen is the position up to which the rows have been handled.
	seen     rowMarks
	lastSeen time.Time
}

func (x *externalCommits) start(t *tx) error {
	if _, err := t.one("PRAGMA data_version", nil, &x.version); err != nil {
		return err
	}
	_, err := t.one(`SELECT (SELECT ifnull(max(rowid), 0) FROM messages), (SELECT ifnull(max(id), 0) FROM audit_log)`,
		nil, &x.seen.message, &x.seen.audit)
	return err
}

// skipOwn moves past the rows that this process has committed.
func (x *externalCommits) skipOwn(own rowMarks) {
	if own.message > 0 {
		x.seen.message = own.message
	}
	if own.audit > 0 {
		x.seen.audit = own.audit
	}
}

// check reports whether another program has committed, and returns the events of those commits.
// It reads both tables, since rowids are reused after a delete and a careless
// program may skip the audit log.
func (x *externalCommits) check(t *tx) (events []store.Event, changed bool) {
	var version int64
	if _, err := t.one("PRAGMA data_version", nil, &version); err != nil || version == x.version {
		return nil, false
	}
	seen := x.seen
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
			case "message.cancel":
				events = append(events, store.Event{Kind: store.Cancelled, AgentID: agentID})
				fallthrough
			case "message.ack", "message.expire":
				events = append(events, store.Event{Kind: store.Drained, AgentID: agentID})
			}
			events = append(events, store.Event{Kind: store.ExternalChange, AgentID: agentID})
			return true
		})
	if err != nil {
		return nil, true // nothing is marked as seen, so the next check reads it again
	}
	x.version = version
	x.seen = seen
	x.lastSeen = time.Now()
	return events, true
}
