package scheduler_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/host/internal/plugin/testguest"
	"github.com/macp-host/macp-host/host/internal/store/teststore"
	"github.com/macp-host/macp-host/internal/sqlclient"
	"github.com/macp-host/macp-host/internal/testenv"
)

// outsider opens the host's file as a program that runs the schema's SQL.
func (r *rig) outsider(agentID string) *sqlclient.Agent {
	teststore.OnlyFile(r, "other programs that write to it")
	r.Helper()
	schema, err := sqlclient.ReadSchema(testenv.Shared(r, "data/macp.schema.json"))
	require.NoError(r, err)
	file, err := schema.Open(r.options.DB)
	require.NoError(r, err)
	r.Cleanup(func() { _ = file.Close() })
	agent, err := file.Register(agentID)
	require.NoError(r, err)
	return agent
}

func (r *rig) outsiderHears(a *sqlclient.Agent, content string) {
	r.Helper()
	var messages []sqlclient.Row
	testenv.Until(r, "the SQL client has messages", func() bool {
		var err error
		messages, err = a.Poll(1)
		require.NoError(r, err)
		return messages != nil
	})
	require.Equal(r, content, messages[0]["content"])
	require.NoError(r, a.Ack(messages[0]["delivery_id"]))
}

func TestSQLClientIsHeldToBackPressure(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	client := r.outsider("client")
	r.sql.Run(`UPDATE sessions SET queue_preferences_json = '{"max_pending_messages":1}' WHERE agent_id = 'client'`)
	r.load("counter", testguest.Wasm(t, "counter"), config.Entry{})
	for _, content := range []string{"a", "b", "c"} {
		_, err := client.SendDirect("counter", content)
		require.NoError(t, err)
	}
	r.Start()
	for _, content := range []string{"1 a", "2 b", "3 c"} {
		r.outsiderHears(client, content)
	}
}

func TestReplacedSessionIsTakenBack(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.puppet("p", config.Entry{Agent: abi.AgentSettings{Channels: []string{"ops", "left"}}})
	r.Start()
	r.tell("p", does("a",
		Op{Op: "join_channel", Input: object{"channelId": "own"}},
		Op{Op: "leave_channel", Input: object{"channelId": "left"}}))
	r.settled("p")
	const seat = `SELECT s.session_id, s.state, queue_preferences_json, channel_id
		FROM sessions s JOIN channel_members USING (agent_id) ORDER BY channel_id`
	before := r.sql.Rows(seat)
	require.Len(t, before, 2)
	restored := func() bool { return assert.ObjectsAreEqual(before, r.sql.Rows(seat)) }

	impostor := r.outsider("p")
	testenv.Until(t, "the plugin is back in its seat", restored)
	r.log.Await(t, "another program holds a plugin's session")

	// The schema's deregister wipes the memberships of whichever session is live.
	require.NoError(t, impostor.Deregister())
	testenv.Until(t, "the plugin has rejoined", restored)
}

func TestMessageEvictedByAnotherProgramBecomesADeadLetter(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	client := r.outsider("client")
	entry := config.Entry{Agent: abi.AgentSettings{MaxPendingMessages: 1}}
	r.puppet("p", entry)
	r.say("p", "old", notify)
	r.restart()
	_, err := client.SendDirect("p", "new")
	require.NoError(t, err)

	r.puppet("p", entry)
	r.Start()
	assert.Equal(t, "evicted", r.failure().Reason)
	assert.Equal(t, "old", r.deadLetters()[0].Delivery.Content)
}

func TestMessageFromAProgramThatSkipsTheAuditLogWakesThePlugin(t *testing.T) {
	t.Parallel()
	teststore.OnlyFile(t, "other programs that write to it")
	r := newRig(t)
	r.load("counter", testguest.Wasm(t, "counter"), config.Entry{})
	r.Start()
	r.say("counter", "first")
	r.hears("ann", "1 first")
	r.sql.Run(`
		INSERT INTO messages (delivery_id, message_id, from_json, destination_type, "to", content,
			sequence_number, context_json, ack_json, timestamp, destination_agent_id)
		VALUES ('d', 'm', '{"agent_id":"ann"}', 'agent', 'counter', 'bare', 9, '{}', '{}', datetime('now'), 'counter')`)
	r.hears("ann", "2 bare")
}

func TestSeatIsRepairedBeforeMessagesOfTheSameCommit(t *testing.T) {
	t.Parallel()
	teststore.OnlyFile(t, "other programs that write to it")
	r := newRig(t)
	r.puppet("p", config.Entry{Agent: abi.AgentSettings{Channels: []string{"ops"}}})
	r.do("ann", "join_channel", object{"channelId": "ops"})
	r.Start()
	r.tell("p", answers("a"))
	r.hears("ann", "a")
	r.sql.Run(`BEGIN IMMEDIATE`)
	r.sql.Run(`DELETE FROM channel_members WHERE agent_id = 'p'`)
	r.sql.Run(`
		INSERT INTO messages (delivery_id, message_id, from_json, destination_type, "to", content,
			sequence_number, context_json, ack_json, timestamp, destination_agent_id)
		VALUES ('d', 'm', '{"agent_id":"ann"}', 'agent', 'p', ?, 9, '{}', '{}', datetime('now'), 'p')`,
		text(does("b", Op{Op: "send_channel", Input: object{"channelId": "ops", "content": "to all"}})))
	r.sql.Run(`COMMIT`)
	r.hears("ann", "to all")
	r.tell("p", does("c"))
	r.calls("a#1", "b#1", "c#1")
}
