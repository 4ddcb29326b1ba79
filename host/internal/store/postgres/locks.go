package postgres

import (
	"errors"
	"hash/crc32"
	"maps"
	"slices"

	"github.com/macp-host/macp-host/host/internal/store/tables"
)

// stripes is how many advisory locks the scopes with an id share. It keeps a send to a channel of any
// size within the server's default table of locks. Hosts of different releases must agree on it.
const stripes = 4096

type mode uint8

const (
	shared mode = iota + 1
	exclusive
)

type lock struct {
	key  int32
	mode mode
}

func sessionScope(agentID string) tables.Scope {
	return tables.Scope{Kind: tables.OfSession, ID: agentID}
}

func queueScope(agentID string) tables.Scope {
	return tables.Scope{Kind: tables.OfQueue, ID: agentID}
}

func keyOf(s tables.Scope) int32 {
	if s.ID == "" {
		return stripes + int32(s.Kind)
	}
	return int32(crc32.ChecksumIEEE(append([]byte{byte(s.Kind)}, s.ID...)) % stripes)
}

var errBlocked = errors.New("another transaction has a lock that the job needs")

// Share implements tables.Conn.
func (t *tx) Share(s tables.Scope) {
	if t.wantLock(s, shared) {
		t.fetchOrPostpone()
	}
}

// Lock implements tables.Conn.
func (t *tx) Lock(s tables.Scope) {
	if t.wantLock(s, exclusive) {
		t.fetchOrPostpone()
	}
}

// wantLock reports whether the lock has to be fetched.
func (t *tx) wantLock(s tables.Scope, m mode) bool {
	if t.readOnly {
		return false
	}
	l := lock{keyOf(s), m}
	t.running.locks = append(t.running.locks, l)
	if t.held[l.key] >= m || t.err != nil {
		return false
	}
	if t.refused[l] {
		t.err = errBlocked
		return false
	}
	t.wanted.locks = append(t.wanted.locks, l)
	return true
}

func (t *tx) holds(s tables.Scope, m mode) bool { return t.readOnly || t.held[keyOf(s)] >= m }

func lockArgs(class int32, locks []lock) []any {
	keys := column(locks, func(l lock) int32 { return l.key })
	isExclusive := column(locks, func(l lock) bool { return l.mode == exclusive })
	return []any{class, keys, isExclusive}
}

func (t *tx) tryLocks(b *batch, locks []lock) {
	if len(locks) == 0 {
		return
	}
	const query = `
		SELECT array_agg(CASE WHEN alone THEN pg_try_advisory_lock(?1, key) ELSE pg_try_advisory_lock_shared(?1, key) END ORDER BY n)
		FROM unnest(?2::integer[], ?3::boolean[]) WITH ORDINALITY AS l (key, alone, n)`
	var granted []bool
	b.scan(query, lockArgs(t.store.schema, locks), []any{&granted}, func() bool {
		for i, l := range locks {
			if granted[i] {
				t.held[l.key] = max(t.held[l.key], l.mode)
			} else {
				t.refused[l] = true
			}
		}
		return false
	})
}

// waitForLocks takes all the locks that the jobs have asked for so far.
func (t *tx) waitForLocks(group []*job) {
	for _, j := range group {
		for _, l := range j.locks {
			t.held[l.key] = max(t.held[l.key], l.mode)
		}
	}
	locks := column(slices.Sorted(maps.Keys(t.held)), func(key int32) lock { return lock{key, t.held[key]} })
	b := t.newBatch()
	b.add(`SELECT CASE WHEN alone THEN pg_advisory_lock(?1, key) ELSE pg_advisory_lock_shared(?1, key) END
		FROM unnest(?2::integer[], ?3::boolean[]) AS l (key, alone)`, lockArgs(t.store.schema, locks)...)
	t.send(b)
}
