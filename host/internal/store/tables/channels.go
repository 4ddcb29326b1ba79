package tables

import (
	"time"

	"github.com/macp-host/macp-host/host/internal/store"
)

type channels struct{ *base }

func (t *Tx) Channels() store.Channels { return channels{&t.base} }

func (t channels) IsOpen(channelID string) (bool, error) {
	const query = `SELECT 1 FROM channels WHERE channel_id = ? AND state = 'active'`
	return exists(t.shared(Scope{ofChannel, channelID}), query, channelID)
}

func (t channels) Members(channelID string) ([]string, error) {
	const query = `
		SELECT m.agent_id FROM channel_members m JOIN sessions s USING (session_id)
		WHERE m.channel_id = ? AND s.state = 'active' ORDER BY m.agent_id`
	return Strings(t.shared(Scope{ofChannel, channelID}), query, channelID)
}

func (t channels) IsMember(channelID, agentID, sessionID string) (bool, error) {
	const query = `SELECT 1 FROM channel_members WHERE channel_id = ? AND agent_id = ? AND session_id = ?`
	return exists(t.shared(Scope{OfSession, agentID}), query, channelID, agentID, sessionID)
}

func (t channels) OfAgent(agentID string) ([]string, error) {
	const query = `SELECT channel_id FROM channel_members WHERE agent_id = ? ORDER BY channel_id`
	return Strings(t.shared(Scope{OfSession, agentID}), query, agentID)
}

// lockMembership locks both the agent and the channel, because a membership is read from either side.
func (t channels) lockMembership(channelID, agentID string) {
	t.conn.Lock(Scope{OfSession, agentID})
	t.conn.Lock(Scope{ofChannel, channelID})
}

func (t channels) Join(channelID, agentID, sessionID string, now time.Time) {
	at := store.FormatTime(now)
	t.lockMembership(channelID, agentID)
	t.conn.Write(`INSERT INTO channels (channel_id, created_at) VALUES (?, ?) ON CONFLICT DO NOTHING`, channelID, at)
	t.conn.Write(`
		INSERT INTO channel_members (channel_id, agent_id, session_id, joined_at) VALUES (?1, ?2, ?3, ?4)
		ON CONFLICT (channel_id, agent_id) DO UPDATE SET session_id = ?3, joined_at = ?4`,
		channelID, agentID, sessionID, at)
}

func (t channels) Leave(channelID, agentID string) {
	t.lockMembership(channelID, agentID)
	t.conn.Write(`DELETE FROM channel_members WHERE channel_id = ? AND agent_id = ?`, channelID, agentID)
}

func (t channels) LeaveAll(agentID string) {
	t.conn.Lock(Scope{OfSession, agentID})
	channelIDs, _ := t.OfAgent(agentID) // errors are sticky
	for _, id := range channelIDs {
		t.Leave(id, agentID)
	}
}
