package store

import (
	"context"
	"maps"
	"sync"
	"time"
)

// Maintenance is what lets a store run for months.
type Maintenance interface {
	// Prune removes what was finished before a time, in transactions so small
	// that other writes hardly wait. It keeps pending mail, open dead letters,
	// and the lost mail that is yet to become one. After an error, the result
	// says what is gone.
	Prune(ctx context.Context, before time.Time) (Pruned, error)
	Stats(ctx context.Context) (Stats, error)
	// Ping fails while the database is out of reach, or cannot take writes.
	Ping(ctx context.Context) error
}

// Pruned counts what was removed.
type Pruned struct {
	Deliveries   int64 `json:"deliveries"`
	AuditRows    int64 `json:"auditRows"`
	AuditEntries int64 `json:"recordEntries"`
	Receipts     int64 `json:"receipts"`
	Runs         int64 `json:"runs"`
}

// Stats has the store's size, and what this process has committed since it opened it.
type Stats struct {
	// FreeBytes is the part of Bytes that is used again before the database grows.
	Bytes, FreeBytes, LogBytes int64

	Commits, Writes int64
	// WriteTime is that of the transactions, with their waits for the lock and the disk.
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

// Add counts one commit. Audited has the type of each of its rows of the audit log.
func (y *CommitCounter) Add(writes int, took time.Duration, audited []string) {
	y.mu.Lock()
	defer y.mu.Unlock()
	s := &y.stats
	s.Commits, s.Writes, s.WriteTime = s.Commits+1, s.Writes+int64(writes), s.WriteTime+took
	if s.Audited == nil {
		s.Audited = map[string]int64{}
	}
	for _, kind := range audited {
		s.Audited[kind]++
	}
}

// Stats has no sizes.
func (y *CommitCounter) Stats() Stats {
	y.mu.Lock()
	defer y.mu.Unlock()
	stats := y.stats
	stats.Audited = maps.Clone(stats.Audited)
	return stats
}
