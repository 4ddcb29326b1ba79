package store

import (
	"context"
	"time"
)

// Upkeep is what lets a store run for months.
type Upkeep interface {
	// Prune removes what was finished before a time, in transactions so small
	// that other writes hardly wait. It keeps pending mail, open dead letters,
	// and the lost mail that is yet to become one. After an error, the result
	// says what is gone.
	Prune(ctx context.Context, before time.Time) (Pruned, error)
	Stats(ctx context.Context) (Stats, error)
}

// Pruned counts what was removed.
type Pruned struct {
	Deliveries    int64 `json:"deliveries"`
	AuditRows     int64 `json:"auditRows"`
	RecordEntries int64 `json:"recordEntries"`
	Receipts      int64 `json:"receipts"`
	Runs          int64 `json:"runs"`
}

// Stats has the store's size, and what this process has committed since it opened it.
type Stats struct {
	// FreeBytes is the part of Bytes that is used again before the database grows.
	Bytes, FreeBytes, LogBytes int64

	Commits, Writes int64
	// WriteTime is that of the transactions, with their waits for the lock and the disk.
	WriteTime time.Duration
	// Audited counts the rows of the audit log by type.
	Audited map[string]int64
}
