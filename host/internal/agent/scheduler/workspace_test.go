package scheduler_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/host/internal/plugin/catalog"
	"github.com/macp-host/macp-host/host/internal/plugin/lifecycle"
	"github.com/macp-host/macp-host/host/internal/plugin/testguest"
	"github.com/macp-host/macp-host/internal/testenv"
)

func withWorkspace(access abi.WorkspaceAccess) config.Entry {
	return config.Entry{Permissions: &abi.Permissions{Direct: []string{"*"}, Workspace: access}}
}

func TestWorkspaceEffectsCommitTogetherOrNotAtAll(t *testing.T) {
	t.Parallel()
	const goalID = "00000000-0000-4000-8000-000000000001"
	r := newRig(t)
	entry := withWorkspace(abi.WorkspaceAccess{Goals: "write", Tasks: "write", Memory: "read"})
	entry.Limits.MaxAttempts = 1
	r.puppet("p", entry)
	r.Start()
	plan := []Op{
		{Op: "create_goal", Input: object{"type": "mission", "title": "g", "goalId": goalID}},
		{Op: "dispatch_task", Input: object{"title": "t", "goalId": goalID}},
	}
	r.tell("p", does("a", append(plan, Op{Op: "delete_memory", Input: object{"scope": "agent", "key": "k"}})...), notify)
	assert.Contains(t, r.failure().Error, "permissions.workspace.memory: write")
	r.tell("p", does("b", Op{Op: "register_vault", Input: object{"path": "."}}), notify)
	assert.Contains(t, r.failure().Error, "cannot be an effect")
	r.tell("p", does("c", Op{Op: "register", Input: object{"profileSlug": "admin"}}), notify)
	assert.Contains(t, r.failure().Error, "agent.profileSlug")

	r.tell("p", does("d", append(plan, send("ann", "committed"))...))
	r.hears("ann", "committed")
	assert.Equal(t, goalID, r.sql.Value(`SELECT goal_id FROM macp_ext_tasks`))
}

func TestDeactivatingStopsAPluginAfterItsCall(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.puppet("p", withWorkspace(abi.WorkspaceAccess{Awareness: "write", Files: "write"}))
	r.Start()
	r.tell("p", does("a", Op{Op: "claim_files", Input: object{"files": []string{"a"}}}, Op{Op: "deactivate_agent"}, send("ann", "bye")))
	r.hears("ann", "bye")
	r.awaitState("p", "stopped")
	const status = `SELECT status, release_reason FROM macp_ext_agent_state JOIN macp_ext_file_claims USING (agent_id)`
	assert.Equal(t, "inactive|deactivated", r.sql.Value(status))
	require.NoError(t, r.Plugins.EnableAgent(t.Context(), "p"))
	assert.Equal(t, "active|deactivated", r.sql.Value(status))
}

func TestEachLoadFitsWatchesToTheManifestAndTheGrant(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	load := func(entry config.Entry, watches ...abi.WatchInput) error {
		r.restart()
		plugin, err := catalog.Read(testguest.Wasm(t, "puppet"))
		for _, w := range watches {
			w.Priority, w.TTLSeconds = new(abi.Info), 60
			plugin.Manifest.Watches = append(plugin.Manifest.Watches, w)
		}
		return r.Plugins.Load(t.Context(), lifecycle.Candidate{ID: "p", Plugin: plugin, Err: err, Entry: entry, Approved: true})
	}
	watches := func() string { return r.sql.Value(`SELECT watch_id FROM macp_host_watches ORDER BY 1`) }
	both := withWorkspace(abi.WorkspaceAccess{Tasks: "read", Memory: "read"})
	r.puppet("p", both)
	r.Start()
	r.tell("p", does("a", Op{Op: "watch", Input: object{"kind": "memory", "watchId": "own"}}, send("ann", "watching")))
	r.hears("ann", "watching")
	r.do("ann", "dispatch_task", object{"title": "waiting"})

	for range 2 {
		require.NoError(t, load(both, abi.WatchInput{Kind: "tasks", WatchID: "old", Backlog: true}))
		assert.Equal(t, "old own|1", watches()+"|"+r.pending("p"))
	}
	require.NoError(t, load(withWorkspace(abi.WorkspaceAccess{Tasks: "read"}), abi.WatchInput{Kind: "tasks", WatchID: "new"}))
	assert.Equal(t, "new", watches())
	require.ErrorContains(t, load(both, abi.WatchInput{Kind: "tasks", OwnProfile: true}), "needs agent.profileSlug")
	require.ErrorContains(t, load(both, abi.WatchInput{Kind: "claims"}), "permissions.workspace.files: read")
	require.ErrorContains(t, load(both, abi.WatchInput{Kind: "tasks", Key: "k"}), "watches[0]: key is a filter for memory")
}

func TestPluginCatchesUpOnABacklogLargerThanItsQueue(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	for range 8 {
		r.do("ann", "dispatch_task", object{"title": "t"})
	}
	plugin, err := catalog.Read(testguest.Build(t, "examples/guide/writer"))
	plugin.Manifest.Watches[0].OwnProfile = false
	entry := config.Entry{Agent: abi.AgentSettings{MaxPendingMessages: 3}}
	require.NoError(t, r.Plugins.Load(t.Context(), lifecycle.Candidate{ID: "p", Plugin: plugin, Err: err, Entry: entry, Approved: true}))
	r.Start()
	testenv.Until(t, "all are taken", func() bool {
		return r.sql.Value(`SELECT count(*) FROM macp_ext_tasks WHERE status = 'blocked'`) == "8"
	})
}
