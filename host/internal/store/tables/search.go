package tables

import "github.com/macp-host/macp-host/host/internal/store"

type search struct{ *base }

func (t *Tx) Search() store.Search { return search{&t.base} }

const newline = "'\n'"

// selectPassages has the query for each kind of searchable row.
var selectPassages = map[string]string{
	store.KindGoal:   `SELECT rowid, coalesce(goal_id, ''), updated_at, title, description FROM macp_ext_goals`,
	store.KindMemory: `SELECT rowid, coalesce(memory_id, ''), updated_at, memory_key, value_text FROM macp_ext_memories`,
	store.KindDoc: `SELECT rowid, coalesce(doc_id, ''), updated_at, doc_path || ` + newline + ` || title, content
		FROM macp_ext_vault_docs`,
	// Most tasks end up done, and with an index their pages would be read out of order.
	store.KindTask: `SELECT rowid, coalesce(task_id, ''), updated_at, title,
			description || ` + newline + ` || coalesce(result_text, '')
		FROM macp_ext_tasks NOT INDEXED WHERE status = 'done'`,
}

func (t search) Passages(kind string, scopes []store.MemoryScope, visit func(store.Passage) bool) error {
	query := selectPassages[kind]
	var args []any
	if kind == store.KindMemory {
		query, args = unionOverScopes(query, scopes)
	}
	var p store.Passage
	dest := []any{&p.Position, &p.ID, &p.UpdatedAt, &p.Head, &p.Body}
	return t.conn.Scan(query, args, dest, func() bool { return visit(p) })
}
