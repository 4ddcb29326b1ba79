package scheduler_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/store"
)

func TestHistoryShowsTheNewestWholeExchanges(t *testing.T) {
	t.Parallel()
	p := newPoolRig(t).concurrent("p", limits(abi.Limits{StateMB: 1}))
	commit := func(effects ...abi.Effect) *Turn {
		p.begin("ann", "x", "write").Commit(effects...)
		return p.begin("ann", "x", "read")
	}
	system := effect("history_append", object{"entries": []object{{"role": "system", "text": "Be brief."}}})
	turn := commit(system, remember("q1", "a1"), remember("q2", "a2"), remember("q3", "a3"))
	assert.Len(t, history(t, turn, 1000), 7)
	assert.Equal(t, []string{"system: Be brief.", "user: q2", "assistant: a2", "user: q3", "assistant: a3"}, history(t, turn, 170))
	turn.Commit()

	// A paste past stateMB is stored whole, and is shown in part beside what came before it.
	paste := strings.Repeat("é", 1<<20)
	turn = commit(effect("history_append", object{"entries": []object{
		{"role": "user", "text": paste}, {"role": "tool", "data": object{"call": 1}}, {"role": "assistant", "text": "Long!"},
	}}))
	shown := history(t, turn, 65536)
	require.Len(t, shown, 9)
	assert.Regexp(t, `^user: é{1000}é+… \[cut from 2097152 bytes\]$`, shown[7])
	assert.InDelta(t, 32768, len(shown[7]), 200)
	assert.Equal(t, "assistant: Long!", shown[8])
	turn.Commit()

	summary := []object{{"role": "user", "text": "the summary"}}
	turn = commit(effect("history_append", object{"restart": true, "entries": summary}),
		effect("history_append", object{"ifEmpty": true, "entries": summary}))
	assert.Equal(t, []string{"user: the summary"}, history(t, turn, 65536))
	assert.Equal(t, "6", p.sql.Value(`SELECT count(*) FROM macp_host_history`), "a restart removes nothing")
}

func TestHistoryAndStateCommitWithTheTurnAndStayPrivate(t *testing.T) {
	t.Parallel()
	p := newPoolRig(t).concurrent("p")
	save := effect("conversation_set", object{"key": "cart", "value": []int{1}})
	p.begin("ann", "x", "refused").Commit(remember("lost", "lost"), save, effect("send_direct", message("nobody", "hi")))
	p.turn("refused").Commit(remember("q", "a"), save)

	for _, c := range []struct{ from, name, want string }{
		{"ann", "x", "[user: q assistant: a] [1]"}, {"ann", "y", "[] null"}, {"ann", "", "[] null"}, {"bob", "x", "[] null"},
	} {
		turn := p.begin(c.from, c.name, "read")
		cart := call[abi.StateGetResult](t, turn, "conversation_get", object{"key": "cart"}).Value
		assert.Equal(t, c.want, fmt.Sprintf("%s %s", history(t, turn, 1000), cart))
	}
	_, err := p.try("ann", "history_read", object{"conversation": object{"from": "ann", "name": "x"}})
	assert.ErrorIs(t, err, abi.ErrForbidden)
}

func TestFirstOfTenThousandConversationsIsRemembered(t *testing.T) {
	t.Parallel()
	p := newPoolRig(t).concurrent("p", limits(abi.Limits{WritesPerSecond: new(0), StateMB: 1}))
	p.begin("ann", "first", "hi").Commit(remember("my name is Ann", "hello"))
	for thousand := range 10 {
		var effects []abi.Effect
		for i := range 1000 {
			conversation := object{"from": "ann", "name": fmt.Sprint(thousand, "/", i)}
			effects = append(effects, effect("history_append", object{"conversation": conversation, "entries": []object{{"role": "user"}}}))
		}
		p.begin("ann", "importer", "import").Commit(effects...)
	}
	p.settled("p")
	assert.Equal(t, "10001", p.sql.Value(`SELECT count(*) FROM macp_host_conversations`))
	assert.Equal(t, []string{"user: my name is Ann", "assistant: hello"}, history(t, p.begin("ann", "first", "who am I?"), 1000))
}

func TestDeletingAConversationErasesItEverywhere(t *testing.T) {
	t.Parallel()
	r := newPoolRig(t)
	desk, helper := r.concurrent("desk"), r.concurrent("helper")
	for customer, text := range map[string]string{"x": "SECRET", "y": "KEPT"} {
		turn := desk.begin("ann", customer, text)
		turn.Commit(remember(text, text), effect("conversation_set", object{"key": "k", "value": text}),
			turn.Reply(text), effect("send_direct", message("helper", text)))
		helper.turn(text).Commit(remember(text, text))
		desk.begin("ann", customer, text).End(fail(text, true))
	}
	running := desk.begin("ann", "x", "SECRET")
	call[abi.SendResult](t, running, "send_direct", message("bob", "SECRET"))
	r.settled("helper")

	erased, err := r.Ops.Bus.DeleteConversation(t.Context(), "desk", store.ConversationOf(running.In))
	require.NoError(t, err)
	assert.Equal(t, bus.Erased{Conversations: 2, Cancelled: 1},
		bus.Erased{Conversations: erased.Conversations, Cancelled: erased.Cancelled})
	<-running.Ended()
	assert.NotContains(t, strings.Join(r.sql.Dump(), "\n"), "SECRET")
	assert.Len(t, r.deadLetters(), 1)
	assert.Empty(t, history(t, desk.begin("ann", "x", "hi"), 1000))
	assert.Equal(t, []string{"user: KEPT", "assistant: KEPT"}, history(t, desk.begin("ann", "y", "hi"), 1000))
}

func TestDeletingFollowsHelpersThatKeepNothing(t *testing.T) {
	t.Parallel()
	r := newPoolRig(t)
	desk, relay, third, slow := r.concurrent("desk"), r.concurrent("relay"), r.concurrent("third"), r.concurrent("slow")
	send := func(to string) abi.Effect { return effect("send_direct", message(to, "SECRET")) }
	first := desk.begin("ann", "x", "SECRET")
	first.Commit(send("relay"), send("slow"))
	relay.turn("SECRET").Commit(send("third"), send("desk"))
	third.turn("SECRET").Commit(remember("SECRET", "noted"))
	desk.turn("SECRET").Commit(remember("SECRET", "a follow-up that is no reply"))
	call[abi.SendResult](t, slow.turn("SECRET"), "send_direct", message("bob", "SECRET"))
	r.settled("third")
	r.settled("desk")

	_, err := r.Ops.Bus.DeleteConversation(t.Context(), "desk", store.ConversationOf(first.In))
	require.NoError(t, err)
	assert.NotContains(t, strings.Join(r.sql.Dump(), "\n"), "SECRET")
}

func TestRetentionRemovesOnlyIdleConversations(t *testing.T) {
	t.Parallel()
	p := newPoolRig(t).concurrent("p")
	for _, name := range []string{"idle", "in use"} {
		p.begin("ann", name, "hi").Commit(remember("q", "a"), effect("conversation_set", object{"key": "k", "value": 1}))
	}
	p.settled("p")
	inUse := p.begin("ann", "in use", "again")
	for _, c := range []struct {
		age  time.Duration
		want int64
	}{{time.Hour, 0}, {-time.Second, 1}} {
		pruned, err := p.Maintenance.Prune(t.Context(), c.age)
		require.NoError(t, err)
		assert.Equal(t, c.want, pruned.Conversations)
	}
	assert.Len(t, history(t, inUse, 1000), 2)
	assert.Equal(t, "1|1", p.sql.Value(`SELECT (SELECT count(*) FROM macp_host_history), count(*) FROM macp_host_conversation_state`))
}
