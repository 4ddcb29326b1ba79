package tables

import "github.com/macp-host/macp-host/host/internal/store"

type statuses struct{ *base }

func (t *Tx) Statuses() store.Statuses { return statuses{&t.base} }

func statusDest(s *store.Status) []any {
	return []any{&s.AgentID, &s.Status, &s.ProfileSlug, &s.Reason, Millis(&s.ChangedAt)}
}

func (t statuses) Get(agentID string) (*store.Status, error) {
	query := `SELECT agent_id, status, coalesce(profile_slug, ''), coalesce(reason, ''), ` + t.dialect.Millis("changed_at") + `
		FROM macp_ext_agent_state WHERE agent_id = ?`
	return First(t.shared(Scope{OfSession, agentID}), query, []any{agentID}, statusDest)
}

func (t statuses) Put(s store.Status) {
	t.locked(Scope{OfSession, s.AgentID}).Write(`
		INSERT INTO macp_ext_agent_state (agent_id, status, profile_slug, reason, changed_at) VALUES (?1, ?2, ?3, ?4, ?5)
		ON CONFLICT (agent_id) DO UPDATE SET status = ?2, profile_slug = ?3, reason = ?4, changed_at = ?5`,
		s.AgentID, s.Status, OrNull(s.ProfileSlug), OrNull(s.Reason), store.FormatTime(s.ChangedAt))
}
