package postgres

import (
	"errors"
	"slices"

	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/host/internal/store/queue"
	"github.com/macp-host/macp-host/host/internal/store/tables"
)

// The bus reads one row at a time, and a round trip for each would cost more than everything else. So
// a job that lacks a lock, a session or a mailbox is undone and postponed. When every job of the group
// has run once, one round trip fetches what they all lack, and the postponed jobs run again.

var errPostponed = errors.New("the job needs what is yet to be fetched")

// fetched is what a transaction has fetched so far, and what it will fetch next.
type fetched struct {
	// held has the mode of each lock that was granted, and refused has the locks that another transaction holds.
	held    map[int32]mode
	refused map[lock]bool
	// sessions has nil for an agent that has no session.
	sessions  map[string]*store.Session
	mailboxes map[string]*mailbox
	// sessionsChanged reports that the log may have writes to the tables that a session is read from.
	sessionsChanged bool
	wanted          wanted
}

func newFetched() fetched {
	return fetched{
		held:      map[int32]mode{},
		refused:   map[lock]bool{},
		sessions:  map[string]*store.Session{},
		mailboxes: map[string]*mailbox{},
	}
}

// wanted is what the next fetch asks for.
type wanted struct {
	locks               []lock
	sessions, mailboxes []string
	rows                []*queue.Item
}

func (w *wanted) isEmpty() bool {
	return len(w.locks) == 0 && len(w.sessions) == 0 && len(w.mailboxes) == 0 && len(w.rows) == 0
}

// running is the state of the job that is running now.
type running struct {
	// fetchNow has whatever the job lacks fetched at once, so that the job is not postponed.
	fetchNow bool
	// locks has the locks that the job has asked for.
	locks []lock
	// actor is the first agent whose session the job read.
	actor string
}

// fetchOrPostpone fetches what is wanted, or else fails the running job with errPostponed.
func (t *tx) fetchOrPostpone() {
	if t.err != nil {
		return
	}
	if !t.running.fetchNow {
		t.err = errPostponed
		return
	}
	t.fetch()
	if t.err != nil || len(t.running.locks) == 0 {
		return
	}
	last := t.running.locks[len(t.running.locks)-1]
	if t.held[last.key] < last.mode {
		t.err = errBlocked
	}
}

// fetch asks for the wanted locks and then for the wanted rows, in one round trip. It keeps the rows whose lock it got.
func (t *tx) fetch() {
	w := t.wanted
	t.wanted = wanted{}
	if t.err != nil || w.isEmpty() {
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
	t.send(b)
	if t.err != nil {
		return
	}
	for agentID, s := range sessions {
		if t.holds(sessionScope(agentID), shared) {
			t.sessions[agentID] = s
		}
	}
	for agentID, stored := range mailboxes {
		if t.holds(queueScope(agentID), exclusive) {
			t.adoptMailbox(agentID, stored)
		}
	}
	if slices.ContainsFunc(w.rows, func(item *queue.Item) bool { return item.Row == nil }) {
		t.err = errors.New("a pending delivery was deleted by something other than a host")
	}
}

// distinct sorts the ids in place and removes duplicates.
func distinct(ids []string) []string {
	slices.Sort(ids)
	return slices.Compact(ids)
}

var selectSessions = dialect.SelectSessions() + ` WHERE s.agent_id = ANY (?)`

// selectSessions queues a query for sessions, and returns the map that the query fills when the batch is sent.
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

// Session implements tables.Conn.
func (t *tx) Session(agentID string) (*store.Session, error) {
	if t.running.actor == "" {
		t.running.actor = agentID
	}
	t.wantLock(sessionScope(agentID), shared)
	if _, known := t.sessions[agentID]; !known && t.err == nil {
		t.wanted.sessions = append(t.wanted.sessions, agentID)
		t.fetchOrPostpone()
	}
	if t.err != nil {
		return nil, t.err
	}
	return t.sessions[agentID], nil
}

// ForgetSession implements tables.Conn.
func (t *tx) ForgetSession(agentID string) {
	if t.err != nil {
		return
	}
	forget := func() { delete(t.sessions, agentID) }
	forget()
	t.undo = append(t.undo, forget)
	t.sessionsChanged = true
	// Postponing the job would undo its change, and the next fetch would then read the old session.
	t.running.fetchNow = true
}
