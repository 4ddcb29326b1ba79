package tables

import "github.com/macp-host/macp-host/host/internal/store"

func (t Tx) Status(agentID string) (*store.Status, error) {
	return First(t.shared(Scope{OfSession, agentID}), `SELECT agent_id, status, coalesce(profile_slug, ''), coalesce(reason, ''), `+t.dialect.Millis("changed_at")+`
		FROM macp_ext_agent_state WHERE agent_id = ?`, []any{agentID}, func(s *store.Status) []any {
		return []any{&s.AgentID, &s.Status, &s.ProfileSlug, &s.Reason, Millis(&s.ChangedAt)}
	})
}

func (t Tx) PutStatus(s store.Status) {
	t.locked(Scope{OfSession, s.AgentID}).Write(`
		INSERT INTO macp_ext_agent_state (agent_id, status, profile_slug, reason, changed_at) VALUES (?1, ?2, ?3, ?4, ?5)
		ON CONFLICT (agent_id) DO UPDATE SET status = ?2, profile_slug = ?3, reason = ?4, changed_at = ?5`,
		s.AgentID, s.Status, OrNull(s.ProfileSlug), OrNull(s.Reason), store.FormatTime(s.ChangedAt))
}

const selectProfiles = `SELECT coalesce(slug, ''), name, role, context_pack, skills_json, memory_keys_json, vault_paths_json, updated_at
	FROM macp_ext_profiles`

func profileDest(p *store.Profile) []any {
	return []any{&p.Slug, &p.Name, &p.Role, &p.ContextPack, &p.SkillsJSON, &p.MemoryKeysJSON, &p.VaultPathsJSON, &p.UpdatedAt}
}

func (t Tx) Profile(slug string) (*store.Profile, error) {
	return First(t.shared(allProfiles), selectProfiles+` WHERE slug = ?`, []any{slug}, profileDest)
}

func (t Tx) Profiles(visit func(store.Profile) bool) error {
	return Each(t.shared(allProfiles), selectProfiles+` ORDER BY slug`, nil, profileDest, visit)
}

func (t Tx) PutProfile(p store.Profile, authorAgentID string) {
	t.locked(allProfiles).Write(`
		INSERT INTO macp_ext_profiles (slug, name, role, context_pack, skills_json, memory_keys_json, vault_paths_json,
			updated_at, created_at, author_agent_id)
		VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?8, ?9)
		ON CONFLICT (slug) DO UPDATE SET name = ?2, role = ?3, context_pack = ?4, skills_json = ?5, memory_keys_json = ?6,
			vault_paths_json = ?7, updated_at = ?8`,
		p.Slug, p.Name, p.Role, p.ContextPack, p.SkillsJSON, p.MemoryKeysJSON, p.VaultPathsJSON, p.UpdatedAt, authorAgentID)
}
