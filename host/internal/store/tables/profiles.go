package tables

import "github.com/macp-host/macp-host/host/internal/store"

type profiles struct{ *base }

func (t *Tx) Profiles() store.Profiles { return profiles{&t.base} }

const selectProfiles = `
	SELECT coalesce(slug, ''), name, role, context_pack, skills_json, memory_keys_json, vault_paths_json, updated_at
	FROM macp_ext_profiles`

func profileDest(p *store.Profile) []any {
	return []any{&p.Slug, &p.Name, &p.Role, &p.ContextPack, &p.SkillsJSON, &p.MemoryKeysJSON, &p.VaultPathsJSON, &p.UpdatedAt}
}

func (t profiles) Get(slug string) (*store.Profile, error) {
	return First(t.shared(allProfiles), selectProfiles+` WHERE slug = ?`, []any{slug}, profileDest)
}

func (t profiles) Scan(visit func(store.Profile) bool) error {
	return Each(t.shared(allProfiles), selectProfiles+` ORDER BY slug`, nil, profileDest, visit)
}

func (t profiles) Put(p store.Profile, authorAgentID string) {
	t.locked(allProfiles).Write(`
		INSERT INTO macp_ext_profiles (slug, name, role, context_pack, skills_json, memory_keys_json, vault_paths_json,
			updated_at, created_at, author_agent_id)
		VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?8, ?9)
		ON CONFLICT (slug) DO UPDATE SET name = ?2, role = ?3, context_pack = ?4, skills_json = ?5, memory_keys_json = ?6,
			vault_paths_json = ?7, updated_at = ?8`,
		p.Slug, p.Name, p.Role, p.ContextPack, p.SkillsJSON, p.MemoryKeysJSON, p.VaultPathsJSON, p.UpdatedAt, authorAgentID)
}
