package tables

import "github.com/macp-host/macp-host/host/internal/store"

type watches struct{ *base }

func (t *Tx) Watches() store.Watches { return watches{&t.base} }

const selectWatches = `SELECT w.agent_id, w.session_id, w.topic, w.declared, w.filter_json, w.behind FROM macp_host_watches w`

func watchDest(w *store.Watch) []any {
	return []any{&w.AgentID, &w.SessionID, &w.Topic, &w.Declared, parsed(&w.WatchInput), &w.Behind}
}

func (t watches) OfAgent(agentID string) ([]store.Watch, error) {
	const query = selectWatches + ` WHERE w.agent_id = ? ORDER BY w.watch_id`
	return Collect(t.shared(allWatches), query, []any{agentID}, watchDest)
}

func (t watches) OnTopic(topic string) ([]store.Watch, error) {
	const query = selectWatches + `
		WHERE w.topic = ? AND EXISTS (SELECT 1 FROM sessions s WHERE s.session_id = w.session_id AND s.state = 'active')
		ORDER BY w.agent_id, w.watch_id`
	return Collect(t.shared(allWatches), query, []any{topic}, watchDest)
}

func (t watches) AnyWithPrefix(topicPrefix string) (bool, error) {
	const query = `SELECT 1 FROM macp_host_watches WHERE topic >= ? AND topic < ? LIMIT 1`
	return exists(t.shared(allWatches), query, topicPrefix, topicPrefix+"\xff") // UTF-8 never holds 0xff
}

func (t watches) Put(w store.Watch) {
	t.locked(allWatches).Write(`
		INSERT INTO macp_host_watches VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7)
		ON CONFLICT (agent_id, watch_id) DO UPDATE
		SET session_id = ?3, topic = ?4, declared = ?5, filter_json = ?6, behind = ?7`,
		w.AgentID, w.WatchID, w.SessionID, w.Topic, w.Declared, jsonText(w.WatchInput), w.Behind)
}

func (t watches) Delete(agentID, watchID string) {
	t.locked(allWatches).Write(`DELETE FROM macp_host_watches WHERE agent_id = ? AND watch_id = ?`, agentID, watchID)
}

func (t watches) DeleteAll(agentID string) {
	t.locked(allWatches).Write(`DELETE FROM macp_host_watches WHERE agent_id = ?`, agentID)
}
