package tables

import "github.com/macp-host/macp-host/host/internal/store"

type guards struct{ *base }

func (t *Tx) Guards() store.Guards { return guards{&t.base} }

func guardDest(g *store.Guard) []any {
	return []any{&g.EntryID, parsed(&g.Hooks), parsed(&g.Intercept)}
}

func (t guards) List() ([]store.Guard, error) {
	const query = `SELECT entry_id, hooks_json, intercept_json FROM macp_host_guards ORDER BY entry_id`
	return Collect(t.locked(allGuards), query, nil, guardDest)
}

func (t guards) Put(g store.Guard) {
	t.locked(allGuards).Write(`
		INSERT INTO macp_host_guards VALUES (?1, ?2, ?3)
		ON CONFLICT (entry_id) DO UPDATE SET hooks_json = ?2, intercept_json = ?3`,
		g.EntryID, jsonText(g.Hooks), jsonText(g.Intercept))
}

func (t guards) Delete(entryID string) {
	t.locked(allGuards).Write(`DELETE FROM macp_host_guards WHERE entry_id = ?`, entryID)
}
