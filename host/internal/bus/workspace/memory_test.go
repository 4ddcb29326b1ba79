package workspace_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/macp-host/macp-host/abi"
)

func (a agent) memories(op string, input ...any) []string {
	a.Helper()
	return values(do[abi.MemoriesResult](a, op, input...).Entries)
}

func TestEqualValueKeepsItsRowAndADifferentOneAddsAnother(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	ann, bob := w.register("ann"), w.register("bob")
	first := do[abi.SetMemoryResult](ann, "set_memory",
		`{"scope":"workspace","key":"k","value":"one","tags":["a"," a"],"layer":"behavior"}`)
	assert.Equal(t, []string{"a"}, first.Entry.Tags)
	assert.EqualValues(t, 2, bob.remember("workspace", "k", "two").Conflicts)
	assert.Equal(t, []string{"two", "one"}, values(do[abi.GetMemoryResult](ann, "get_memory", `{"key":"k"}`).Entries),
		"a tie goes to the later row")
	assert.Equal(t, []string{"one", "two"}, ann.memories("list_memories"), "and here to the earlier")

	w.advance(time.Second)
	first.Entry.Tags = []string{}
	first.Entry.Layer = "context"
	first.Entry.UpdatedAt = "2026-06-01T09:00:08.013Z"
	first.Conflicts = 2
	assert.Equal(t, first, bob.remember("workspace", " k ", " one "))
	assert.Equal(t, first.Entry, do[abi.GetMemoryResult](ann, "get_memory", `{"key":"k"}`).Entries[0])
}

func TestD6_MemoryStaysInItsScope(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	ann, bob := w.register("ann").join("ops"), w.register("bob")
	for _, scope := range []string{"channel", "workspace", "agent"} {
		ann.remember(scope, "k", scope)
		w.advance(time.Second)
	}
	assert.Equal(t, []string{"agent", "workspace", "channel"}, ann.memories("list_memories", `{"channelId":"ops"}`))
	assert.Empty(t, ann.memories("list_memories", `{"scope":"channel"}`))
	assert.Equal(t, []string{"workspace"}, bob.memories("list_memories"))
	assert.JSONEq(t, `{"archivedCount":0}`, bob.json("delete_memory", `{"scope":"agent","key":"k"}`))
	for op, input := range map[string]string{
		"get_memory": `"key":"k"`, "list_memories": `"scope":"agent"`, "search_memory": `"query":" "`, "query_context": `"query":"k"`,
		"get_session_context": `"pendingLimit":1`, "set_memory": `"scope":"channel","key":"k","value":"v"`, "watch": `"kind":"memory"`,
		"delete_memory": `"scope":"channel","key":"k"`, "resolve_memory": `"scope":"channel","key":"k","chosenValue":"v"`,
	} {
		assert.Equal(t, "ops", bob.refused(abi.ErrSenderNotMember, op, `{"channelId":" ops",%s}`, input)["channelId"])
	}
}

func TestD7_KeysAndChannelsAreTrimmedEverywhere(t *testing.T) {
	t.Parallel()
	ann := newWorld(t).register("ann").join("ops")
	ann.remember("channel", "k", "one")
	ann.remember("channel", "k", "two")
	assert.EqualValues(t, 2, do[abi.ResolveMemoryResult](ann, "resolve_memory",
		`{"scope":"channel","channelId":"ops ","key":" k","chosenValue":" three"}`).ArchivedCount)
	assert.Equal(t, []string{"three"}, ann.memories("list_memories", `{"channelId":" ops "}`))
	assert.JSONEq(t, `{"archivedCount":1}`, ann.json("delete_memory", `{"scope":"channel","channelId":" ops","key":"k "}`))
	assert.Equal(t, "resolved resolved deleted", ann.sql.Value(`SELECT archived_reason FROM macp_ext_memories ORDER BY rowid`))
}

func TestSearchIsLiteralAndFoldsAllOfUnicode(t *testing.T) {
	t.Parallel()
	ann := newWorld(t).register("ann")
	for _, value := range []string{"100% sure", "ÉTÉ", "ΟΔΟΣ", "nul\x00after"} {
		ann.remember("workspace", "k", value)
	}
	for query, want := range map[string][]string{
		"%": {"100% sure"}, "_": {}, " été ": {"ÉTÉ"}, "οδος": {"ΟΔΟΣ"}, `k\nété`: {"ÉTÉ"}, " ": {}, "after": {"nul\x00after"},
	} {
		assert.Equal(t, want, ann.memories("search_memory", `{"query":"%s"}`, query), query)
	}
}

func TestEmptyQueryFindsNothingAndAMissingOneIsRefused(t *testing.T) {
	t.Parallel()
	ann := newWorld(t).register("ann")
	ann.remember("workspace", "k", "v")
	for _, op := range []string{"search_memory", "search_vault", "query_context"} {
		assert.Contains(t, ann.json(op, `{"query":""}`), ":[]", op)
		ann.refused(abi.ErrInvalid, op)
	}
}
