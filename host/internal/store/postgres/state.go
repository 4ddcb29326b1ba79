package postgres

import (
	"encoding/json"

	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/host/internal/store/tables"
)

// agentState implements store.State. Its conditions use left(key, 400) because the index has only the start of a key.
type agentState struct{ tx *tx }

func (t *tx) State() store.State { return agentState{t} }

const isKey = `agent_id = ?1 AND left(key, 400) = left(?2 COLLATE "C", 400) AND key = ?2`

// locked locks an agent's storage, and returns the transaction.
func (s agentState) locked(agentID string) *tx {
	s.tx.Lock(tables.Scope{Kind: tables.OfStorage, ID: agentID})
	return s.tx
}

func (s agentState) Get(agentID, key string) (value json.RawMessage, err error) {
	const query = `SELECT value_json FROM macp_host_state WHERE ` + isKey
	_, err = tables.One(s.locked(agentID), query, []any{agentID, key}, tables.Raw(&value))
	return value, err
}

func (s agentState) Scan(agentID, prefix, after string, limit int, visit func(string, json.RawMessage) bool) error {
	const query = `
		SELECT key, value_json FROM macp_host_state
		WHERE agent_id = ?1 AND left(key, 400) BETWEEN left(?2 COLLATE "C", 400) AND left(?3 COLLATE "C", 400)
			AND key >= ?2 AND key < ?3
		ORDER BY left(key, 400), key`
	// No key is empty, the next possible key after k is k+"\x00", and UTF-8 never holds 0xff.
	from := max(prefix, after+"\x00")
	to := prefix + "\xff"
	var key string
	var value json.RawMessage
	return s.locked(agentID).Visit(query, []any{agentID, from, to}, []any{&key, tables.Raw(&value)}, func() bool {
		limit--
		return visit(key, value) && limit > 0
	})
}

func (s agentState) Put(agentID, key string, value json.RawMessage) {
	s.locked(agentID).Write(`
		INSERT INTO macp_host_state VALUES (?1, ?2, ?3)
		ON CONFLICT (agent_id, left(key, 400), hashtextextended(key, 0)) DO UPDATE SET value_json = ?3`,
		agentID, key, string(value))
}

func (s agentState) Delete(agentID, key string) {
	s.locked(agentID).Write(`DELETE FROM macp_host_state WHERE `+isKey, agentID, key)
}
