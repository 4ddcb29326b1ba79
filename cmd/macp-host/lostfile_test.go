//go:build unix

package main

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/internal/testcli"
	"github.com/macp-host/macp-host/internal/testenv"
)

// shell runs a script in the project, with its database's path in $DB.
func shell(p *testcli.Project, script string) {
	p.Helper()
	out, err := p.Command("sh", "-ec", "DB=.macp/team.macp.db; "+script).CombinedOutput()
	require.NoError(p, err, "%s", out)
}

// messagesIn checks a file, and lists the contents of its messages.
func messagesIn(p *testcli.Project, db string) string {
	p.Helper()
	assert.Contains(p, p.OK("db", "check", "--db", db), "is sound")
	return testenv.OpenSQL(p, db).Value(`SELECT group_concat(content, ' ' ORDER BY rowid) FROM messages`)
}

// serveAfterBackups leaves the message "old" in backup.db and copy.db, and a host that has confirmed "new" too.
func serveAfterBackups(t *testing.T) *testcli.Process {
	p := testcli.New(t)
	p.Env = append(p.Env, "MACP_CACHE_DIR="+t.TempDir())
	p.OK("call", "register", "--as", "bob")
	p.OK("send", "bob", "old")
	p.OK("db", "backup", "backup.db")
	shell(p, "cp $DB copy.db")
	p.OK("call", "state_set", `{"key":"filler","value":"`+strings.Repeat("x", 50_000)+`"}`)
	host := p.Serve()
	host.As("ann").Send("bob", abi.Draft{Content: "new"})
	return host
}

func TestHostConfirmsNothingOnceItsFilesAreGone(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		script, cause string
		// file is where the bus is afterwards, and messages is what that file holds.
		file, messages string
		rescued        bool
	}{
		{script: "rm $DB", cause: "deleted or moved", rescued: true},
		{script: "rm -r .macp", cause: "deleted or moved", rescued: true},
		{script: "mv $DB moved.db", cause: "deleted or moved", file: "moved.db", messages: "old new", rescued: true},
		{script: "mv backup.db $DB", cause: "replaced", file: ".macp/team.macp.db", messages: "old", rescued: true},
		{script: "mv copy.db $DB", cause: "replaced", file: ".macp/team.macp.db", messages: "old", rescued: true},
		{script: "cp backup.db $DB", cause: "overwritten", file: ".macp/team.macp.db", messages: "old"},
		{script: "cp copy.db $DB", cause: "overwritten", file: ".macp/team.macp.db", messages: "old"},
		{script: "rm $DB-wal", cause: "-wal", file: ".macp/team.macp.db", messages: "old new", rescued: true},
		{script: "rm $DB-shm", cause: "-shm", file: ".macp/team.macp.db", messages: "old new", rescued: true},
		{script: "mv .macp elsewhere", cause: "folder was moved", file: "elsewhere/team.macp.db", messages: "old new"},
	} {
		t.Run(c.script, func(t *testing.T) {
			t.Parallel()
			host := serveAfterBackups(t)
			p, token := host.Project, host.Token()
			shell(p, c.script)

			for op, input := range map[string]string{"send_direct": direct("bob", "lost"), "list_agents": "{}", "poll": "{}"} {
				url := host.URL() + "/v1/ops/" + op
				status, body := testcli.Request(t.Context(), http.DefaultClient, http.MethodPost, url, token, "ann", input)
				require.Equal(t, http.StatusServiceUnavailable, status, body)
				assert.Contains(t, body, c.cause)
				assert.Contains(t, body, "start it again")
			}
			status, _ := testcli.Request(t.Context(), http.DefaultClient, http.MethodGet, host.URL()+"/readyz", "", "", "")
			assert.Equal(t, http.StatusServiceUnavailable, status)
			assert.Equal(t, 1, host.Stop(syscall.SIGTERM))
			assert.Regexp(t, "level=ERROR .*"+c.cause, host.Printed.String())

			if c.file != "" {
				assert.Equal(t, c.messages, messagesIn(p, filepath.Join(p.Dir, c.file)))
			}
			saved := regexp.MustCompile(`saved to (\S+\.db)`).FindStringSubmatch(host.Printed.String())
			require.Equal(t, c.rescued, saved != nil)
			if c.rescued {
				assert.Equal(t, "old new", messagesIn(p, saved[1]))
			}
		})
	}
}

func TestIdleHostNoticesThatItsFileIsGone(t *testing.T) {
	t.Parallel()
	host := serveAfterBackups(t)
	shell(host.Project, "rm $DB")
	host.Printed.Await(t, "deleted or moved")
}

func TestBackupIgnoresTheLogOfTheFileThatItReplaced(t *testing.T) {
	t.Parallel()
	for name, signal := range map[string]syscall.Signal{"after a crash": syscall.SIGKILL, "before the host notices": syscall.SIGSTOP} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			host := serveAfterBackups(t)
			p := host.Project
			require.NoError(t, host.Cmd.Process.Signal(signal))
			_, err := syscall.Wait4(host.Cmd.Process.Pid, nil, syscall.WUNTRACED, nil)
			require.NoError(t, err)
			shell(p, "mv backup.db $DB")
			assert.Equal(t, "old", messagesIn(p, p.DB()))
		})
	}
}

func TestSecondHostIsRefusedAfterTheLockFileWasDeleted(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	host := p.Serve()
	shell(p, "rm $DB-host.lock")
	second := p.Start(testcli.Binary, "serve")
	testenv.Until(t, "the second host is refused or ready", func() bool {
		return second.Printed.Count("another host holds")+second.Printed.Count("msg=ready") > 0
	})
	assert.Contains(t, second.Printed.String(), "another host holds")

	shell(p, "rm $DB-host.json")
	testenv.Until(t, "commands can find the host again", func() bool {
		info, _ := os.ReadFile(p.DB() + "-host.json")
		return strings.Contains(string(info), host.URL())
	})
}

func TestHostGivesWayToOneThatTookItsDeletedLock(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	first := p.Serve()
	require.NoError(t, first.Cmd.Process.Signal(syscall.SIGSTOP))
	shell(p, "rm $DB-host.*")
	second := p.Serve()
	assert.Equal(t, 1, first.Stop(syscall.SIGCONT))
	assert.Contains(t, first.Printed.String(), "another host holds")
	assert.Contains(t, p.Read(".macp/team.macp.db-host.json"), second.URL())
}

func TestNotReadyWhileTheDiskIsFull(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	host := p.Start("sh", "-c", `ulimit -f 2048 && exec "$0" serve`, testcli.Binary)
	host.Printed.Await(t, "msg=ready")
	host.As("bob").Call("register", abi.RegisterInput{})
	testenv.Until(t, "a send is refused", func() bool {
		status, _ := host.Op("ann", "send_direct", direct("bob", strings.Repeat("x", 100_000)))
		return status == http.StatusServiceUnavailable
	})
	status, _ := testcli.Request(t.Context(), http.DefaultClient, http.MethodGet, host.URL()+"/readyz", "", "", "")
	assert.Equal(t, http.StatusServiceUnavailable, status)
}
