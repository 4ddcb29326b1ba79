package sqlite

import (
	"encoding/json"

	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/host/internal/store/tables"
)

// agentState implements store.State.
type agentState struct{ tx *tx }

func (t *tx) State() store.State { return agentState{t} }

func (s agentState) Get(agentID, key string) (value json.RawMessage, err error) {
	const query = `SELECT value_json FROM macp_host_state WHERE agent_id = ? AND key = ?`
	_, err = s.tx.one(query, []any{agentID, key}, tables.Raw(&value))
	return value, err
}

func (s agentState) Scan(agentID, prefix, after string, limit int, visit func(string, json.RawMessage) bool) error {
	const query = `SELECT key, value_json FROM macp_host_state WHERE agent_id = ? AND key >= ? AND key < ? ORDER BY key`
	// No key is empty, the next possible key after k is k+"\x00", and UTF-8 never holds 0xff.
	from := max(prefix, after+"\x00")
	to := prefix + "\xff"
	var key string
	var value json.RawMessage
	return s.tx.Scan(query, []any{agentID, from, to}, []any{&key, tables.Raw(&value)}, func() bool {
		limit--
		return visit(key, value) && limit > 0
	})
}

func (s agentState) Put(agentID, key string, value json.RawMessage) {
	const statement = `INSERT INTO macp_host_state VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET value_json = ?3`
	s.tx.Write(statement, agentID, key, string(value))
}

func (s agentState) Delete(agentID, key string) {
	s.tx.Write(`DELETE FROM macp_host_state WHERE agent_id = ? AND key = ?`, agentID, key)
}
