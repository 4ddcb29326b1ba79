package tables

import (
	"time"

	"github.com/macp-host/macp-host/host/internal/store"
)

type vault struct{ *base }

func (t *Tx) Vault() store.Vault { return vault{&t.base} }

const (
	docColumns = `coalesce(doc_id, ''), doc_path, title, tags_json, updated_at, source_path`
	selectDocs = `SELECT ` + docColumns + `, content FROM macp_ext_vault_docs`
)

func docDest(d *store.Doc) []any {
	return []any{&d.DocID, &d.Path, &d.Title, &d.TagsJSON, &d.UpdatedAt, &d.SourcePath, &d.Content}
}

func (t vault) Scan(visit func(store.Doc) bool) error {
	const query = `SELECT ` + docColumns + `, '' FROM macp_ext_vault_docs ORDER BY doc_path`
	return Each(t.shared(allDocs), query, nil, docDest, visit)
}

func (t vault) ByPath(path string) (*store.Doc, error) {
	return First(t.shared(allDocs), selectDocs+` WHERE doc_path = ?`, []any{path}, docDest)
}

func (t vault) ByID(docID string) (*store.Doc, error) {
	return First(t.shared(allDocs), selectDocs+` WHERE doc_id = ?`, []any{docID}, docDest)
}

func (t vault) Replace(rootPath, agentID string, docs []store.Doc, now time.Time) {
	t.locked(allDocs).Write(`DELETE FROM macp_ext_vault_docs`)
	t.conn.Write(`
		INSERT INTO macp_ext_vault_registry (registry_id, root_path, updated_at, updated_by_agent_id)
		VALUES ('default', ?1, ?2, ?3)
		ON CONFLICT (registry_id) DO UPDATE SET root_path = ?1, updated_at = ?2, updated_by_agent_id = ?3`,
		rootPath, store.FormatTime(now), agentID)
	for _, d := range docs {
		t.conn.Write(`
			INSERT INTO macp_ext_vault_docs (doc_id, doc_path, title, content, tags_json, source_path, content_hash,
				source_mtime, updated_at)
			VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?8)`,
			d.DocID, d.Path, d.Title, d.Content, d.TagsJSON, d.SourcePath, d.Hash, d.UpdatedAt)
	}
}
