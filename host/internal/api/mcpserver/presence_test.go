//go:build unix

package mcpserver_test

import (
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/api/assistant"
	"github.com/macp-host/macp-host/internal/testcli"
	"github.com/macp-host/macp-host/internal/testenv"
)

const shortLease = "--assistant-lease=2s"

// suspend stops a process as a closed lid would, but not while it holds the file's lock.
func suspend(p *testcli.Project, process *os.Process) {
	p.Helper()
	db := testenv.OpenSQL(p, p.DB())
	db.Run(`BEGIN IMMEDIATE`)
	defer db.Run(`ROLLBACK`)
	require.NoError(p, process.Signal(syscall.SIGSTOP))
	var status syscall.WaitStatus
	_, err := syscall.Wait4(process.Pid, &status, syscall.WUNTRACED, nil)
	require.NoError(p, err)
}

func (c *client) sleep() { suspend(c.Project, c.cmd.Process) }

// pollUntilNote polls until there is a note. A note from a heartbeat can miss a call that runs at the same time.
func (c *client) pollUntilNote() (r result) {
	c.Helper()
	testenv.Until(c, "there is a note", func() bool {
		r = c.ok("macp_poll", nil)
		return r.notes() != ""
	})
	return r
}

func TestStem(t *testing.T) {
	for name, want := range map[string]string{
		"claude-code": "claude", "Claude Desktop": "claude", "cursor-vscode": "cursor", "Visual Studio Code - Insiders": "vscode",
		"mcp-inspector": "inspector", "macp:host": "macp", "": "assistant", "助手": "assistant",
	} {
		assert.Equal(t, want, assistant.Stem(name), name)
	}
}

func TestIDsAreDistinctAndReused(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	p.OK("tokens", "create", "claude-2")
	first := join(p, "claude-code")
	join(p, "claude-code")
	join(p, "Cursor")
	assert.Equal(t, "claude-1 claude-3 cursor-1", active(p), "a token's id is kept for it")
	first.quit()
	assert.Equal(t, "claude-3 cursor-1", active(p))
	assert.Contains(t, join(p, "claude-code").ok("macp_register", nil).text, `"agentId":"claude-1"`)
}

func TestDeadAssistantLapsesAndOthersAreLeftAlone(t *testing.T) {
	t.Parallel()
	for _, sweeper := range []string{"another assistant", "a host"} {
		t.Run(sweeper, func(t *testing.T) {
			t.Parallel()
			p := testcli.New(t)
			p.OK("call", "claim_files", `{"files":["theirs.go"]}`, "--as", "script")
			ann := as(p, "ann", shortLease)
			ann.ok("macp_ext_claim_files", object{"files": []string{"hers.go"}})
			require.NoError(t, ann.cmd.Process.Kill())
			if sweeper == "a host" {
				p.Serve(shortLease)
				awaitActive(p, "script")
			} else {
				as(p, "bob", shortLease)
				awaitActive(p, "bob script")
			}
			locks := p.OK("call", "list_locks", "--as", "script")
			assert.Contains(t, locks, "theirs.go")
			assert.NotContains(t, locks, "hers.go")
		})
	}
}

func TestIdleAssistantRenewsItsLease(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	as(p, "ann", shortLease)
	db := testenv.OpenSQL(t, p.DB())
	const query = `SELECT * FROM macp_host_assistants`
	first := db.Value(query)
	testenv.Until(t, "the lease is renewed", func() bool { return db.Value(query) != first })
	assert.Equal(t, "ann", active(p))
}

func TestSleeperComesBackAndIsToldWhatItLost(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	ann, bob := as(p, "ann", shortLease), as(p, "bob", shortLease)
	ann.ok("macp_ext_claim_files", object{"files": []string{"a.go", "b/**"}})
	ann.ok("macp_join_channel", object{"channelId": "ops"})
	ann.ok("macp_ext_watch", object{"kind": "tasks"})
	bob.send("ann", "before", nil)
	ann.sleep()
	awaitActive(p, "bob")
	bob.ok("macp_ext_claim_files", object{"files": []string{"a.go"}, "exclusive": true})

	require.NoError(t, ann.cmd.Process.Signal(syscall.SIGCONT))
	awaitActive(p, "ann bob")
	r := ann.pollUntilNote()
	assert.Contains(t, r.text, "before")
	assert.Contains(t, r.notes(), "lapsed")
	assert.ElementsMatch(t, []string{"a.go", "b/**"}, r.notice.LostClaims)
	assert.Empty(t, ann.ok("macp_poll", nil).notice.LostClaims, "it is told once")
	assert.Contains(t, bob.ok("macp_join_channel", object{"channelId": "ops"}).text, `["ann"]`)
	bob.ok("macp_ext_dispatch_task", object{"title": "Sweep up"})
	assert.Contains(t, ann.ok("macp_poll", nil).text, "Sweep up")
}

func TestSleepersIDIsKeptForAWhile(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	first, second := join(p, "claude-code", shortLease), join(p, "claude-code", shortLease)
	bob := as(p, "bob", shortLease)
	bob.send("claude-1", "for the first", nil)
	first.sleep()
	second.sleep()
	awaitActive(p, "bob")
	testenv.OpenSQL(t, p.DB()).Run(`UPDATE macp_host_assistants SET until_ms = until_ms - 4 * 86400000 WHERE agent_id = 'claude-2'`)
	assert.Contains(t, join(p, "claude-code").ok("macp_register", nil).text, `"agentId":"claude-2"`)

	require.NoError(t, second.cmd.Process.Signal(syscall.SIGCONT))
	assert.Contains(t, second.pollUntilNote().notes(), `Yours is "claude-3"`)
	require.NoError(t, first.cmd.Process.Signal(syscall.SIGCONT))
	assert.Contains(t, first.ok("macp_poll", nil).text, "for the first")
	first.ok("macp_deregister", nil)
	assert.Contains(t, join(p, "claude-code").ok("macp_register", nil).text, `"agentId":"claude-4"`, "the first still runs")
}

func TestAssistantComesBackWhenTheBorrowerOfItsIDLeaves(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	ann := as(p, "ann")
	ann.ok("macp_join_channel", object{"channelId": "ops"})
	ann.ok("macp_ext_claim_files", object{"files": []string{"a.go"}})
	borrower := as(p, "ann")
	assert.Contains(t, borrower.ok("macp_poll", nil).notes(), "with its file claims")
	borrower.quit()
	awaitActive(p, "ann")
	assert.Contains(t, as(p, "bob").ok("macp_join_channel", object{"channelId": "ops"}).text, `["ann"]`)
	assert.Equal(t, []string{"a.go"}, ann.pollUntilNote().notice.LostClaims)
}

func TestEndedSessionStaysEndedUntilItRegisters(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	ann := as(p, "ann")
	for _, end := range []func(){
		func() { ann.ok("macp_deregister", nil) },
		func() { ann.ok("macp_ext_deactivate_agent", nil) },
		func() { p.OK("agents", "end", "ann") },
	} {
		end()
		assert.Contains(t, ann.refused(abi.ErrSessionUnknown, "macp_poll", nil), "macp_register")
		assert.Empty(t, active(p))
		ann.ok("macp_register", nil)
		ann.ok("macp_poll", nil)
	}
}

func TestM1_OnlyTheRecipientAcknowledges(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	ann, bob := as(p, "ann"), as(p, "bob")
	delivery := object{"deliveryId": ann.send("bob", "hello", nil).DeliveryIDs[0]}
	ann.refused(abi.ErrDeliveryNotFound, "macp_ack", delivery)
	assert.Len(t, bob.poll(nil), 1)
	bob.ok("macp_ack", delivery)
	assert.Empty(t, bob.poll(nil))
}

func TestM2_ReplacedProcessChangesNothing(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string][]string{"a new session": nil, "the same session id": {"--session-id=fixed"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := testcli.New(t)
			old := as(p, "ann", flags...)
			old.ok("macp_ext_claim_files", object{"files": []string{"a.go"}})
			current := as(p, "ann", flags...)
			assert.Contains(t, old.refused(abi.ErrSessionUnknown, "macp_register", nil), "another process")
			old.quit()
			assert.Contains(t, as(p, "bob").ok("macp_join_channel", nil).text, `["ann"]`)
			assert.Contains(t, current.ok("macp_ext_list_locks", nil).text, "a.go")
		})
	}
}
