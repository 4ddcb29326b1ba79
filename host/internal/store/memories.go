package store

import (
	"time"

	"github.com/macp-host/macp-host/abi"
)

// Memories holds memories. Archived memories are never returned or counted.
type Memories interface {
	// Scan visits the memories in the given scopes, by time of update and then of creation, the latest first.
	Scan(scopes []MemoryScope, visit func(Memory) bool) error
	// ScanKey visits the values of a key in the same order as Scan, except that ties go to the later row.
	ScanKey(scope MemoryScope, key string, visit func(Memory) bool) error
	Get(memoryID string) (*Memory, error)
	Count(MemoryScope) (int64, error)
	// Put creates a memory. For an existing memory, it changes the tags, confidence, layer and time of update.
	Put(Memory)
	// ArchiveKey archives all values of a key, and returns how many there were.
	ArchiveKey(scope MemoryScope, key, reason string, now time.Time) (int64, error)
}

// MemoryScope selects the memories of one agent, of one channel, or of everyone.
type MemoryScope struct{ Scope, OwnerAgentID, ChannelID string }

// Memory is a stored memory. Its tags are not decoded, since another program may have written anything there.
type Memory struct {
	abi.Memory
	TagsJSON string
}
