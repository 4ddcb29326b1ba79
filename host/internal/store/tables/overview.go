package tables

import "github.com/macp-host/macp-host/host/internal/store"

// These are the methods of store.Overview whose SQL is the same in both stores.

// Memberships returns each agent's channels, sorted.
func Memberships(c Conn) (map[string][]string, error) {
	const query = `SELECT agent_id, channel_id FROM channel_members ORDER BY channel_id`
	byAgent := map[string][]string{}
	var agentID, channelID string
	err := c.Scan(query, nil, []any{&agentID, &channelID}, func() bool {
		byAgent[agentID] = append(byAgent[agentID], channelID)
		return true
	})
	return byAgent, err
}

// PositionUpTo returns the position of the newest delivery at or before a position, or 0.
func PositionUpTo(c Conn, position int64) (found int64, err error) {
	_, err = One(c, `SELECT rowid FROM messages WHERE rowid <= ? ORDER BY rowid DESC LIMIT 1`, []any{position}, &found)
	return found, err
}

// LatestMemories visits the memories of every scope, the last stored first.
func LatestMemories(c Conn, visit func(store.Memory) bool) error {
	return Each(c, selectMemories+` NOT INDEXED WHERE archived_at IS NULL ORDER BY rowid DESC`, nil, memoryDest, visit)
}
