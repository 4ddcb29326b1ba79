package tables

import (
	"strings"
	"time"

	"github.com/macp-host/macp-host/host/internal/store"
)

const (
	selectMemories = `SELECT coalesce(memory_id, ''), scope, memory_key, value_text, owner_agent_id, channel_id, tags_json,
		confidence, layer, author_agent_id, created_at, updated_at, rowid AS position FROM macp_ext_memories`
	byShelf = ` INDEXED BY macp_host_memories_shelf`
	byKey   = ` INDEXED BY idx_macp_ext_memories_lookup`
)

func memoryDest(m *store.Memory) []any {
	return []any{
		&m.MemoryID, &m.Scope, &m.Key, &m.Value, &m.OwnerAgentID, &m.ChannelID, &m.TagsJSON,
		&m.Confidence, &m.Layer, &m.AuthorAgentID, &m.CreatedAt, &m.UpdatedAt, new(int64),
	}
}

func onShelf(s store.MemoryScope) where {
	w := where{sql: ` WHERE archived_at IS NULL`}
	w.and("scope = ?", s.Scope)
	for _, filter := range [][2]string{{"owner_agent_id", s.OwnerAgentID}, {"channel_id", s.ChannelID}} {
		if w.and(filter[0]+" = ?", filter[1]); filter[1] == "" {
			w.sql += " AND " + filter[0] + " IS NULL"
		}
	}
	return w
}

func inSlot(s store.MemoryScope, key string) where {
	w := onShelf(s)
	return where{w.sql + ` AND memory_key = ?`, append(w.args, key)}
}

// forEachShelf makes a union, which is merged in order without sorting.
func forEachShelf(query string, shelves []store.MemoryScope) (union string, args []any) {
	var parts []string
	for _, s := range shelves {
		w := onShelf(s)
		parts, args = append(parts, query+byShelf+w.sql), append(args, w.args...)
	}
	return strings.Join(parts, " UNION ALL "), args
}

func (t Tx) Memories(shelves []store.MemoryScope, visit func(store.Memory) bool) error {
	if len(shelves) == 0 {
		return nil
	}
	union, args := forEachShelf(selectMemories, shelves)
	return Each(t.shared(allMemories), union+` ORDER BY updated_at DESC, created_at DESC, position`, args, memoryDest, visit)
}

func (t Tx) Slot(shelf store.MemoryScope, key string, visit func(store.Memory) bool) error {
	w := inSlot(shelf, key)
	return Each(t.shared(allMemories), selectMemories+byKey+w.sql+` ORDER BY updated_at DESC, created_at DESC, position DESC`, w.args, memoryDest, visit)
}

func (t Tx) Memory(memoryID string) (*store.Memory, error) {
	return First(t.shared(allMemories), selectMemories+` WHERE memory_id = ? AND archived_at IS NULL`, []any{memoryID}, memoryDest)
}

func (t Tx) CountMemories(shelf store.MemoryScope) (n int64, err error) {
	w := onShelf(shelf)
	_, err = One(t.shared(allMemories), `SELECT count(*) FROM macp_ext_memories`+byShelf+w.sql, w.args, &n)
	return n, err
}

func (t Tx) PutMemory(m store.Memory) {
	t.locked(allMemories).Write(`
		INSERT INTO macp_ext_memories (memory_id, scope, memory_key, value_text, owner_agent_id, channel_id, tags_json,
			confidence, layer, author_agent_id, created_at, updated_at)
		VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12)
		ON CONFLICT (memory_id) DO UPDATE SET tags_json = ?7, confidence = ?8, layer = ?9, updated_at = ?12`,
		m.MemoryID, m.Scope, m.Key, m.Value, m.OwnerAgentID, m.ChannelID, m.TagsJSON,
		m.Confidence, m.Layer, m.AuthorAgentID, m.CreatedAt, m.UpdatedAt)
}

func (t Tx) ArchiveSlot(shelf store.MemoryScope, key, reason string, now time.Time) (int64, error) {
	w := inSlot(shelf, key)
	return t.locked(allMemories).Change(`UPDATE macp_ext_memories`+byKey+` SET archived_at = ?, archived_reason = ?`+w.sql,
		append([]any{store.FormatTime(now), reason}, w.args...)...)
}

func (t Tx) LatestMemories(visit func(store.Memory) bool) error {
	return Each(t.conn, selectMemories+` NOT INDEXED WHERE archived_at IS NULL ORDER BY rowid DESC`, nil, memoryDest, visit)
}
