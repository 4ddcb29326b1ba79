package workspace_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/macp-host/macp-host/abi"
)

func TestSessionContextChangesNothingAndLeavesOutExpiredMessages(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	ann, bob := w.register("ann"), w.register("bob")
	bob.do("send_direct", `{"destinationAgentId":"ann","content":"gone","ttlSeconds":1}`)
	bob.do("send_direct", `{"destinationAgentId":"ann","content":%q}`, strings.Repeat("a", 200))
	bob.do("send_direct", `{"destinationAgentId":"ann","content":"%s😀😀😀","priority":3}`, strings.Repeat("a", 196))
	w.advance(time.Minute)
	before := w.sql.Dump()
	pending := do[abi.GetSessionContextResult](ann, "get_session_context").Pending
	assert.Equal(t, before, w.sql.Dump())
	assert.Equal(t, []string{strings.Repeat("a", 196) + "...", strings.Repeat("a", 200)},
		each(pending.Deliveries, func(p abi.MailPreview) string { return p.ContentPreview }))
	pending.Deliveries = nil
	assert.Equal(t, abi.PendingMail{Total: 2, Interrupt: 1, Advisory: 1}, pending)
}

func TestD12_D13_Lifecycle(t *testing.T) {
	t.Parallel()
	for op, want := range map[string]string{"deactivate_agent": "inactive|deactivated", "delete_agent": "deleted|deleted"} {
		w := newWorld(t)
		w.register("bob").profile("dev")
		ann := w.register("ann", `{"profileSlug":"dev"}`).join("ops").do("claim_files", `{"files":["old"],"ttlSeconds":1}`)
		w.advance(time.Minute)
		ann.do("claim_files", `{"files":["new"]}`).do("sleep_agent", `{"reason":"lunch"}`).remember("agent", "k", "v")
		assert.Equal(t, "sleeping", do[abi.ListAgentsResult](ann, "list_agents").Agents[0].Status)

		ann.do(op, `{"reason":"bye"}`)
		assert.Equal(t, []string{want + "|dev|bye"}, w.sql.Rows(`
			SELECT DISTINCT status, release_reason, profile_slug, s.reason
				FROM macp_ext_agent_state s JOIN macp_ext_file_claims USING (agent_id)`))
		assert.Equal(t, "ann", w.sql.Value(`SELECT agent_id FROM audit_log WHERE event_type = 'session.deregister'`))
		assert.Empty(t, w.sql.Rows(`SELECT * FROM channel_members`))
		ann.refused(abi.ErrSessionUnknown, "list_tasks")

		ann.SessionID = "" // as the command line calls
		assert.Len(t, do[abi.GetMemoryResult](ann, "get_memory", `{"key":"k"}`).Entries, 1)
		assert.Equal(t, "active|dev|", w.sql.Value(`SELECT status, profile_slug, reason FROM macp_ext_agent_state WHERE agent_id = 'ann'`))
	}
}

func TestD8_ProfilesAndSlugs(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	ann := w.register("ann").profile("rev")
	w.advance(time.Second)
	const want = `{"profile":{"slug":"rev","name":"N","role":"R","contextPack":" c ","memoryKeys":["k"],"vaultPaths":[],
		"skills":[{"id":"go","name":"Go","tags":["go"]},{"id":"x","name":"X","tags":[]}],"updatedAt":"2026-06-01T09:00:08.013Z"}}`
	bob := w.register("bob")
	assert.JSONEq(t, want, bob.json("register_profile",
		`{"slug":" Rev ","name":" N ","role":" R ","contextPack":" c ","memoryKeys":[" k","k ",""],
		"skills":[{"id":" GO","name":"Go ","tags":["Go","go"]},{"id":" ","name":"dropped"},{"id":"x","name":"X"}]}`))
	assert.JSONEq(t, want, ann.json("get_profile", `{"slug":"REV"}`))
	assert.Equal(t, "ann|2026-06-01T09:00:07.013Z", w.sql.Value(`SELECT author_agent_id, created_at FROM macp_ext_profiles`))

	first, second := ann.dispatch(`{"title":"t","profileSlug":"Rev"}`), ann.dispatch(`{"title":"t","profileSlug":"rev"}`)
	assert.Len(t, do[abi.ListTasksResult](ann, "list_tasks", `{"profileSlug":" REV"}`).Tasks, 2)
	assert.Equal(t, "rev", *do[abi.RegisterResult](ann, "register", `{"profileSlug":"Rev"}`).ProfileSlug)
	ann.move("claim_task", first)
	w.sql.Run(`UPDATE macp_ext_agent_state SET profile_slug = 'Rev' WHERE agent_id = 'bob'`)
	bob.move("claim_task", second)
}
