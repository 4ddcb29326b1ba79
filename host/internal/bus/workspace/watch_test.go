package workspace_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/bus/workspace"
)

// heard sums up each notice as its operation and subject.
func (a agent) heard() string {
	a.Helper()
	return strings.Join(each(a.notices(), func(n abi.Notice) string {
		switch op := strings.Split(n.Op, "_")[0] + " "; {
		case n.Task != nil:
			return op + n.Task.Title
		case n.Slot != nil:
			return op + n.Slot.Scope + ":" + n.Slot.Key
		case n.Claims != nil:
			return op + strings.Join(holders(n.Claims), "+")
		default:
			return op + fmt.Sprint(len(n.ArchivedTaskIDs))
		}
	}), ", ")
}

func TestTaskFilters(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	boss := w.register("boss").profile("dev").profile("ops")
	goal := boss.goal("g", "")
	want := map[string]string{
		`"othersOnly":true`:                         "dispatch a, dispatch b, dispatch c, claim a, complete a, cancel b, archive 1",
		`"status":"pending"`:                        "dispatch a, dispatch b, dispatch c",
		`"status":"done"`:                           "complete a",
		`"profileSlug":"OPS"`:                       "dispatch b, cancel b",
		`"ownProfile":true,"status":"pending"`:      "dispatch b",
		`"goalId":"` + goal + `"`:                   "dispatch a, claim a, complete a, archive 1",
		`"taskId":"` + unusedID + `"`:               "dispatch c",
		`"assignedAgentId":"ann"`:                   "claim a, complete a, archive 1",
		`"assignedAgentId":"ops","ownProfile":true`: "",
		`"ownDispatch":true`:                        "",
	}
	watchers := map[string]agent{}
	for filter := range want {
		watchers[filter] = w.register(filter, `{"profileSlug":"ops"}`).do("watch", `{"kind":"tasks",%s}`, filter)
	}
	ann := w.register("ann", `{"profileSlug":"dev"}`).do("watch", `{"kind":"tasks","othersOnly":true}`)
	boss.do("watch", `{"kind":"tasks","ownDispatch":true,"status":"cancelled"}`)

	a, b := boss.dispatch(`{"title":"a","goalId":%q,"profileSlug":"dev"}`, goal), boss.dispatch(`{"title":"b","profileSlug":"ops"}`)
	boss.dispatch(`{"title":"c","taskId":%q}`, unusedID)
	ann.move("claim_task", a)
	ann.move("complete_task", a)
	boss.move("cancel_task", b)
	ann.do("archive_tasks")
	for filter, watcher := range watchers {
		assert.Equal(t, want[filter], watcher.heard(), filter)
	}
	assert.Equal(t, "dispatch a, dispatch b, dispatch c, cancel b", ann.heard())
	assert.Equal(t, "cancel b", boss.heard())
}

func TestWatcherNeverSeesAMemoryThatItCouldNotRead(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	const all = `{"kind":"memory"}`
	ann := w.register("ann").join("ops").do("watch", all)
	member := w.register("member").join("ops").do("watch", all)
	stranger := w.register("stranger").do("watch", all)
	leaver := w.register("leaver").join("ops").do("watch", `{"kind":"memory","channelId":"ops"}`).do("leave_channel", `{"channelId":"ops"}`)
	picky := w.register("picky").join("ops").do("watch", `{"kind":"memory","key":"db.*","scope":"workspace"}`).
		do("watch", `{"kind":"memory","key":"k"}`)
	for _, scope := range []string{"agent", "channel", "workspace"} {
		ann.remember(scope, "db.host", "v")
	}
	ann.do("resolve_memory", `{"scope":"channel","channelId":"ops","key":"k","chosenValue":"v"}`)
	for range 2 {
		ann.do("delete_memory", `{"scope":"workspace","key":"db.host"}`)
	}
	assert.Equal(t, "set agent:db.host, set channel:db.host, set workspace:db.host, resolve channel:k, delete workspace:db.host",
		ann.heard())
	assert.Equal(t, "set channel:db.host, set workspace:db.host, resolve channel:k, delete workspace:db.host", member.heard())
	assert.Equal(t, "set workspace:db.host, delete workspace:db.host", stranger.heard())
	assert.Equal(t, "set workspace:db.host, resolve channel:k, delete workspace:db.host", picky.heard())
	assert.Empty(t, leaver.heard())
}

func TestClaimsAreWatchedByOverlap(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	bob := w.register("bob").do("watch", `{"kind":"claims","files":["src/**/*.go"]}`).do("watch", `{"kind":"claims","files":["src/a.go"]}`)
	w.register("ann").do("claim_files", `{"files":["src/a.*","src/b.go","README.md"]}`).do("claim_files", `{"files":["x.md"]}`).
		do("release_files", `{"files":["src/b.go","x.md"]}`).do("deactivate_agent")
	assert.Equal(t, "claim ann src/a.*+ann src/b.go, release ann src/b.go, deactivate ann src/a.*", bob.heard())
}

func TestOneShortNoticeForAllOfAnAgentsWatches(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	bob := w.register("bob").do("watch", `{"kind":"tasks","watchId":"a","ttlSeconds":5}`).
		do("watch", `{"kind":"tasks","watchId":"b","priority":"steering","ttlSeconds":9}`)
	long := strings.Repeat("x", 100_000)
	assert.Equal(t, long, do[abi.TaskResult](w.register("ann"), "dispatch_task", `{"title":"t","description":%q}`, long).Task.Description)
	assert.Equal(t, "macp.tasks|application/json|2|9", w.sql.Value(`SELECT type, content_type, priority, ttl_seconds FROM messages`))
	n := bob.notices()[0]
	assert.Equal(t, "[a b] ann true 200", fmt.Sprint(n.WatchIDs, " ", n.AgentID, " ", n.Shortened, " ", len(n.Task.Description)))
}

func TestNoticeAtAFullQueueIsADeadLetter(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	ann := w.register("ann")
	w.register("full", `{"maxPendingMessages":1}`).do("watch", `{"kind":"tasks","priority":3}`)
	roomy := w.register("roomy").do("watch", `{"kind":"tasks"}`)
	ann.do("send_direct", `{"destinationAgentId":"full","content":"stays","priority":0}`).dispatch(`{"title":"t"}`)
	assert.Equal(t, "dispatch t", roomy.heard())
	assert.Equal(t, "stays|queued",
		w.sql.Value(`SELECT content, state FROM messages WHERE destination_agent_id = 'full' AND state <> 'dropped'`))
	assert.Equal(t, "full|queue_full|macp.tasks",
		w.sql.Value(`SELECT agent_id, reason, type FROM macp_host_dead_letters JOIN messages USING (delivery_id)`))
}

func TestNoticeCommitsWithItsChange(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	ann, bob := w.register("ann"), w.register("bob").do("watch", `{"kind":"tasks"}`)
	laterFailure := abi.Errorf(abi.ErrInvalid, "a later effect")
	err := w.dispatcher.Bus.Write(t.Context(), func(t *bus.Tx) error {
		if _, err := workspace.DispatchTask(t, ann.Caller, &abi.DispatchTaskInput{Title: "undone", Priority: "P2"}); err != nil {
			return err
		}
		return laterFailure
	})
	require.Same(t, laterFailure, err)
	ann.dispatch(`{"title":"kept"}`)
	assert.Equal(t, "dispatch kept", bob.heard())
	assert.Equal(t, "kept", w.sql.Value(`SELECT title FROM macp_ext_tasks`))
}

func TestBacklogComesAsFarAsThereIsRoomAndAgainOnlyIfSomeWasMissed(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	ann := w.register("ann")
	for _, priority := range []string{"P2", "P0", "P3", "P1", "P3"} {
		ann.dispatch(`{"title":%q,"priority":%[1]q}`, priority)
	}
	const watch = `{"kind":"tasks","status":"pending","backlog":true}`
	bob := w.register("bob", `{"maxPendingMessages":3}`).do("watch", watch)
	assert.Equal(t, "watch P0, watch P1, watch P2", bob.heard())
	assert.Equal(t, "1", w.sql.Value(`SELECT count(*) FROM audit_log WHERE event_type = 'message.reject'`))
	cat := w.register("cat").do("watch", watch)
	cat.heard()
	assert.Empty(t, cat.do("watch", watch).heard())

	finish := func(priority string) {
		w.sql.Run(`UPDATE macp_ext_tasks SET status = 'done' WHERE priority <= ?`, priority)
	}
	catchUp := func() string {
		require.NoError(t, w.dispatcher.Bus.Write(t.Context(), func(t *bus.Tx) error { return workspace.CatchUp(t, "bob") }))
		return bob.heard()
	}
	finish("P0")
	assert.Equal(t, "watch P1, watch P2, watch P3", catchUp())
	assert.Empty(t, catchUp(), "it took none of them")
	for range 4 {
		ann.dispatch(`{"title":"new"}`)
	}
	assert.Equal(t, "dispatch new, dispatch new, dispatch new", bob.heard())
	finish("P2")
	assert.Equal(t, "watch P3, watch P3", bob.do("watch", watch).heard())
	assert.Empty(t, catchUp())
}

func TestWatchEndsWithUnwatchOrItsSession(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	watching := func(id string) agent { return w.register(id).do("watch", `{"kind":"tasks","watchId":"w"}`) }
	unwatched := watching("unwatched")
	assert.JSONEq(t, `{"removed":true}`, unwatched.json("unwatch", `{"watchId":"w"}`))
	assert.JSONEq(t, `{"removed":false}`, unwatched.json("unwatch", `{"watchId":"w"}`))
	watching("left").do("deregister").do("register")
	w.register(watching("replaced").AgentID)
	watching("taken")
	w.sql.Run(`UPDATE sessions SET session_id = 'of another program' WHERE agent_id = 'taken'`)
	watching("same session").do("register").dispatch(`{"title":"t"}`)
	assert.Equal(t, "same session", w.sql.Value(`SELECT destination_agent_id FROM messages`))

	for i := range 256 {
		unwatched.do("watch", `{"kind":"memory","key":"%d"}`, i)
	}
	unwatched.do("watch", `{"kind":"memory","key":"0"}`).refused(abi.ErrTooLarge, "watch", `{"kind":"tasks"}`)
}

func TestFiltersThatCannotMatchAreRefused(t *testing.T) {
	t.Parallel()
	ann := newWorld(t).register("ann")
	for field, filter := range map[string]string{"taskId": `"nope"`, "goalId": `" "`, "assignedAgentId": `"ann","status":"pending"`} {
		assert.Equal(t, field, ann.refused(abi.ErrInvalid, "watch", `{"kind":"tasks",%q:%s}`, field, filter)["field"])
	}
	assert.Equal(t, "goalId", ann.refused(abi.ErrInvalid, "archive_tasks", `{"goalId":""}`)["field"])
}
