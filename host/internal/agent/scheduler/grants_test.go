package scheduler_test

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/host/internal/ops"
	"github.com/macp-host/macp-host/host/internal/ops/admin"
	"github.com/macp-host/macp-host/host/internal/ops/audit"
	"github.com/macp-host/macp-host/host/internal/plugin/testguest"
	"github.com/macp-host/macp-host/internal/shape"
	"github.com/macp-host/macp-host/internal/testenv"
)

// free is all that needs no grant. To add to it is to widen the sandbox. An ask needs the grant of the send that it makes.
var free = strings.Fields(`register deregister leave_channel poll ack message_status wait unwatch
	state_get state_set state_delete state_list schedule unschedule
	cancel history_read history_append conversation_get conversation_set steer ask answer idempotency_key`)

// validInput fills in the required fields.
func validInput(t reflect.Type) object {
	input := object{}
	for _, f := range shape.Fields(t) {
		switch {
		case f.Key == "channelId" && !strings.Contains(t.Name(), "Memor"):
			input[f.Key] = "ops"
		case !f.Required:
		case f.Format == "uuid":
			input[f.Key] = "00000000-0000-4000-8000-000000000000"
		case f.Enum != nil:
			input[f.Key] = f.Enum[0]
		case f.Type == reflect.TypeFor[[]string]():
			input[f.Key] = []string{"x"}
		default:
			input[f.Key] = "x"
		}
	}
	return input
}

func TestNoGrantIsRefusedEveryOperationThatNeedsOne(t *testing.T) {
	t.Parallel()
	r := withNeighbour(t)
	var data texts
	var imports string
	var guarded []abi.Operation
	for _, op := range abi.Operations() {
		require.Equal(t, slices.Contains(free, op.Name), op.Grant == abi.GrantNone, op.Name)
		require.NotEmpty(t, op.Grant, op.Name)
		if op.Grant != abi.GrantNone {
			guarded = append(guarded, op)
			imports += data.block(string(shape.Encode(validInput(op.Input)))) + "call $" + op.Import + " call $log_info"
		}
	}
	before := r.sql.Value(`SELECT count(*) FROM audit_log WHERE event_type LIKE 'channel.%'`)
	r.provoke("importer", data.guest(imports), config.Entry{})
	assert.Equal(t, len(guarded), r.log.Count(`agent=importer text="{\"error\":{\"reasonCode\":\"MACP_ERR_FORBIDDEN\"`))

	r.load("effector", testguest.Wasm(t, "puppet"), limits(abi.Limits{MaxAttempts: 1}))
	token, err := r.Tokens.Create(t.Context(), admin.TokenRequest{AgentID: "remote"})
	require.NoError(t, err)
	remote, err := r.Tokens.Authenticate(t.Context(), token.Token)
	require.NoError(t, err)
	for _, op := range guarded {
		needs := "it needs permissions." + string(op.Grant)
		assert.Contains(t, r.recorded("importer", audit.Refusal, op.Name+" ").Outcome, needs)

		r.tell("effector", does(op.Name, Op{Op: op.Name, Input: validInput(op.Input)}), notify)
		if !op.Effect {
			needs = "cannot be an effect"
		}
		assert.Contains(t, r.failure().Error, needs, op.Name)
		r.recorded("effector", audit.Refusal, needs)

		request, err := ops.Parse(op.Name, shape.Encode(validInput(op.Input)))
		require.NoError(t, err)
		_, err = r.Ops.Do(t.Context(), *remote, request)
		require.ErrorIs(t, err, abi.ErrForbidden, op.Name)
	}
	assert.Len(t, r.entries("remote"), len(guarded))
	assert.Equal(t, before, r.sql.Value(`SELECT count(*) FROM audit_log WHERE event_type LIKE 'channel.%'`))
	r.neighbourAnswers()
}

func TestReadGrantShowsItsFilesAndNothingElse(t *testing.T) {
	t.Parallel()
	r := withNeighbour(t)
	outside := testenv.WriteFiles(t, t.TempDir(), map[string]string{"secret.go": "hidden"})
	// The bus itself lies in the granted folder.
	repo := testenv.WriteFiles(t, filepath.Dir(r.options.DB), map[string]string{
		"a.go": "package a", "a/b.go": "", "a-b.go": "", "z/[id]/é.go": "", "notes.txt": "text",
		".env": "hidden", ".git/x.go": "hidden", "a/.x.go": "hidden", "macp.yaml": "hidden", "bus.db-token": "hidden",
	})
	for name, target := range map[string]string{
		"out.go": outside + "/secret.go", "outdir": outside, "up": "..", "env.go": ".env", "git": ".git", "same.go": "a.go",
	} {
		require.NoError(t, os.Symlink(target, filepath.Join(repo, name)))
	}
	require.NoError(t, os.Link(filepath.Join(repo, "bus.db-token"), filepath.Join(repo, "alias.go")))
	socket, err := new(net.ListenConfig).Listen(t.Context(), "unix", filepath.Join(repo, "s.go"))
	require.NoError(t, err)
	defer socket.Close()
	r.puppet("p", config.Entry{Permissions: &abi.Permissions{Direct: []string{"witness"}, Read: map[string]abi.Folder{
		"go": {Path: repo, Include: []string{"**/*.go"}}, "all": {Path: repo},
	}}})
	list := func(input object) string {
		var reply struct{ OK abi.ListFilesResult }
		require.NoError(t, json.Unmarshal([]byte(r.replies("p", Op{Op: "list_files", Input: input})[0]), &reply))
		return fmt.Sprint(reply.OK.Files, reply.OK.More)
	}
	assert.Equal(t, "[{a-b.go 0} {a.go 9} {a/b.go 0} {notes.txt 4} {z/[id]/é.go 0}] false", list(object{"root": "all"}))
	assert.Equal(t, "[{a-b.go 0} {a.go 9}] true", list(object{"root": "go", "limit": 2}))
	assert.Equal(t, "[{a/b.go 0} {z/[id]/é.go 0}] false", list(object{"root": "go", "limit": 2, "after": "a.go"}))
	assert.Equal(t, "[{z/[id]/é.go 0}] false", list(object{"root": "go", "glob": "*/[id]/?.go", "after": "z/["}))
	assert.Equal(t, "[] false", list(object{"root": "all", "glob": "../**"}))

	read := func(root, path string, extras ...object) string {
		input := append(extras, object{})[0]
		input["root"], input["path"] = root, path
		return r.replies("p", Op{Op: "read_file", Input: input})[0]
	}
	assert.JSONEq(t, `{"ok":{"contentBase64":"cGFja2FnZSBh","size":9}}`, read("go", "x"+strings.Repeat("/", 2000)+"../a.go"))
	assert.JSONEq(t, `{"ok":{"contentBase64":"YWNr","size":9}}`, read("go", "a.go", object{"offset": 1, "length": 3}))
	assert.JSONEq(t, `{"ok":{"contentBase64":"","size":9}}`, read("go", "a.go", object{"offset": 1 << 50}))
	assert.Contains(t, read("go", "missing.go"), "MACP_ERR_NOT_FOUND")
	assert.Contains(t, read("all", "a"), "is a folder")
	assert.Contains(t, read("other", "a.go"), `root \"other\" is not granted`)
	assert.Contains(t, read("go", "notes.txt"), "MACP_ERR_FORBIDDEN")
	for _, path := range []string{
		"../" + filepath.Base(outside) + "/secret.go", "a/../../x", outside + "/secret.go",
		"out.go", "outdir/secret.go", "up/x", "env.go", "git/x.go", "same.go",
		".env", ".missing", ".git/x.go", "a/.x.go", "a/../.env",
		"macp.yaml", "bus.db", "bus.db-wal", "bus.db-token", "bus.db-host.lock", "alias.go", "s.go",
	} {
		assert.Contains(t, read("all", path), "MACP_ERR_FORBIDDEN", path)
		r.recorded("p", audit.Refusal, "read_file all "+path+":")
	}
	assert.NotEmpty(t, r.recorded("p", audit.File, "read_file go a.go: ok, of 9 bytes").DeliveryID)
	r.neighbourAnswers()
}

func TestRecordedReadsAreSlowedAndLeaveTheWritesAlone(t *testing.T) {
	t.Parallel()
	r := withNeighbour(t)
	repo := testenv.WriteFiles(t, t.TempDir(), map[string]string{"a": ""})
	grant := &abi.Permissions{Direct: []string{"witness"}, Read: map[string]abi.Folder{"repo": {Path: repo}}}
	for level, read := range map[string]Op{
		"standard": {Op: "read_file", Input: object{"root": "repo", "path": "a"}},
		"full":     {Op: "state_get", Input: object{"key": "k$n"}},
	} {
		r.puppet(level, config.Entry{Permissions: grant, Audit: level, Limits: abi.Limits{WritesPerSecond: new(20)}})
		assert.JSONEq(t, `{"ok":{}}`, r.replies(level, times(40, read), set("k", 1))[1])
		r.recorded(level, audit.Limit, "a read waits")
	}
}

func TestRevokedTokensWaitingPollGetsNoMessages(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	first, err := r.Tokens.Create(t.Context(), admin.TokenRequest{AgentID: "bob"})
	require.NoError(t, err)
	bob, err := r.Tokens.Authenticate(t.Context(), first.Token)
	require.NoError(t, err)
	_, err = r.Tokens.Create(t.Context(), admin.TokenRequest{AgentID: "bob"})
	require.NoError(t, err)
	polled := make(chan error)
	go func() {
		_, err := ops.Typed[abi.PollResult](t.Context(), r.Ops, *bob, "poll", abi.PollInput{WaitMs: 60_000})
		polled <- err
	}()
	testenv.Until(t, "the poll has registered", func() bool {
		return r.sql.Value(`SELECT state FROM sessions WHERE agent_id = 'bob'`) == "active"
	})
	require.NoError(t, r.Tokens.Revoke(t.Context(), first.Token))
	r.say("bob", "for the new token")
	require.ErrorIs(t, <-polled, abi.ErrForbidden)
}
