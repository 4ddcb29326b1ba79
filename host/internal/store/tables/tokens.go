package tables

import "github.com/macp-host/macp-host/host/internal/store"

type tokens struct{ *base }

func (t *Tx) Tokens() store.Tokens { return tokens{&t.base} }

const (
	tokenColumns = `token_id, hash, agent_id, grant_json, profile_slug, created_ms, expires_ms, limits_json, metrics_only`
	selectTokens = `SELECT ` + tokenColumns + ` FROM macp_host_tokens`
)

func tokenDest(k *store.Token) []any {
	return []any{
		&k.ID, &k.Hash, &k.AgentID, parsed(&k.Grant), &k.ProfileSlug,
		Millis(&k.CreatedAt), Millis(&k.ExpiresAt), parsed(&k.Limits), &k.MetricsOnly,
	}
}

func (t tokens) Put(k store.Token) {
	t.locked(allTokens).Write(`INSERT INTO macp_host_tokens (`+tokenColumns+`) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)`,
		k.ID, k.Hash, k.AgentID, jsonText(k.Grant), k.ProfileSlug,
		k.CreatedAt.UnixMilli(), millisOrNull(k.ExpiresAt), jsonText(k.Limits), k.MetricsOnly)
}

func (t tokens) ByHash(hash []byte) (*store.Token, error) {
	return First(t.shared(allTokens), selectTokens+` WHERE hash = ?`, []any{hash}, tokenDest)
}

func (t tokens) List() ([]store.Token, error) {
	return Collect(t.shared(allTokens), selectTokens+` ORDER BY agent_id, rowid`, nil, tokenDest)
}

func (t tokens) Delete(tokenID string) {
	t.locked(allTokens).Write(`DELETE FROM macp_host_tokens WHERE token_id = ?`, tokenID)
}
