package postgres

import (
	"encoding/json"

	"github.com/macp-host/macp-host/host/internal/store/tables"
)

// These follow the index, which has only the start of a key.
const isKey = `agent_id = ?1 AND left(key, 400) = left(?2 COLLATE "C", 400) AND key = ?2`

func (t *tx) storage(agentID string) *tx {
	t.Lock(tables.Scope{Kind: tables.OfStorage, ID: agentID})
	return t
}

func (t *tx) Value(agentID, key string) (value json.RawMessage, err error) {
	_, err = tables.One(t.storage(agentID), `SELECT value_json FROM macp_host_state WHERE `+isKey, []any{agentID, key}, tables.Raw(&value))
	return value, err
}

func (t *tx) Values(agentID, prefix, after string, limit int, visit func(string, json.RawMessage) bool) error {
	var key string
	var value json.RawMessage
	// No key is empty, the next possible key after k is k+"\x00", and UTF-8 never holds 0xff.
	from, to := max(prefix, after+"\x00"), prefix+"\xff"
	return t.storage(agentID).Visit(`SELECT key, value_json FROM macp_host_state WHERE agent_id = ?1
		AND left(key, 400) BETWEEN left(?2 COLLATE "C", 400) AND left(?3 COLLATE "C", 400) AND key >= ?2 AND key < ?3 ORDER BY left(key, 400), key`,
		[]any{agentID, from, to}, []any{&key, tables.Raw(&value)}, func() bool {
			limit--
			return visit(key, value) && limit > 0
		})
}

func (t *tx) PutValue(agentID, key string, value json.RawMessage) {
	t.storage(agentID).Write(`INSERT INTO macp_host_state VALUES (?1, ?2, ?3)
		ON CONFLICT (agent_id, left(key, 400), hashtextextended(key, 0)) DO UPDATE SET value_json = ?3`, agentID, key, string(value))
}

func (t *tx) DeleteValue(agentID, key string) {
	t.storage(agentID).Write(`DELETE FROM macp_host_state WHERE `+isKey, agentID, key)
}
