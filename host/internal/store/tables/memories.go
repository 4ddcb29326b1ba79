package tables

import (
	"strings"
	"time"

	"github.com/macp-host/macp-host/host/internal/store"
)

type memories struct{ *base }

func (t *Tx) Memories() store.Memories { return memories{&t.base} }

const (
	selectMemories = `SELECT coalesce(memory_id, ''), scope, memory_key, value_text, owner_agent_id, channel_id, tags_json,
		confidence, layer, author_agent_id, created_at, updated_at, rowid AS position FROM macp_ext_memories`
	byScope = ` INDEXED BY macp_host_memories_shelf`
	byKey   = ` INDEXED BY idx_macp_ext_memories_lookup`
)

func memoryDest(m *store.Memory) []any {
	return []any{
		&m.MemoryID, &m.Scope, &m.Key, &m.Value, &m.OwnerAgentID, &m.ChannelID, &m.TagsJSON,
		&m.Confidence, &m.Layer, &m.AuthorAgentID, &m.CreatedAt, &m.UpdatedAt, new(int64),
	}
}

// inScope selects the memories of a scope that are not archived.
func inScope(s store.MemoryScope) where {
	w := where{sql: ` WHERE archived_at IS NULL`}
	equalOrNull := func(column, value string) {
		if value == "" {
			w.and(column + " IS NULL")
		} else {
			w.and(column+" = ?", value)
		}
	}
	w.filter("scope = ?", s.Scope)
	equalOrNull("owner_agent_id", s.OwnerAgentID)
	equalOrNull("channel_id", s.ChannelID)
	return w
}

// withKey selects the values of one key in a scope.
func withKey(s store.MemoryScope, key string) where {
	w := inScope(s)
	w.and("memory_key = ?", key)
	return w
}

// unionOverScopes repeats a query for each scope. The database can merge the parts in order, without sorting.
func unionOverScopes(query string, scopes []store.MemoryScope) (union string, args []any) {
	var parts []string
	for _, s := range scopes {
		w := inScope(s)
		parts = append(parts, query+byScope+w.sql)
		args = append(args, w.args...)
	}
	return strings.Join(parts, " UNION ALL "), args
}

func (t memories) Scan(scopes []store.MemoryScope, visit func(store.Memory) bool) error {
	if len(scopes) == 0 {
		return nil
	}
	union, args := unionOverScopes(selectMemories, scopes)
	query := union + ` ORDER BY updated_at DESC, created_at DESC, position`
	return Each(t.shared(allMemories), query, args, memoryDest, visit)
}

func (t memories) ScanKey(scope store.MemoryScope, key string, visit func(store.Memory) bool) error {
	w := withKey(scope, key)
	query := selectMemories + byKey + w.sql + ` ORDER BY updated_at DESC, created_at DESC, position DESC`
	return Each(t.shared(allMemories), query, w.args, memoryDest, visit)
}

func (t memories) Get(memoryID string) (*store.Memory, error) {
	const query = selectMemories + ` WHERE memory_id = ? AND archived_at IS NULL`
	return First(t.shared(allMemories), query, []any{memoryID}, memoryDest)
}

func (t memories) Count(scope store.MemoryScope) (n int64, err error) {
	w := inScope(scope)
	_, err = One(t.shared(allMemories), `SELECT count(*) FROM macp_ext_memories`+byScope+w.sql, w.args, &n)
	return n, err
}

func (t memories) Put(m store.Memory) {
	t.locked(allMemories).Write(`
		INSERT INTO macp_ext_memories (memory_id, scope, memory_key, value_text, owner_agent_id, channel_id, tags_json,
			confidence, layer, author_agent_id, created_at, updated_at)
		VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12)
		ON CONFLICT (memory_id) DO UPDATE SET tags_json = ?7, confidence = ?8, layer = ?9, updated_at = ?12`,
		m.MemoryID, m.Scope, m.Key, m.Value, m.OwnerAgentID, m.ChannelID, m.TagsJSON,
		m.Confidence, m.Layer, m.AuthorAgentID, m.CreatedAt, m.UpdatedAt)
}

func (t memories) ArchiveKey(scope store.MemoryScope, key, reason string, now time.Time) (int64, error) {
	w := withKey(scope, key)
	statement := `UPDATE macp_ext_memories` + byKey + ` SET archived_at = ?, archived_reason = ?` + w.sql
	args := append([]any{store.FormatTime(now), reason}, w.args...)
	return t.locked(allMemories).Change(statement, args...)
}
