package tables

import (
	"crypto/rand"

	"github.com/macp-host/macp-host/host/internal/store"
)

type owners struct{ *base }

func (t *Tx) Owners() store.Owners { return owners{&t.base} }

func ownerDest(o *store.Owner) []any {
	return []any{&o.AgentID, &o.SessionID, &o.Source, &o.Digest, &o.Managed, &o.StartError, &o.NameKey, &o.Concurrent}
}

func (t owners) Get(agentID string) (*store.Owner, error) {
	const query = `
		SELECT agent_id, session_id, source, digest, managed, start_error, name_key, concurrent FROM macp_host_owners WHERE agent_id = ?`
	return First(t.shared(Scope{OfSession, agentID}), query, []any{agentID}, ownerDest)
}

func (t owners) Put(o store.Owner) {
	t.locked(Scope{OfSession, o.AgentID}).Write(`
		INSERT INTO macp_host_owners VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8)
		ON CONFLICT (agent_id) DO UPDATE SET session_id = ?2, source = ?3, digest = ?4, managed = ?5, start_error = ?6, concurrent = ?8`,
		o.AgentID, o.SessionID, o.Source, o.Digest, o.Managed, o.StartError, rand.Text(), o.Concurrent)
}
