package postgres

import "sync"

const (
	// A mailbox whose rows take more than maxMailboxRowBytes is cached without them.
	maxMailboxRowBytes = 256 << 10
	// The cache is emptied when it grows past maxCachedBytes.
	maxCachedBytes = 64 << 20

	// notCached stands for the revision of a mailbox that is not in the cache.
	notCached = -1
)

// mailboxCache holds the mailboxes that no transaction is using. A transaction takes
// its mailboxes out, and puts them back only if it commits.
type mailboxCache struct {
	mu      sync.Mutex
	byAgent map[string]*mailbox
	bytes   int64
}

// bytes estimates the memory that the mailbox takes.
func (m *mailbox) bytes() int64 {
	const perItem = 300
	return perItem*int64(1+len(m.byID)) + m.rowBytes
}

func (c *mailboxCache) revision(agentID string) int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	if m := c.byAgent[agentID]; m != nil {
		return m.revision
	}
	return notCached
}

// take removes and returns an agent's mailbox. It returns nil if the mailbox is not cached.
func (c *mailboxCache) take(agentID string) *mailbox {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.removeLocked(agentID)
}

func (c *mailboxCache) removeLocked(agentID string) *mailbox {
	m := c.byAgent[agentID]
	if m != nil {
		delete(c.byAgent, agentID)
		c.bytes -= m.bytes()
	}
	return m
}

// put caches the mailboxes of a transaction that has committed.
func (c *mailboxCache) put(mailboxes map[string]*mailbox) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.byAgent == nil || c.bytes > maxCachedBytes {
		c.byAgent = map[string]*mailbox{}
		c.bytes = 0
	}
	for agentID, m := range mailboxes {
		if m.rowBytes > maxMailboxRowBytes || len(m.byID) == 0 {
			for item := range m.queue.All() {
				item.Row = nil
			}
			m.rowBytes = 0
		}
		c.removeLocked(agentID)
		c.byAgent[agentID] = m
		c.bytes += m.bytes()
	}
}
