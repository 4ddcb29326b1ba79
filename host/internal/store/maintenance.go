package store

import (
	"context"
	"maps"
	"sync"
	"time"
)

// Maintenance has the methods that let a store run for months.
type Maintenance interface {
	// Prune removes what was finished before a time, in transactions so small that other
	// writes hardly wait. It keeps pending deliveries, open dead letters, and lost deliveries
	// that are not yet dead letters. After an error, the result counts what was removed so far.
	Prune(ctx context.Context, before time.Time) (Pruned, error)
	Stats(ctx context.Context) (Stats, error)
	// Ping fails while the database is unreachable or cannot take writes.
	Ping(ctx context.Context) error
}

// Pruned counts the rows that Prune removed.
type Pruned struct {
	Deliveries   int64 `json:"deliveries"`
	AuditRows    int64 `json:"auditRows"`
	AuditEntries int64 `json:"recordEntries"`
	Receipts     int64 `json:"receipts"`
	Runs         int64 `json:"runs"`
	// These are counted by the bus, which knows which of them are in use.
	Conversations int64 `json:"conversations"`
	Journals      int64 `json:"journals"`
}

// Stats has the store's size, and what this process has committed since it opened the store.
type Stats struct {
	// FreeBytes is the part of Bytes that is reused before the database grows.
	// LogBytes is the size of the write-ahead log.
	Bytes, FreeBytes, LogBytes int64

	Commits, Writes int64
	// WriteTime is the time spent in transactions, including waits for the lock and the disk.
	WriteTime time.Duration
	// Statements and RoundTrips count what was sent to a database server.
	Statements, RoundTrips int64
	// Audited counts the rows of the audit log by type.
	Audited map[string]int64
}

// CommitCounter counts what a store has committed.
type CommitCounter struct {
	mu    sync.Mutex
	stats Stats
}

// Add counts one commit. Audited has the type of each row that the commit added to the audit log.
func (c *CommitCounter) Add(writes int, took time.Duration, audited []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.stats.Commits++
	c.stats.Writes += int64(writes)
	c.stats.WriteTime += took
	if c.stats.Audited == nil {
		c.stats.Audited = map[string]int64{}
	}
	for _, kind := range audited {
		c.stats.Audited[kind]++
	}
}

// Stats returns the counts so far. It leaves the sizes zero.
func (c *CommitCounter) Stats() Stats {
	c.mu.Lock()
	defer c.mu.Unlock()
	stats := c.stats
	stats.Audited = maps.Clone(stats.Audited)
	return stats
}
