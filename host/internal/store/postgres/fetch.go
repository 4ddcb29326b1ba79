package postgres

import (
	"errors"
	"slices"

	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/host/internal/store/queue"
	"github.com/macp-host/macp-host/host/internal/store/tables"
)

// The rules read one row at a time, and a round trip for each would cost more than all else. So a
// job that lacks a lock, a session or a mailbox is undone and put off. When every job of the
// group has had its turn, one round trip fetches what they all lack, and they run again.

var errMissing = errors.New("the job needs what is yet to be fetched")

// fetched is what a transaction has, and wants.
type fetched struct {
	held    map[int32]mode
	refused map[lock]bool
	// sessions has nil for an agent with none.
	sessions  map[string]*store.Session
	mailboxes map[string]*mailbox
	// sessionsChanged reports that the log may have writes that a session is read from.
	sessionsChanged bool
	wanted          wanted
}

type wanted struct {
	locks               []lock
	sessions, mailboxes []string
	rows                []*queue.Item
}

// running is about the job in hand.
type running struct {
	// impatient has what it lacks fetched at once.
	impatient bool
	locks     []lock
	// actor is the first agent whose session it read.
	actor string
}

func newFetched() fetched {
	return fetched{held: map[int32]mode{}, refused: map[lock]bool{}, sessions: map[string]*store.Session{}, mailboxes: map[string]*mailbox{}}
}

// need fetches what is wanted, or fails the job for now.
func (t *tx) need(lacking bool) {
	switch {
	case !lacking || t.err != nil:
	case !t.running.impatient:
		t.err = errMissing
	default:
		t.fetch()
		if n := len(t.running.locks); t.err == nil && n > 0 && t.held[t.running.locks[n-1].key] < t.running.locks[n-1].mode {
			t.err = errBlocked
		}
	}
}

// fetch asks for the locks and then for the rows, and keeps the rows whose lock it got.
func (t *tx) fetch() {
	w := t.wanted
	if t.wanted = (wanted{}); t.err != nil || len(w.locks)+len(w.sessions)+len(w.mailboxes)+len(w.rows) == 0 {
		return
	}
	var b *batch
	if t.sessionsChanged && len(w.sessions) > 0 {
		b = t.flush(false)
	} else {
		b = t.newBatch()
	}
	t.tryLocks(b, w.locks)
	sessions := b.selectSessions(distinct(w.sessions))
	mailboxes := t.selectMailboxes(b, distinct(w.mailboxes))
	b.selectRows(w.rows)
	if t.send(b); t.err != nil {
		return
	}
	for agentID, s := range sessions {
		if t.holds(tables.Scope{Kind: tables.OfSession, ID: agentID}, shared) {
			t.sessions[agentID] = s
		}
	}
	for agentID, found := range mailboxes {
		if t.holds(tables.Scope{Kind: tables.OfQueue, ID: agentID}, exclusive) {
			t.adopt(agentID, found)
		}
	}
	if slices.ContainsFunc(w.rows, func(e *queue.Item) bool { return e.Row == nil }) {
		t.err = errors.New("a pending delivery was deleted by something other than a host")
	}
}

func distinct(ids []string) []string {
	slices.Sort(ids)
	return slices.Compact(ids)
}

var selectSessions = dialect.SelectSessions() + ` WHERE s.agent_id = ANY (?)`

func (b *batch) selectSessions(agentIDs []string) map[string]*store.Session {
	if len(agentIDs) == 0 {
		return nil
	}
	sessions := make(map[string]*store.Session, len(agentIDs))
	for _, id := range agentIDs {
		sessions[id] = nil
	}
	var row tables.SessionRow
	b.scan(selectSessions, []any{agentIDs}, row.Dest(), func() bool {
		s := row.Session()
		sessions[s.AgentID] = s
		return true
	})
	return sessions
}

func (t *tx) Session(agentID string) (*store.Session, error) {
	if t.running.actor == "" {
		t.running.actor = agentID
	}
	t.wantLock(tables.Scope{Kind: tables.OfSession, ID: agentID}, shared)
	if _, known := t.sessions[agentID]; !known && t.err == nil {
		t.wanted.sessions = append(t.wanted.sessions, agentID)
		t.need(true)
	}
	if t.err != nil {
		return nil, t.err
	}
	return t.sessions[agentID], nil
}

func (t *tx) Preload(agentIDs []string) {
	lacking := false
	for _, id := range agentIDs {
		t.wantLock(tables.Scope{Kind: tables.OfSession, ID: id}, shared)
		t.wantLock(tables.Scope{Kind: tables.OfQueue, ID: id}, exclusive)
		if _, known := t.sessions[id]; !known {
			t.wanted.sessions, lacking = append(t.wanted.sessions, id), true
		}
		if t.mailboxes[id] == nil {
			t.wanted.mailboxes, lacking = append(t.wanted.mailboxes, id), true
		}
	}
	t.need(lacking)
}

// ForgetSession implements tables.Conn.
func (t *tx) ForgetSession(agentID string) {
	if t.err != nil {
		return
	}
	forget := func() { delete(t.sessions, agentID) }
	forget()
	// The job's own change is there to be read only until the job is undone.
	t.undo, t.sessionsChanged, t.running.impatient = append(t.undo, forget), true, true
}
