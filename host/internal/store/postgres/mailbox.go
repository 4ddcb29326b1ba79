package postgres

import (
	"github.com/macp-host/macp-host/host/internal/store/queue"
	"github.com/macp-host/macp-host/host/internal/store/tables"
)

// mailbox is an agent's pending deliveries. It is cached between transactions, and
// read again whenever another host has given it a new revision.
type mailbox struct {
	queue        *queue.Queue
	byID         map[string]*queue.Item
	nextSequence int64
	revision     int64
	// changed reports that the commit has to store a new revision.
	changed bool
	// rowBytes is at least the memory that the items' rows take.
	rowBytes int64
}

func newMailbox(items []queue.Item) *mailbox {
	m := &mailbox{queue: queue.Of(items), byID: make(map[string]*queue.Item, len(items))}
	for item := range m.queue.All() {
		m.byID[item.DeliveryID] = item
	}
	return m
}

func (m *mailbox) add(item *queue.Item) {
	m.queue.Add(item)
	m.byID[item.DeliveryID] = item
}

func (m *mailbox) remove(item *queue.Item) {
	m.queue.Remove(item)
	delete(m.byID, item.DeliveryID)
}

// mailbox locks and returns an agent's mailbox. After an error it returns an empty mailbox.
func (t *tx) mailbox(agentID string) *mailbox {
	t.wantLock(queueScope(agentID), exclusive)
	for t.mailboxes[agentID] == nil && t.err == nil {
		t.wanted.mailboxes = append(t.wanted.mailboxes, agentID)
		t.fetchOrPostpone()
	}
	if t.err != nil {
		return newMailbox(nil)
	}
	return t.mailboxes[agentID]
}

// mailboxForWrite locks and returns an agent's mailbox, and marks it as changed.
func (t *tx) mailboxForWrite(agentID string) *mailbox {
	m := t.mailbox(agentID)
	if !m.changed {
		m.changed = true
		t.undo = append(t.undo, func() { m.changed = false })
	}
	return m
}

// loadQueue is the transaction's queue.Reader.
func (t *tx) loadQueue(agentID string) (*queue.Queue, error) {
	m := t.mailbox(agentID)
	return m.queue, t.err
}

// storedMailbox is a mailbox as the database has it. The items are not read if revision equals cachedRevision.
type storedMailbox struct {
	cachedRevision int64
	revision       int64
	nextSequence   int64
	items          []queue.Item
}

const (
	selectCounters = `SELECT destination_key, next_sequence, revision FROM sequence_counters WHERE destination_key = ANY (?)`

	// selectChangedItems takes agent ids and their cached revisions. It reads the mailboxes whose revision differs.
	selectChangedItems = `
		SELECT ` + refColumns + `, m.sequence_number, ` + liveThrough + `, m.ttl_seconds, ` + tables.ExtrasColumns + `,
			coalesce(r.attempts, 0), coalesce(r.not_before_ms, 0), m.from_json, ` + tables.RoutingColumns + `
		FROM unnest(?::text[], ?::bigint[]) w (id, cached),
			LATERAL (SELECT * FROM messages WHERE pending AND destination_agent_id = w.id OFFSET 0) m` + withExtras + `
		WHERE w.cached <> coalesce((SELECT revision FROM sequence_counters WHERE destination_key = w.id), 0)`
)

// selectMailboxes queues the queries for mailboxes, and returns the map that they fill when the batch is sent.
func (t *tx) selectMailboxes(b *batch, agentIDs []string) map[string]*storedMailbox {
	if len(agentIDs) == 0 {
		return nil
	}
	stored := make(map[string]*storedMailbox, len(agentIDs))
	cachedRevisions := make([]int64, len(agentIDs))
	for i, id := range agentIDs {
		cachedRevisions[i] = notCached
		if !t.readOnly {
			cachedRevisions[i] = t.store.mailboxes.revision(id)
		}
		stored[id] = &storedMailbox{cachedRevision: cachedRevisions[i], nextSequence: 1}
	}
	var agentID string
	var nextSequence, revision int64
	b.scan(selectCounters, []any{agentIDs}, []any{&agentID, &nextSequence, &revision}, func() bool {
		stored[agentID].nextSequence = nextSequence
		stored[agentID].revision = revision
		return true
	})
	var item queue.Item
	b.scan(selectChangedItems, []any{agentIDs, cachedRevisions}, tables.ItemDest(&item), func() bool {
		stored[item.AgentID].items = append(stored[item.AgentID].items, item)
		return true
	})
	return stored
}

// adoptMailbox gives the transaction a mailbox, built from the stored items or taken from the cache.
// It does nothing if the cached mailbox has gone in the meantime. The next fetch then reads the items.
func (t *tx) adoptMailbox(agentID string, stored *storedMailbox) {
	if t.mailboxes[agentID] != nil {
		return // the transaction may have changed its own copy
	}
	var m *mailbox
	if stored.cachedRevision == stored.revision {
		m = t.store.mailboxes.take(agentID)
		if m == nil || m.revision != stored.revision {
			return
		}
	} else {
		m = newMailbox(stored.items)
	}
	m.nextSequence = stored.nextSequence
	m.revision = stored.revision
	t.mailboxes[agentID] = m
}

// selectRows queues a query that sets each item's Row.
func (b *batch) selectRows(items []*queue.Item) {
	if len(items) == 0 {
		return
	}
	byID := make(map[string]*queue.Item, len(items))
	ids := make([]string, len(items))
	for i, item := range items {
		byID[item.DeliveryID] = item
		ids[i] = item.DeliveryID
	}
	var row tables.DeliveryRow
	b.scan(selectDeliveries+` WHERE m.delivery_id = ANY (?)`, []any{ids}, row.Dest(), func() bool {
		d := row.Delivery()
		byID[d.DeliveryID].Row = new(*d)
		return true
	})
}

// saveCounters gives each changed mailbox a new revision, and queues the write of its counters.
func (b *batch) saveCounters(mailboxes map[string]*mailbox) {
	var ids []string
	var sequences, revisions []int64
	for id, m := range mailboxes {
		if !m.changed {
			continue
		}
		m.revision = randomID()
		m.changed = false
		ids = append(ids, id)
		sequences = append(sequences, m.nextSequence)
		revisions = append(revisions, m.revision)
	}
	if len(ids) == 0 {
		return
	}
	b.add(`
		INSERT INTO sequence_counters SELECT * FROM unnest(?::text[], ?::bigint[], ?::bigint[])
		ON CONFLICT (destination_key) DO UPDATE SET next_sequence = excluded.next_sequence, revision = excluded.revision`,
		ids, sequences, revisions)
}
