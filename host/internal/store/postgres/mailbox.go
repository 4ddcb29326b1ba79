package postgres

import (
	"sync"

	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/host/internal/store/queue"
	"github.com/macp-host/macp-host/host/internal/store/tables"
)

// mailbox is an agent's pending mail. It is kept between transactions, and
// read again whenever another host has given it a new revision.
type mailbox struct {
	queue *queue.Queue
	byID  map[string]*queue.Item
	// next is the agent's next sequence number.
	next, revision int64
	changed        bool
	// rowBytes is at least what the entries' rows take.
	rowBytes int64
}

func newMailbox(entries []queue.Item) *mailbox {
	m := &mailbox{queue: queue.Of(entries), byID: make(map[string]*queue.Item, len(entries))}
	for e := range m.queue.All() {
		m.byID[e.DeliveryID] = e
	}
	return m
}

func (m *mailbox) add(e *queue.Item) {
	m.queue.Add(e)
	m.byID[e.DeliveryID] = e
}

func (m *mailbox) remove(e *queue.Item) {
	m.queue.Remove(e)
	delete(m.byID, e.DeliveryID)
}

// mailbox locks an agent's. After an error it is an empty one.
func (t *tx) mailbox(agentID string) *mailbox {
	t.wantLock(tables.Scope{Kind: tables.OfQueue, ID: agentID}, exclusive)
	for t.mailboxes[agentID] == nil && t.err == nil {
		t.wanted.mailboxes = append(t.wanted.mailboxes, agentID)
		t.need(true)
	}
	if t.err != nil {
		return newMailbox(nil)
	}
	return t.mailboxes[agentID]
}

// changing is mailbox, for a write.
func (t *tx) changing(agentID string) *mailbox {
	m := t.mailbox(agentID)
	if !m.changed {
		m.changed, t.undo = true, append(t.undo, func() { m.changed = false })
	}
	return m
}

func (t *tx) queue(agentID string) (*queue.Queue, error) {
	m := t.mailbox(agentID)
	return m.queue, t.err
}

// sighting is what the database has of a mailbox. The entries are left out if the revision is the cached one.
type sighting struct {
	cached, revision, next int64
	entries                []queue.Item
}

const notCached = -1

func (t *tx) selectMailboxes(b *batch, agentIDs []string) map[string]*sighting {
	if len(agentIDs) == 0 {
		return nil
	}
	found := make(map[string]*sighting, len(agentIDs))
	cached := column(agentIDs, func(id string) int64 {
		found[id] = &sighting{cached: notCached, next: 1}
		if !t.readOnly {
			found[id].cached = t.store.mailboxes.revision(id)
		}
		return found[id].cached
	})
	var agentID string
	var next, revision int64
	b.scan(`SELECT destination_key, next_sequence, revision FROM sequence_counters WHERE destination_key = ANY (?)`,
		[]any{agentIDs}, []any{&agentID, &next, &revision}, func() bool {
			found[agentID].next, found[agentID].revision = next, revision
			return true
		})
	var e queue.Item
	b.scan(`SELECT `+refColumns+`, m.sequence_number, `+liveThrough+`, m.ttl_seconds, `+tables.ExtrasColumns+`, coalesce(r.attempts, 0), coalesce(r.not_before_ms, 0)
		FROM unnest(?::text[], ?::bigint[]) w (id, cached), LATERAL (SELECT * FROM messages WHERE pending AND destination_agent_id = w.id OFFSET 0) m`+withExtras+`
		WHERE w.cached <> coalesce((SELECT revision FROM sequence_counters WHERE destination_key = w.id), 0)`,
		[]any{agentIDs, cached}, tables.EntryDest(&e), func() bool {
			found[e.AgentID].entries = append(found[e.AgentID].entries, e)
			return true
		})
	return found
}

// adopt does nothing if the cached mailbox has gone meanwhile, and the next fetch reads it.
func (t *tx) adopt(agentID string, s *sighting) {
	if t.mailboxes[agentID] != nil {
		return // it has been changed since, perhaps
	}
	var m *mailbox
	if s.cached != s.revision {
		m = newMailbox(s.entries)
	} else if m = t.store.mailboxes.take(agentID); m == nil || m.revision != s.revision {
		return
	}
	m.next, m.revision, t.mailboxes[agentID] = s.next, s.revision, m
}

func (b *batch) selectRows(entries []*queue.Item) {
	if len(entries) == 0 {
		return
	}
	byID := make(map[string]*queue.Item, len(entries))
	ids := column(entries, func(e *queue.Item) string {
		byID[e.DeliveryID] = e
		return e.DeliveryID
	})
	var d store.Delivery
	b.scan(selectDeliveries+`m.delivery_id = ANY (?)`, []any{ids}, tables.DeliveryDest(&d), func() bool {
		byID[d.DeliveryID].Row = new(d)
		return true
	})
}

func (b *batch) saveCounters(mailboxes map[string]*mailbox) {
	var ids []string
	var next, revisions []int64
	for id, m := range mailboxes {
		if m.changed {
			m.revision, m.changed = nonZero(), false
			ids, next, revisions = append(ids, id), append(next, m.next), append(revisions, m.revision)
		}
	}
	if ids != nil {
		b.add(`INSERT INTO sequence_counters SELECT * FROM unnest(?::text[], ?::bigint[], ?::bigint[])
			ON CONFLICT (destination_key) DO UPDATE SET next_sequence = excluded.next_sequence, revision = excluded.revision`, ids, next, revisions)
	}
}

const (
	maxMailboxRowBytes = 256 << 10
	maxCachedBytes     = 64 << 20
)

// mailboxCache holds those that no transaction has. One that fails does not give its own back.
type mailboxCache struct {
	mu      sync.Mutex
	byAgent map[string]*mailbox
	bytes   int64
}

func (m *mailbox) bytes() int64 {
	const each = 300
	return each*int64(1+len(m.byID)) + m.rowBytes
}

func (c *mailboxCache) revision(agentID string) int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	if m := c.byAgent[agentID]; m != nil {
		return m.revision
	}
	return notCached
}

func (c *mailboxCache) take(agentID string) *mailbox {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.remove(agentID)
}

func (c *mailboxCache) remove(agentID string) *mailbox {
	m := c.byAgent[agentID]
	if m != nil {
		delete(c.byAgent, agentID)
		c.bytes -= m.bytes()
	}
	return m
}

func (c *mailboxCache) keep(mailboxes map[string]*mailbox) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byAgent == nil || c.bytes > maxCachedBytes {
		c.byAgent, c.bytes = map[string]*mailbox{}, 0
	}
	for agentID, m := range mailboxes {
		if m.rowBytes > maxMailboxRowBytes || len(m.byID) == 0 {
			for e := range m.queue.All() {
				e.Row = nil
			}
			m.rowBytes = 0
		}
		c.remove(agentID)
		c.byAgent[agentID], c.bytes = m, c.bytes+m.bytes()
	}
}
