package tables

import (
	"encoding/json"

	"github.com/macp-host/macp-host/host/internal/store"
)

type policies struct{ *base }

func (t *Tx) Policies() store.Policies { return policies{&t.base} }

func (t policies) Get(policyID string) (definition json.RawMessage, err error) {
	const query = `SELECT json FROM macp_host_policies WHERE policy_id = ?`
	_, err = One(t.shared(Scope{ofPolicy, policyID}), query, []any{policyID}, Raw(&definition))
	return definition, err
}

func (t policies) Put(policyID string, definition json.RawMessage) {
	t.locked(Scope{ofPolicy, policyID}).Write(`INSERT INTO macp_host_policies VALUES (?, ?)`, policyID, string(definition))
}
