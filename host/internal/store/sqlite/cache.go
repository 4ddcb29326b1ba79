package sqlite

import (
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/host/internal/store/queue"
)

const (
	// maxCachedAgents bounds the cache when agents come and go under ever new ids.
	maxCachedAgents = 100_000
	// maxCachedBytes bounds the content held for deliveries that are pending.
	maxCachedBytes = 16 << 20
)

// cache spares the writer the reads that every operation repeats. It is
// cleared when another program commits and when anything is rolled back. A
// reader gets a new one for each transaction.
type cache struct {
	sessions map[string]*store.Session
	queues   map[string]*queue.Queue
	// pending finds the items of all queues by delivery id.
	pending map[string]*queue.Item
	bytes   int64
	// sequences holds each recipient's next sequence number.
	sequences map[string]int64
	noTimers  map[string]bool
	// position is the last rowid of messages, or 0 if it has not been read.
	position int64
}

func newCache() *cache {
	return &cache{
		sessions:  map[string]*store.Session{},
		queues:    map[string]*queue.Queue{},
		pending:   map[string]*queue.Item{},
		sequences: map[string]int64{},
		noTimers:  map[string]bool{},
	}
}

func (c *cache) clear() { *c = *newCache() }

// trim empties the cache if it has grown too large. It must be called between transactions.
func (c *cache) trim() {
	if len(c.sessions) > maxCachedAgents {
		c.clear()
	}
}

func (c *cache) push(q *queue.Queue, item *queue.Item) {
	if c.bytes+item.RowBytes() > maxCachedBytes {
		item.Row = nil
	}
	q.Add(item)
	c.pending[item.DeliveryID] = item
	c.bytes += item.RowBytes()
}

func (c *cache) remove(item *queue.Item) {
	c.queues[item.AgentID].Remove(item)
	delete(c.pending, item.DeliveryID)
	c.bytes -= item.RowBytes()
}
