package sqlite

import (
	"encoding/json"

	"github.com/macp-host/macp-host/host/internal/store/tables"
)

func (t *tx) Value(agentID, key string) (value json.RawMessage, err error) {
	_, err = t.one(`SELECT value_json FROM macp_host_state WHERE agent_id = ? AND key = ?`, []any{agentID, key}, tables.Raw(&value))
	return value, err
}

func (t *tx) Values(agentID, prefix, after string, limit int, visit func(string, json.RawMessage) bool) error {
	var key string
	var value json.RawMessage
	// No key is empty, the next possible key after k is k+"\x00", and UTF-8 never holds 0xff.
	from, to := max(prefix, after+"\x00"), prefix+"\xff"
	return t.Scan(`SELECT key, value_json FROM macp_host_state WHERE agent_id = ? AND key >= ? AND key < ? ORDER BY key`,
		[]any{agentID, from, to}, []any{&key, tables.Raw(&value)}, func() bool {
			limit--
			return visit(key, value) && limit > 0
		})
}

func (t *tx) PutValue(agentID, key string, value json.RawMessage) {
	t.Write(`INSERT INTO macp_host_state VALUES (?1, ?2, ?3) ON CONFLICT DO UPDATE SET value_json = ?3`, agentID, key, string(value))
}

func (t *tx) DeleteValue(agentID, key string) {
	t.Write(`DELETE FROM macp_host_state WHERE agent_id = ? AND key = ?`, agentID, key)
}
