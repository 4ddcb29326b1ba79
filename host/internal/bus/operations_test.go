package bus_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/internal/sqlclient"
	"github.com/macp-host/macp-host/internal/testenv"
)

// schemaOperations has a test for each operation of macp.schema.json, under its name there.
var schemaOperations = map[string]func(*world){
	"register": func(w *world) {
		first := w.register("ann", object{
			"name": "Ann", "role": "lead", "interestTags": []string{"api"}, "maxPendingMessages": 3, "maxContextBytes": 99,
		}).join("ops")
		assert.Equal(w, `ann|{"role":"lead","injection_tiers":["tier1_polling"],"ack_levels":["received","queued","processed"],`+
			`"max_context_bytes":99}|["api"]|{"max_pending_messages":3}|active|`+epoch,
			w.sql.Value(`SELECT agent_id, capabilities_json, interest_tags_json, queue_preferences_json, state, registered_at
				FROM sessions`))

		w.advance(time.Second)
		again := do[abi.RegisterResult](first, "register", nil)
		assert.Equal(w, abi.RegisterResult{AgentID: "ann", SessionID: first.SessionID, Status: "active"}, again)
		assert.Equal(w, `{"max_pending_messages":200}`, w.sql.Value(`SELECT queue_preferences_json FROM sessions`),
			"omitted settings revert")
		assert.Empty(w, w.sql.Rows(`SELECT * FROM channel_members`))
		assert.Equal(w, "ann|ann|"+epoch+"|2026-06-01T09:00:08.013Z", w.sql.Value(`SELECT * FROM agents`))
		assert.Equal(w, []string{"ann||MACP_OK", "ann||MACP_OK"}, w.audit("session.register"))
	},
	"join": func(w *world) {
		w.register("zoe").join("ops")
		w.register("bob").join("ops")
		ann := w.register("ann").join("ops")
		assert.JSONEq(w, `{"channelId":"ops","peerAgentIds":["bob","zoe"]}`, ann.json("join_channel", object{"channelId": "ops"}))
		assert.JSONEq(w, `{"channelId":"new","peerAgentIds":[]}`, ann.json("join_channel", object{"channelId": "new"}))
		assert.Equal(w, "new||{}|active|"+epoch, w.sql.Value(`SELECT * FROM channels WHERE channel_id = 'new'`))
		assert.Equal(w, "new|ann|"+ann.SessionID+"|"+epoch, w.sql.Value(`SELECT * FROM channel_members WHERE channel_id = 'new'`))
		assert.Contains(w, w.audit("channel.join"), "ann|new|MACP_OK")
	},
	"leave": func(w *world) {
		ann, bob := w.register("ann").join("ops"), w.register("bob").join("ops")
		do[any](ann, "send_channel", broadcast("ops", "before"))
		assert.JSONEq(w, `{"channelId":"ops"}`, bob.json("leave_channel", object{"channelId": "ops"}))
		assert.Empty(w, do[abi.SendResult](ann, "send_channel", broadcast("ops", "after")).RecipientAgentIDs)
		assert.Equal(w, []string{"before"}, bob.messages())
		assert.Equal(w, []string{"bob|ops|MACP_OK"}, w.audit("channel.leave"))
		bob.refused(abi.ErrSenderNotMember, "send_channel", broadcast("ops", "x"))
	},
	"send": func(w *world) {
		ann := w.register("ann", object{"name": "Ann"}).join("ops")
		w.register("bob").join("ops")
		w.register("cy").join("ops")
		sent := ann.send("bob", "héllo")
		assert.Equal(w, fmt.Sprintf(`%s|%s||{"agent_id":"ann","session_id":"%s","name":"Ann"}|agent|bob|text/plain|1|discovery|héllo|1|`+
			`{"relevance_tags":[],"confidence":1,"source_references":[],"payload_byte_size":6}|`+
			`{"request_level":"received"}|%s|3600|queued|bob|2026-06-01 09:00:07`,
			sent.DeliveryIDs[0], sent.MessageID, ann.SessionID, epoch), w.sql.Value(`SELECT * FROM messages`))
		assert.Equal(w, "1", w.sql.Value(`SELECT channel_id IS NULL FROM messages`))
		assert.Equal(w, sent.DeliveryIDs[0]+"|queued|"+epoch, w.sql.Value(`SELECT * FROM ack_states`))

		sent = do[abi.SendResult](ann, "send_channel", broadcast("ops", "all"))
		assert.Equal(w, []string{"bob", "cy"}, sent.RecipientAgentIDs)
		assert.Equal(w, "ops|channel|ops|bob|2 ops|channel|ops|cy|1",
			w.sql.Value(`SELECT channel_id, destination_type, "to", destination_agent_id, sequence_number
				FROM messages WHERE message_id = ?`, sent.MessageID))
		assert.Equal(w, "bob|3 cy|2", w.sql.Value(`SELECT * FROM sequence_counters ORDER BY 1`))
		assert.Equal(w, []string{"bob||MACP_OK", "bob|ops|MACP_OK", "cy|ops|MACP_OK"}, w.audit("message.send"))

		ann.refused(abi.ErrDestinationUnknown, "send_direct", direct("nobody", "x"))
		ann.refused(abi.ErrChannelNotFound, "send_channel", broadcast("nowhere", "x"))
		w.sql.Run(`UPDATE channels SET state = 'closed'`)
		ann.refused(abi.ErrChannelNotFound, "send_channel", broadcast("ops", "x"))
	},
	"poll": func(w *world) {
		ann, bob := w.register("ann"), w.register("bob")
		ann.send("bob", "short-lived", object{"ttlSeconds": 1})
		ann.send("bob", "low", object{"priority": "info"})
		sent := ann.send("bob", `{"a":1}`, object{
			"priority": 2, "type": "note", "contentType": "application/json", "relevanceTags": []string{"x"},
			"confidence": 0, "sourceReferences": []string{"a.go"}, "ttlSeconds": 60, "ackLevel": "processed",
		})
		w.advance(2 * time.Second)
		expired := w.sql.Value(`SELECT delivery_id FROM messages WHERE content = 'short-lived'`)
		assert.JSONEq(w, fmt.Sprintf(`{"deliveries":[{
			"deliveryId":%q,"messageId":%q,"channelId":null,"from":{"agentId":"ann","sessionId":%q,"name":"ann"},
			"destinationType":"agent","to":"bob","contentType":"application/json","priority":2,"type":"note","content":"{\"a\":1}",
			"sequenceNumber":3,"context":{"relevanceTags":["x"],"confidence":0,"sourceReferences":["a.go"],"payloadByteSize":7},
			"ack":{"requestLevel":"processed"},"timestamp":%q,"ttlSeconds":60,"state":"queued","destinationAgentId":"bob"
			}],"expiredDeliveryIds":[%q],"prunedDeliveryIds":[],"oversized":[]}`,
			sent.DeliveryIDs[0], sent.MessageID, ann.SessionID, epoch, expired),
			bob.json("poll", object{"minPriority": 1}))
		assert.Equal(w, "expired queued surfaced", w.sql.Value(`SELECT state FROM messages ORDER BY rowid`))
		assert.Equal(w, sent.DeliveryIDs[0], w.sql.Value(`SELECT delivery_id FROM ack_states WHERE ack_level = 'received'`))
		assert.Equal(w, []string{"bob||MACP_ERR_TTL_EXPIRED"}, w.audit("message.expire"))

		again := bob.poll()
		assert.Equal(w, []string{`{"a":1}`, "low"}, contents(again), "a delivery comes back until it is acknowledged")
		assert.Equal(w, "surfaced", again.Deliveries[0].State)
	},
	"ack": func(w *world) {
		ann, bob := w.register("ann"), w.register("bob")
		id := ann.send("bob", "x").DeliveryIDs[0]
		for range 2 {
			assert.JSONEq(w, `{"deliveryId":"`+id+`","state":"acknowledged"}`, bob.json("ack", object{"deliveryId": id}))
		}
		assert.Equal(w, "acknowledged", w.sql.Value(`SELECT state FROM messages`))
		assert.Equal(w, "processed queued", w.sql.Value(`SELECT ack_level FROM ack_states ORDER BY 1`))
		assert.Equal(w, []string{"bob||MACP_OK"}, w.audit("message.ack"), "a repeat is not audited")

		late := ann.send("bob", "y", object{"ttlSeconds": 1}).DeliveryIDs[0]
		w.advance(time.Minute)
		assert.Empty(w, bob.messages())
		bob.refused(abi.ErrDeliveryNotAckable, "ack", object{"deliveryId": late})
		bob.refused(abi.ErrDeliveryNotFound, "ack", object{"deliveryId": "none"})
	},
	"deregister": func(w *world) {
		ann, bob := w.register("ann"), w.register("bob").join("ops")
		ann.send("bob", "waits")
		assert.JSONEq(w, `{"agentId":"bob","sessionId":"`+bob.SessionID+`"}`, bob.json("deregister", nil))
		assert.Equal(w, "deregistered", w.sql.Value(`SELECT state FROM sessions WHERE agent_id = 'bob'`))
		assert.Empty(w, w.sql.Rows(`SELECT * FROM channel_members`))
		assert.Equal(w, []string{"bob||MACP_OK"}, w.audit("session.deregister"))
		ann.refused(abi.ErrDestinationUnknown, "send_direct", direct("bob", "x"))
		bob.refused(abi.ErrSenderNotActive, "send_direct", direct("ann", "x"))
		bob.refused(abi.ErrSessionUnknown, "join_channel", object{"channelId": "ops"})
		assert.Equal(w, []string{"waits"}, w.register("bob").messages())
	},
}

func TestSchemaOperations(t *testing.T) {
	t.Parallel()
	for name, test := range schemaOperations {
		t.Run(name, func(t *testing.T) { test(newWorld(t)) })
	}
	t.Run("AllAreTested", func(t *testing.T) {
		schema, err := sqlclient.ReadSchema(testenv.Shared(t, "data/macp.schema.json"))
		require.NoError(t, err)
		assert.Equal(t, slices.Sorted(maps.Keys(schema.Steps)), slices.Sorted(maps.Keys(schemaOperations)))
	})
}

func TestFullQueue(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	ann, bob := w.register("ann"), w.register("bob", object{"maxPendingMessages": 3})
	ann.send("bob", "read", object{"priority": 0})
	bob.poll()
	oldest := ann.send("bob", "oldest").DeliveryIDs
	ann.send("bob", "newer")

	ann.refused(abi.ErrQueueFullRejectIncoming, "send_direct", direct("bob", "x", object{"priority": 0}))
	ann.refused(abi.ErrQueueFullRejectIncoming, "send_direct", direct("bob", "x", object{"priority": 3, "ifFull": "reject"}))
	assert.Equal(t, oldest, ann.send("bob", "newest").DroppedDeliveryIDs, "what was read is not evicted")
	assert.Equal(t, []string{"bob||MACP_ERR_QUEUE_FULL_DROP_OLDEST"}, w.audit("message.drop"))
	assert.Equal(t, []string{"newer", "newest", "read"}, bob.messages())

	w.advance(2 * time.Hour)
	assert.Empty(t, ann.send("bob", "fits", object{"ifFull": "reject"}).DroppedDeliveryIDs, "overdue messages take no space")
}

func TestExpiryComparesWholeSeconds(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	ann, bob := w.register("ann"), w.register("bob")
	ann.send("bob", "x", object{"ttlSeconds": 1})
	w.advance(1986 * time.Millisecond) // 09:00:08.999
	assert.Len(t, bob.messages(), 1)
	w.advance(time.Millisecond)
	assert.Len(t, bob.poll().ExpiredDeliveryIDs, 1)
}

func TestOthersTimesInAnyForm(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	bob := w.register("bob")
	for i, form := range []string{
		`'2026-06-01 09:00:07'`, `'2026-06-01T11:00:07+02:00'`, `'2026-06-01T09:00:07.000Z'`, `julianday('2026-06-01 09:00:07')`,
	} {
		w.insert(fmt.Sprint(i), "bob", "x", "ttl_seconds = 10, timestamp = "+form)
	}
	w.advance(10 * time.Second)
	messages := bob.poll().Deliveries
	require.Len(t, messages, 4)
	for _, d := range messages {
		assert.Equal(t, "2026-06-01T09:00:07.000Z", d.Timestamp)
	}
	w.advance(time.Second)
	assert.Len(t, bob.poll().ExpiredDeliveryIDs, 4)
}

func TestContentComesBackByteForByte(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	ann, bob := w.register("ann"), w.register("bob")
	texts := []string{"a\x00b", "\x00", " \r\n\t", "'; DROP TABLE messages; --", "\u2028\ufeff😀", "1e3", strings.Repeat("é", 1<<19)}
	for _, text := range texts {
		ann.send("bob", text)
	}
	assert.Equal(t, texts, bob.messages(object{"applyBudgetPruning": false}))
	fromFile := agent{openWorld(t, w.path), bob.Caller}
	assert.Equal(t, texts, fromFile.messages(object{"applyBudgetPruning": false}))
}

func TestPollStaysWithinTheReplyLimit(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	ann, bob := w.register("ann"), w.register("bob")
	for range 3 {
		ann.send("bob", strings.Repeat("\x01", 1<<20)) // six times the size as JSON
	}
	assert.LessOrEqual(t, len(bob.json("poll", object{"applyBudgetPruning": false})), abi.MaxPayloadBytes)
	assert.Len(t, bob.messages(object{"applyBudgetPruning": false}), 1)
}

func TestIdempotencyKey(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	ann, bob := w.register("ann"), w.register("bob")
	key := object{"idempotencyKey": "k", "ttlSeconds": 10}
	first := ann.json("send_direct", direct("bob", "one", key))
	assert.Equal(t, first, ann.json("send_direct", direct("bob", "again", key)))
	bob.send("bob", "another sender's", key)
	assert.Equal(t, []string{"one", "another sender's"}, bob.messages())

	w.advance(11 * time.Second)
	ann.send("bob", "after the TTL", key)
	assert.Equal(t, []string{"after the TTL"}, bob.messages())
}

func TestChosenMessageID(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	ann := w.register("ann")
	id := object{"messageId": "11111111-2222-4333-8444-555555555555"}
	assert.Equal(t, id["messageId"], ann.send("ann", "x", id).MessageID)
	assert.Equal(t, "messageId", ann.refused(abi.ErrInvalid, "send_direct", direct("ann", "y", id)).Metadata["field"])
}

func TestPollForReplies(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	ann, bob := w.register("ann"), w.register("bob")
	question := ann.send("bob", "?").MessageID
	bob.send("ann", "unrelated", object{"priority": 3})
	bob.send("ann", "answer", object{"replyTo": question})
	replies := ann.poll(object{"replyTo": question}).Deliveries
	require.Len(t, replies, 1)
	assert.Equal(t, "answer|"+question, replies[0].Content+"|"+replies[0].ReplyTo)
}

func TestPollWaits(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	ann, bob := w.register("ann"), w.register("bob")
	assert.Empty(t, bob.messages(object{"waitMs": 1}))

	wait := func(wake func()) []string {
		polled := make(chan any)
		go func() {
			result, _ := bob.try("poll", object{"waitMs": 60_000, "minPriority": 2})
			polled <- result
		}()
		ann.send("bob", "too low to end the wait")
		wake()
		result := (<-polled).(abi.PollResult)
		require.Len(t, result.Deliveries, 1)
		bob.ack(result.Deliveries[0].DeliveryID)
		return contents(result)
	}
	assert.Equal(t, []string{"ours"}, wait(func() { ann.send("bob", "ours", object{"priority": 2}) }))
	assert.Equal(t, []string{"theirs"}, wait(func() {
		agent{openWorld(t, w.path), ann.Caller}.send("bob", "theirs", object{"priority": 2})
	}))
}

func TestMessageStatus(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	ann, bob := w.register("ann").join("ops"), w.register("bob").join("ops")
	w.register("cy").join("ops")
	sent := do[abi.SendResult](ann, "send_channel", broadcast("ops", "x"))
	w.advance(time.Second)
	bob.poll()
	w.advance(time.Second)
	bob.ack(sent.DeliveryIDs[0])
	assert.Equal(t, []abi.DeliveryStatus{
		{
			DeliveryID: sent.DeliveryIDs[0], RecipientAgentID: "bob", State: "acknowledged",
			QueuedAt: epoch, ReceivedAt: "2026-06-01T09:00:08.013Z", ProcessedAt: "2026-06-01T09:00:09.013Z",
		},
		{DeliveryID: sent.DeliveryIDs[1], RecipientAgentID: "cy", State: "queued", QueuedAt: epoch},
	}, do[abi.MessageStatusResult](ann, "message_status", object{"messageId": sent.MessageID}).Deliveries)
	bob.refused(abi.ErrNotFound, "message_status", object{"messageId": sent.MessageID})
}

func TestState(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	ann, bob := w.register("ann"), w.register("bob")
	for _, key := range []string{"b/2", "a", "b/1", "b/é", "b0", "b/1\x00"} {
		do[any](ann, "state_set", object{"key": key, "value": []any{key, nil}})
	}
	do[any](ann, "state_set", `{"key":"a","value":12345678901234567890}`)
	do[any](ann, "state_delete", object{"key": "b/2"})
	assert.Equal(t, `{"value":12345678901234567890}`, ann.json("state_get", object{"key": "a"}))
	assert.Equal(t, `{"value":null}`, bob.json("state_get", object{"key": "a"}), "state is private")
	assert.JSONEq(t, `{"entries":[{"key":"b/1","value":["b/1",null]}],"more":true}`,
		ann.json("state_list", object{"prefix": "b/", "limit": 1}))
	assert.JSONEq(t, `{"entries":[{"key":"b/1\u0000","value":["b/1\u0000",null]},{"key":"b/é","value":["b/é",null]}],"more":false}`,
		ann.json("state_list", object{"prefix": "b/", "after": "b/1", "limit": 2}))
	ann.refused(abi.ErrForbidden, "schedule", object{"name": "only plugins have timers"})
}

func TestCallerWithoutSession(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	as := func(id string) agent {
		return agent{w, bus.Caller{Kind: bus.OperatorCaller, AgentID: id, DefaultChannel: "team"}}
	}
	assert.Empty(t, as("bob").messages())
	session := w.sql.Value(`SELECT session_id FROM sessions`)
	assert.Equal(t, []string{"bob"}, do[abi.SendResult](as("ann"), "send_channel", object{"content": "x"}).RecipientAgentIDs)
	assert.Equal(t, session, do[abi.RegisterResult](as("bob"), "register", nil).SessionID)

	before := w.sql.Dump()
	as("cy").refused(abi.ErrDestinationUnknown, "send_direct", direct("nobody", "x"))
	as("macp:host").refused(abi.ErrForbidden, "poll", nil)
	as(strings.Repeat("x", 257)).refused(abi.ErrTooLarge, "poll", nil)
	as("a\nb").refused(abi.ErrInvalid, "poll", nil)
	assert.Equal(t, before, w.sql.Dump(), "a refused call does not register its caller")
}

func TestBadInputWritesNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	ann := w.register("ann")
	before := w.sql.Dump()
	for _, c := range []struct {
		op    string
		input any
		code  abi.Code
		says  string
	}{
		{"send_direct", `{"content":`, abi.ErrInvalid, "not valid JSON"},
		{"send_direct", `[]`, abi.ErrInvalid, "must be an object"},
		{"send_direct", `{"destinationAgentId":"ann","content":"x"} {}`, abi.ErrInvalid, "more after"},
		{"send_direct", `{"destinationAgentId":"ann","content":"\ud800"}`, abi.ErrInvalid, "not valid JSON"},
		{"send_direct", "{\"destinationAgentId\":\"ann\",\"content\":\"\xff\"}", abi.ErrInvalid, "UTF-8"},
		{"send_direct", object{"content": "x"}, abi.ErrInvalid, "destinationAgentId is required"},
		{"send_direct", direct("ann", ""), abi.ErrInvalid, "content must not be empty"},
		{"send_direct", direct("ann", "x", object{"agentId": "bob"}), abi.ErrInvalid, "agentId is not a known key"},
		{"send_direct", direct("ann", "x", object{"priority": 4}), abi.ErrInvalid, "priority must be"},
		{"send_direct", direct("ann", "x", object{"priority": "urgent"}), abi.ErrInvalid, "priority must be"},
		{"send_direct", direct("ann", "x", object{"confidence": 1.01}), abi.ErrInvalid, "confidence must be at most 1"},
		{"send_direct", direct("ann", "x", object{"ttlSeconds": 0}), abi.ErrInvalid, "ttlSeconds must be at least 1"},
		{"send_direct", direct("ann", "x", object{"ttlSeconds": 1.5}), abi.ErrInvalid, "whole number"},
		{"send_direct", direct("ann", "x", object{"ifFull": "wait"}), abi.ErrInvalid, "one of evict, skip, reject"},
		{"send_direct", direct("ann", "x", object{"messageId": "1"}), abi.ErrInvalid, "UUID"},
		{"send_direct", direct("ann", strings.Repeat("x", 1<<20+1)), abi.ErrTooLarge, "content has 1048577 bytes"},
		{"send_direct", direct("ann", "x", object{"relevanceTags": make([]string, 65)}), abi.ErrTooLarge, "more than 64"},
		{"join_channel", object{"channelId": strings.Repeat("é", 129)}, abi.ErrTooLarge, "258 bytes"},
		{"join_channel", nil, abi.ErrInvalid, "no default channel"},
		{"poll", object{"maxMessages": 1001}, abi.ErrInvalid, "at most 1000"},
		{"poll", object{"waitMs": 60_001}, abi.ErrInvalid, "at most 60000"},
		{"poll", object{"budgetBytes": 0}, abi.ErrInvalid, "at least 1"},
		{"state_set", object{"key": "k"}, abi.ErrInvalid, "value is required"},
		{"state_set", `{"key":"k","value":` + strings.Repeat("[", 64) + strings.Repeat("]", 64) + `}`, abi.ErrTooLarge, "64 levels"},
		{"send", nil, abi.ErrNotFound, `the nearest is "send_`},
	} {
		assert.Contains(t, ann.refused(c.code, c.op, c.input).Message, c.says)
	}
	assert.Equal(t, before, w.sql.Dump())
}
