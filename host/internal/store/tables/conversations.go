package tables

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/store"
)

type conversations struct{ *base }

func (t *Tx) Conversations() store.Conversations { return conversations{&t.base} }

// lockConversation returns the connection, and the conversation's id: a hash, which keeps the keys of its rows short.
func (t conversations) lockConversation(agentID string, c store.Conversation) (conn Conn, id string) {
	sum := sha256.Sum256([]byte(agentID + "\n" + string(c)))
	id = hex.EncodeToString(sum[:16])
	return t.locked(Scope{ofConversation, id}), id
}

const selectConversations = `
	SELECT agent_id, conversation, created_ms, updated_ms, exchanges, start, starts_with_system, bytes FROM macp_host_conversations`

func conversationDest(s *store.ConversationSummary) []any {
	return []any{
		&s.AgentID, conversation(&s.Conversation), Millis(&s.CreatedAt), Millis(&s.UpdatedAt),
		&s.Exchanges, &s.Start, &s.StartsWithSystem, &s.Bytes,
	}
}

func (t conversations) Get(agentID string, c store.Conversation) (*store.ConversationSummary, error) {
	conn, id := t.lockConversation(agentID, c)
	return First(conn, selectConversations+` WHERE conversation_id = ?`, []any{id}, conversationDest)
}

func (t conversations) Put(s store.ConversationSummary) {
	conn, id := t.lockConversation(s.AgentID, s.Conversation)
	conn.Write(`
		INSERT INTO macp_host_conversations VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9)
		ON CONFLICT (conversation_id) DO UPDATE SET updated_ms = ?5, exchanges = ?6, start = ?7, starts_with_system = ?8, bytes = ?9`,
		id, s.AgentID, string(s.Conversation), s.CreatedAt.UnixMilli(), s.UpdatedAt.UnixMilli(),
		s.Exchanges, s.Start, s.StartsWithSystem, s.Bytes)
}

func (t conversations) List(agentID string, visit func(store.ConversationSummary) bool) error {
	const query = selectConversations + ` WHERE agent_id = ? ORDER BY updated_ms DESC, conversation_id DESC`
	return Each(t.conn, query, []any{agentID}, conversationDest, visit)
}

func (t conversations) Named(name string) ([]store.AgentConversation, error) {
	const summaries = `
		SELECT agent_id, conversation FROM macp_host_conversations WHERE substr(conversation, length(conversation) - length(?1) + 1) = ?1`
	named, err := Collect(t.conn, summaries, []any{"\n" + name}, func(c *store.AgentConversation) []any {
		return []any{&c.AgentID, conversation(&c.Conversation)}
	})
	if err != nil {
		return nil, err
	}
	const messages = `
		SELECT m.destination_agent_id, coalesce(m.channel_id, ''), m.from_json, x.conversation, x.sent_from
		FROM messages m JOIN macp_host_messages x ON x.message_id = m.message_id
		WHERE m.delivery_id IS NOT NULL AND (x.conversation = ?1 OR substr(x.sent_from, length(x.sent_from) - length(?2) + 1) = ?2)`
	var recipient string
	var received abi.Conversation
	var sentFrom store.Conversation
	dest := []any{&recipient, &received.ChannelID, senderID{&received.From}, &received.Name, conversation(&sentFrom)}
	err = t.conn.Scan(messages, []any{name, "\n" + name}, dest, func() bool {
		if received.Name == name {
			named = append(named, store.AgentConversation{AgentID: recipient, Conversation: store.ConversationOf(received)})
		}
		if sentFrom.Parts().Name == name {
			named = append(named, store.AgentConversation{AgentID: received.From, Conversation: sentFrom})
		}
		return true
	})
	return named, err
}

func (t conversations) Count(agentID string) (count int64, err error) {
	_, err = One(t.conn, `SELECT count(*) FROM macp_host_conversations WHERE agent_id = ?`, []any{agentID}, &count)
	return count, err
}

func (t conversations) Idle(from, before time.Time, limit int) ([]store.ConversationSummary, error) {
	const query = selectConversations + ` WHERE updated_ms >= ? AND updated_ms < ? ORDER BY updated_ms LIMIT ?`
	return Collect(t.conn, query, []any{from.UnixMilli(), before.UnixMilli(), limit}, conversationDest)
}

func (t conversations) Delete(agentID string, c store.Conversation) {
	conn, id := t.lockConversation(agentID, c)
	conn.Write(`DELETE FROM macp_host_history WHERE conversation_id = ?`, id)
	conn.Write(`DELETE FROM macp_host_conversation_state WHERE conversation_id = ?`, id)
	conn.Write(`DELETE FROM macp_host_conversations WHERE conversation_id = ?`, id)
}

func (t conversations) Append(agentID string, c store.Conversation, e store.Exchange) {
	conn, id := t.lockConversation(agentID, c)
	conn.Write(`INSERT INTO macp_host_history VALUES (?, ?, ?, ?, ?, ?)`,
		id, e.Position, e.At.UnixMilli(), e.Restart, e.Bytes, jsonText(e.Entries))
}

func (t conversations) Sizes(agentID string, c store.Conversation, from, to int64, visit func(store.Exchange) bool) error {
	const query = `
		SELECT position, bytes FROM macp_host_history WHERE conversation_id = ? AND position BETWEEN ? AND ? ORDER BY position DESC`
	conn, id := t.lockConversation(agentID, c)
	return Each(conn, query, []any{id, from, to}, func(e *store.Exchange) []any { return []any{&e.Position, &e.Bytes} }, visit)
}

func (t conversations) Exchanges(agentID string, c store.Conversation, from, to int64, visit func(store.Exchange) bool) error {
	const query = `
		SELECT position, at_ms, restart, bytes, entries_json FROM macp_host_history
		WHERE conversation_id = ? AND position BETWEEN ? AND ? ORDER BY position`
	conn, id := t.lockConversation(agentID, c)
	var e store.Exchange
	dest := []any{&e.Position, Millis(&e.At), &e.Restart, &e.Bytes, parsed(&e.Entries)}
	return conn.Scan(query, []any{id, from, to}, dest, func() bool { return visit(e) })
}

func (t conversations) GetValue(agentID string, c store.Conversation, key string) (value json.RawMessage, err error) {
	const query = `SELECT value_json FROM macp_host_conversation_state WHERE conversation_id = ? AND key = ?`
	conn, id := t.lockConversation(agentID, c)
	_, err = One(conn, query, []any{id, key}, Raw(&value))
	return value, err
}

func (t conversations) PutValue(agentID string, c store.Conversation, key string, value json.RawMessage) {
	conn, id := t.lockConversation(agentID, c)
	if value == nil {
		conn.Write(`DELETE FROM macp_host_conversation_state WHERE conversation_id = ? AND key = ?`, id, key)
		return
	}
	conn.Write(`
		INSERT INTO macp_host_conversation_state VALUES (?1, ?2, ?3)
		ON CONFLICT (conversation_id, key) DO UPDATE SET value_json = ?3`, id, key, string(value))
}

func (t conversations) Values(agentID string, c store.Conversation) ([]abi.StateEntry, error) {
	const query = `SELECT key, value_json FROM macp_host_conversation_state WHERE conversation_id = ? ORDER BY key`
	conn, id := t.lockConversation(agentID, c)
	return Collect(conn, query, []any{id}, func(e *abi.StateEntry) []any { return []any{&e.Key, Raw(&e.Value)} })
}

// Messages narrows the rows down in SQL, and leaves the sender, which is JSON, to Go.
func (t conversations) Messages(agentID string, c store.Conversation) (refs []store.Ref, err error) {
	const query = `
		SELECT m.delivery_id, m.message_id, m.destination_agent_id, coalesce(m.channel_id, ''), m.state, coalesce(x.reply_to, ''),
			m.from_json, ` + RoutingColumns + `
		FROM messages m` + WithRouting + `
		WHERE m.delivery_id IS NOT NULL AND (x.sent_from = ?2 OR m.destination_agent_id = ?1
			AND (u.conversation = ?2 OR x.asked_from = ?2 OR coalesce(x.conversation, '') = ?3))
		ORDER BY m.rowid`
	var ref store.Ref
	var replyTo string
	var p store.Placement
	receivedIDs := map[string]bool{}
	dest := appendPlacement([]any{&ref.DeliveryID, &ref.MessageID, &ref.AgentID, &ref.ChannelID, &ref.State, &replyTo}, &p)
	err = t.conn.Scan(query, []any{agentID, string(c), c.Parts().Name}, dest, func() bool {
		received := ref.AgentID == agentID && p.Conversation(&ref) == c
		sentForAgent := p.SenderID == agentID || p.SenderID == abi.HostAgentID && receivedIDs[replyTo]
		sent := sentForAgent && p.Routing.SentFrom == c
		if received {
			receivedIDs[ref.MessageID] = true
		}
		if received || sent {
			refs = append(refs, ref)
		}
		return true
	})
	return refs, err
}

func (t conversations) EraseMessage(deliveryID string, now time.Time) {
	conn := t.locked(Scope{ofDeadLetter, deliveryID})
	conn.Write(`UPDATE messages SET `+t.dialect.EmptyContent+` WHERE delivery_id = ?`, deliveryID)
	conn.Write(`UPDATE macp_host_dead_letters SET error = '', closed_ms = coalesce(closed_ms, ?) WHERE delivery_id = ?`,
		now.UnixMilli(), deliveryID)
}
