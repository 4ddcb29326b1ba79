package tables

import "github.com/macp-host/macp-host/host/internal/store"

const newline = "'\n'"

var selectPassages = map[string]string{
	store.KindGoal:   `SELECT rowid, coalesce(goal_id, ''), updated_at, title, description FROM macp_ext_goals`,
	store.KindMemory: `SELECT rowid, coalesce(memory_id, ''), updated_at, memory_key, value_text FROM macp_ext_memories`,
	store.KindDoc:    `SELECT rowid, coalesce(doc_id, ''), updated_at, doc_path || ` + newline + ` || title, content FROM macp_ext_vault_docs`,
	// Most tasks end up done, and an index would have them read out of order.
	store.KindTask: `SELECT rowid, coalesce(task_id, ''), updated_at, title, description || ` + newline + ` || coalesce(result_text, '')
		FROM macp_ext_tasks NOT INDEXED WHERE status = 'done'`,
}

func (t Tx) Passages(kind string, shelves []store.MemoryScope, visit func(store.Passage) bool) error {
	query, args := selectPassages[kind], []any(nil)
	if kind == store.KindMemory {
		query, args = forEachShelf(query, shelves)
	}
	var p store.Passage
	return t.conn.Scan(query, args, []any{&p.Position, &p.ID, &p.UpdatedAt, &p.Head, &p.Body}, func() bool { return visit(p) })
}
