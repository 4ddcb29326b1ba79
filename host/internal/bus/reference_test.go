package bus_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/internal/testenv"
)

// These are the faults of the MACP reference that this host does not have.

func TestB1RejectedSendKeepsItsAuditRow(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	ann := w.register("ann")
	w.register("bob", object{"maxPendingMessages": 1})
	ann.send("bob", "urgent", object{"priority": 3})
	refusal := ann.refused(abi.ErrQueueFullRejectIncoming, "send_direct", direct("bob", "x"))
	assert.Equal(t, refusal.Metadata["messageId"]+"|bob|MACP_ERR_QUEUE_FULL_REJECT_INCOMING",
		w.sql.Value(`SELECT message_id, agent_id, reason_code FROM audit_log WHERE event_type = 'message.reject'`))
	assert.Equal(t, "urgent", w.sql.Value(`SELECT content FROM messages`))
}

func TestB2FullQueueDoesNotSilenceAChannel(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	ann, bob := w.register("ann").join("ops"), w.register("bob", object{"maxPendingMessages": 1}).join("ops")
	w.register("stuck", object{"maxPendingMessages": 1}).join("ops")
	ann.send("stuck", "urgent", object{"priority": 3})

	ann.refused(abi.ErrQueueFullRejectIncoming, "send_channel", broadcast("ops", "all or nothing", object{"ifFull": "reject"}))
	sent := do[abi.SendResult](ann, "send_channel", broadcast("ops", "for the others"))
	assert.Equal(t, []string{"bob"}, sent.RecipientAgentIDs)
	assert.Equal(t, []string{"stuck"}, sent.RejectedAgentIDs)
	assert.Equal(t, []string{"for the others"}, bob.messages())

	ann.refused(abi.ErrQueueFullRejectIncoming, "send_channel", broadcast("ops", "now all reject"))
	assert.Equal(t, "stuck stuck bob stuck", w.sql.Value(`SELECT agent_id FROM audit_log WHERE event_type = 'message.reject' ORDER BY id`))
}

func TestB3OnlyTheRecipientsLiveSessionActs(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	ann, bob := w.register("ann"), w.register("bob")
	id := object{"deliveryId": ann.send("bob", "x").DeliveryIDs[0]}
	ann.refused(abi.ErrDeliveryNotFound, "ack", id)
	do[any](bob, "deregister", nil)
	bob.refused(abi.ErrSessionUnknown, "poll", nil)
	bob.refused(abi.ErrSessionUnknown, "ack", id)
	assert.Equal(t, "queued", w.sql.Value(`SELECT state FROM messages`))
}

func TestB4HostMeasuresContent(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	bob := w.register("bob")
	bob.refused(abi.ErrInvalid, "send_direct", direct("bob", "x", object{"payloadByteSize": 1}))
	w.insert("liar", "bob", strings.Repeat("é", 10_000), "") // declared as 1 byte
	assert.Equal(t, []abi.OversizedDelivery{{DeliveryID: "liar", PayloadByteSize: 20_000}}, bob.poll().Oversized)
	assert.EqualValues(t, 20_000, bob.poll(object{"budgetBytes": 20_000}).Deliveries[0].Context.PayloadByteSize)
}

func TestB5OversizedDeliveriesDoNotStarveOrBlock(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	ann, bob := w.register("ann"), w.register("bob", object{"maxContextBytes": 100})
	large := strings.Repeat("x", 101)
	for range 10 {
		ann.send("bob", large)
	}
	ann.send("bob", "small")
	result := bob.poll()
	assert.Equal(t, []string{"small"}, contents(result))
	require.Len(t, result.Oversized, 10)

	bob.ack(result.Oversized[0].DeliveryID)
	assert.Equal(t, result.Oversized[1].DeliveryID, bob.poll(object{"budgetBytes": 101}).Deliveries[0].DeliveryID)
	ann.send("bob", large+"!", object{"priority": "interrupt"})
	assert.Equal(t, []string{large + "!"}, bob.messages(), "an interrupt passes, and uses the budget")
}

func TestB6UtilityChoosesAndSequenceOrders(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	ann, bob := w.register("ann"), w.register("bob", object{"interestTags": []string{"api"}})
	for i, tags := range [][]string{{"api", "db"}, {"ui"}, {"api"}} {
		ann.send("bob", fmt.Sprint(i+1, "...."), object{"relevanceTags": tags})
		w.advance(time.Second) // the newest is the freshest
	}
	ann.send("bob", "4", object{"priority": 0})
	assert.Equal(t, []string{"1....", "2....", "3....", "4"}, bob.messages())

	result := bob.poll(object{"budgetBytes": 11})
	assert.Equal(t, []string{"1....", "3....", "4"}, contents(result), "a smaller one after a pruned one is still taken")
	assert.Equal(t, w.sql.Rows(`SELECT delivery_id FROM messages WHERE content = '2....'`), result.PrunedDeliveryIDs)
	assert.Equal(t, []string{"bob||MACP_ERR_BUDGET_PRUNED"}, w.audit("message.prune"))

	cy := w.register("cy")
	ann.send("cy", "plain")
	w.advance(time.Second)
	ann.send("cy", "tagged", object{"relevanceTags": []string{"x"}})
	assert.Equal(t, []string{"plain"}, cy.messages(object{"budgetBytes": 6}), "two empty tag sets have relevance 1")
}

func TestB7StaleSessionChangesNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	stale := w.register("ann")
	w.register("ann").join("ops")
	before := w.sql.Dump()
	stale.refused(abi.ErrSessionUnknown, "deregister", nil)
	stale.refused(abi.ErrSessionUnknown, "register", nil)
	stale.refused(abi.ErrSessionUnknown, "leave_channel", object{"channelId": "ops"})
	stale.refused(abi.ErrSessionUnknown, "state_set", object{"key": "k", "value": 1})
	stale.refused(abi.ErrSenderNotActive, "send_channel", broadcast("ops", "x"))
	assert.Equal(t, before, w.sql.Dump())
}

func TestB8MalformedRowIsDeliveredWithDefaults(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	bob := w.register("bob")
	w.insert("json", "bob", "one", `from_json = '{', context_json = '{"relevance_tags":7}', ack_json = ''`)
	w.insert("columns", "bob", "", `content = x'74776fff', priority = 'high', sequence_number = 'x',
		ttl_seconds = 1e30, timestamp = 'yesterday'`)
	w.sql.Run(`UPDATE sessions SET capabilities_json = 'nope', interest_tags_json = '{', queue_preferences_json = '[]'`)

	result := bob.poll()
	require.Equal(t, []string{"one", "two\uFFFD"}, contents(result))
	d := result.Deliveries[0]
	assert.Equal(t, abi.Sender{AgentID: "unknown", Name: "unknown"}, d.From)
	assert.Equal(t, abi.MessageContext{Confidence: 1, PayloadByteSize: 3}, d.Context)
	assert.Equal(t, "received", d.Ack.RequestLevel)
	bob.poll()
	assert.Equal(t, 1, strings.Count(w.log.String(), "malformed JSON"))
	bob.ack("json")
	bob.ack("columns")
}

func TestB9AbsurdTTLIsInvalid(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	ann := w.register("ann")
	assert.Equal(t, "ttlSeconds",
		ann.refused(abi.ErrInvalid, "send_direct", `{"destinationAgentId":"ann","content":"x","ttlSeconds":1e12}`).Metadata["field"])
	ann.send("ann", "a century", object{"ttlSeconds": 36525 * 86400})
	assert.Equal(t, []string{"a century"}, ann.messages())
}

func TestB10OperationsAreAtomic(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	ann := w.register("ann").join("ops")
	id := ann.send("ann", "x").DeliveryIDs[0]
	// The last rows that each of these writes are made to fail.
	allowAudit, allowAcks := w.sql.RefuseInserts("audit_log"), w.sql.RefuseInserts("ack_states")
	before := w.sql.Dump()
	ann.refused(abi.ErrInternal, "register", nil)
	ann.refused(abi.ErrInternal, "join_channel", object{"channelId": "new"})
	ann.refused(abi.ErrInternal, "poll", nil)
	ann.refused(abi.ErrInternal, "ack", object{"deliveryId": id})
	assert.Equal(t, before, w.sql.Dump())

	allowAudit()
	allowAcks()
	assert.Equal(t, "queued", ann.poll().Deliveries[0].State)
}

func TestB10AgentWithClaimsRegistersAgain(t *testing.T) {
	t.Parallel()
	dump, err := os.ReadFile(testenv.Shared(t, "data/reference-v1.sql"))
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "reference.db")
	file := testenv.OpenSQL(t, path)
	file.Run(string(dump))
	rows := file.Dump()

	w := openWorld(t, path)
	assert.Subset(t, w.sql.Dump(), rows, "a file of the reference opens whole")
	held := `SELECT count(*) FROM macp_ext_file_claims WHERE session_id = ?1
		UNION ALL SELECT count(*) FROM macp_ext_tasks WHERE assigned_session_id = ?1`
	had := w.sql.Rows(held, w.sql.Value(`SELECT session_id FROM sessions WHERE agent_id = 'builder'`))
	require.NotContains(t, had, "0")

	assert.Equal(t, had, w.sql.Rows(held, w.register("builder").SessionID))
	assert.Empty(t, w.sql.Rows(`PRAGMA foreign_key_check`))
	assert.Contains(t, w.register("reviewer").messages(), "Booking API freezes on Friday.")
}
