package main

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/internal/testcli"
	"github.com/macp-host/macp-host/internal/testenv"
)

func TestFromNewToAnAnswer(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	assert.Contains(t, p.OK("plugins", "new", "my plugins/log"), "plugins build 'my plugins/log'")
	assert.Contains(t, p.Fails(1, "plugins", "new", "my plugins/log"), "not empty")
	assert.Contains(t, p.Fails(1, "plugins", "new", "Bad.Name"), "only a-z")

	test := p.Command("go", "test", "./...")
	test.Dir = filepath.Join(p.Dir, "my plugins", "log")
	out, err := test.CombinedOutput()
	require.NoError(t, err, "%s", out)

	p.Write("my plugins/log/macp-sdk/sdk-guest/go/macp/from_an_older_sdk.go", "package macp\nfunc OnMessage() {}")
	assert.Equal(t, "my plugins/log/plugin.wasm\n", p.OK("plugins", "build", "my plugins/log"))
	built, err := os.ReadFile(filepath.Join(test.Dir, "plugin.wasm"))
	require.NoError(t, err)
	p.Write("renamed.wasm", string(built))

	p.Write("my plugins/log/broken.go", "package main\nvar x int = \"\"")
	assert.Contains(t, p.Fails(1, "plugins", "build", "my plugins/log"), "broken.go:2")

	for _, plugin := range []string{"my plugins/log", "renamed.wasm"} {
		s := p.Serve(plugin)
		assert.Equal(t, "HELLO\n", p.OK("ask", "log", "hello"))
		assert.Zero(t, s.Stop(syscall.SIGINT))
	}
	assert.Contains(t, p.OK("status"), "Pending:       0", "ask acknowledges its answer")
}

func TestCallWithAndWithoutAHost(t *testing.T) {
	t.Parallel()
	for _, serving := range []bool{false, true} {
		p := testcli.New(t)
		if serving {
			p.Serve()
		}
		session := testcli.Decode[abi.RegisterResult](t, p.OK("call", "register", "--as", "bob")).SessionID
		p.Stdin = direct("bob", "from stdin")
		p.OK("call", "send_direct", "-", "--as", "ann")
		p.OK("call", "send_channel", `{"content":"to the default channel"}`, "--as", "ann")
		assert.Contains(t, p.OK("send", "bob", "urgent", "--priority", "interrupt"), "to bob.")
		assert.Contains(t, p.OK("send", "--channel", "empty", "anyone?"), "nobody got it")

		var got []string
		for _, d := range testcli.Decode[abi.PollResult](t, p.OK("call", "poll", "--as", "bob")).Deliveries {
			got = append(got, d.From.AgentID+" "+d.To+" "+d.Content)
		}
		assert.Equal(t, []string{"operator bob urgent", "ann bob from stdin", "ann team to the default channel"}, got)
		assert.Regexp(t, `bob +client +active +participant +3/200 +team`, p.OK("agents", "list"))
		assert.Equal(t, session, testcli.Decode[abi.DeregisterResult](t, p.OK("call", "deregister", "--as", "bob")).SessionID)

		for input, want := range map[string]abi.Code{direct("bob", "x"): abi.ErrDestinationUnknown, `{"content":`: abi.ErrInvalid} {
			out := p.Exec("call", "send_direct", input, "--as", "ann")
			assert.Equal(t, 1, out.Code)
			assert.Equal(t, want, testcli.Decode[struct{ Error abi.Error }](t, out.Stdout).Error.ReasonCode)
		}
		for _, id := range []string{"a/b c?#%", "..", "ü"} {
			p.OK("call", "register", "--as", id)
			p.OK("agents", "end", id)
			assert.NotContains(t, p.OK("agents", "list"), id)
			assert.Contains(t, p.OK("agents", "list", "--all"), id)
		}
		assert.Contains(t, p.Fails(1, "agents", "end", "nobody"), "no agent")
		assert.Equal(t, serving, testcli.Decode[struct{ Serving bool }](t, p.OK("status", "--json")).Serving)
	}
}

func TestAskSaysWhyThereIsNoAnswer(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	p.Write("broken.wasm", "not wasm")
	s := p.Serve("--yes", counter(t), "broken.wasm")
	assert.Contains(t, p.Fails(1, "ask", "counter", "refuse"), "counter did not answer: refused at 0")
	assert.Contains(t, p.Fails(1, "ask", "broken", "x"), "not a WebAssembly module")
	assert.Contains(t, p.Fails(1, "ask", "nobody", "x"), `no agent "nobody"`)
	assert.Regexp(t, `broken +- +0 +failed: it is not a WebAssembly module; fix or remove broken.wasm\ncounter +2.0.0 +0 +running`,
		p.OK("status"))

	assert.Equal(t, "1 leave\n", p.OK("ask", "counter", "leave"))
	s.Printed.Await(t, "is stopped")
	assert.Contains(t, p.Fails(1, "ask", "counter", "x"), "it deregistered")
	p.OK("plugins", "enable", "counter")
	assert.Equal(t, "2 back", testcli.Decode[abi.Delivery](t, p.OK("ask", "counter", "back", "--json")).Content)

	s.Stop(syscall.SIGTERM)
	out := p.Fails(1, "ask", "counter", "x", "--timeout", "50ms")
	assert.Contains(t, out, "no host is serving")
	assert.Contains(t, out, "did not answer within 50ms")
}

func TestDeadLetterCommands(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	p.Serve("--yes", counter(t))
	p.Fails(1, "ask", "counter", "refuse")
	list := func() []abi.Failure {
		return testcli.Decode[struct{ DeadLetters []abi.Failure }](t, p.OK("dead-letters", "list", "--json")).DeadLetters
	}
	first := list()[0].DeliveryID
	assert.Regexp(t, first+`.* operator +counter +1 +refuse +failed +refused at 0`, p.OK("dead-letters", "list"))

	p.OK("dead-letters", "retry", first)
	assert.Contains(t, p.OK("call", "poll", `{"waitMs":60000}`), "macp.failed")
	require.Len(t, list(), 1)
	assert.NotEqual(t, first, list()[0].DeliveryID)
	assert.Contains(t, p.Fails(1, "dead-letters", "drop", first), "no dead letter")
	assert.Empty(t, p.OK("dead-letters", "drop", "--all", "--agent", "other"))
	p.OK("dead-letters", "drop", "--all")
	assert.Empty(t, list())
}

func TestTailFollowsAcrossARestartAndKeepsTextAsText(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	s := p.Serve("--yes", counter(t))
	p.OK("ask", "counter", "old")
	tail := p.Start(testcli.Binary, "tail", "-n", "1")
	tail.Printed.Await(t, "counter → operator  [advisory discovery]  1 old")

	assert.Equal(t, `2 \x1b[2J`+"\nnext\n", p.OK("ask", "counter", "\x1b[2J\nnext"))
	tail.Printed.Await(t, `2 \x1b[2J\nnext`)
	s.Stop(syscall.SIGTERM)
	p.OK("send", "counter", "while it is down")
	tail.Printed.Await(t, "while it is down")
	assert.Zero(t, tail.Stop(syscall.SIGINT))
	assert.Equal(t, 4, tail.Printed.Count("\n"))

	lines := strings.Split(p.OK("tail", "--follow=false", "--json", "--agent", "counter"), "\n")
	assert.Equal(t, "queued", testcli.Decode[abi.Delivery](t, lines[4]).State, "tail marks nothing as read")
}

func TestExitCodes(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	for _, usage := range []string{
		"stauts", "plugins biuld", "status extra", "status --nope", "ask one", "call", "send onlytext", "send a b --priority high",
		"ask a b --timeout soon", "serve --durability fast", "dead-letters retry", "plugins new x --template cobol", "call poll --as=",
	} {
		out := p.Exec(strings.Fields(usage)...)
		assert.Equal(t, 2, out.Code, usage)
		assert.Contains(t, out.Stderr, "--help", usage)
		assert.Empty(t, out.Stdout, usage)
	}
	assert.NoDirExists(t, filepath.Join(p.Dir, ".macp"))
	assert.Contains(t, p.Fails(1, "send", "bob", "\xff"), "not valid UTF-8")
	assert.Contains(t, p.OK("version"), "plugin ABI 1")

	p.Write("notes.txt", "This is not a database, and must stay as it is.")
	assert.Contains(t, p.Fails(1, "status", "--db", "notes.txt"), "notes.txt: it is not an SQLite database")
	p.Write("macp.yaml", "lisen: 127.0.0.1:1")
	assert.Contains(t, p.Fails(1, "serve"), `macp.yaml: lisen is not a known key; the nearest is "listen"`)
}

func TestCommandsInTheWrongFolderMakeNoBus(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	assert.Contains(t, p.Fails(1, "ask", "shout", "hi"), "there is no bus at "+p.DB())
	assert.Contains(t, p.Fails(1, "send", "shout", "hi"), "there is no bus at "+p.DB())
	assert.JSONEq(t, `{"agents":[]}`, p.OK("agents", "list", "--json"))
	assert.Contains(t, p.Exec("status").Stderr, "no bus at "+p.DB())
	assert.NoDirExists(t, filepath.Dir(p.DB()))
}

func TestGitIgnoresTheBusAndItsToken(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	p.Write(".macp/.gitignore", "*.db\r\nmine")
	p.OK("call", "register")
	p.OK("call", "register")
	text, err := os.ReadFile(filepath.Join(p.Dir, ".macp", ".gitignore"))
	require.NoError(t, err)
	assert.Equal(t, "*.db\r\nmine\r\n*.db-*\r\n", string(text))
}

func TestAskOutlastsTheHostAndStatusShowsWhy(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	host := p.Serve(counter(t), "--yes")
	asking := p.Start(testcli.Binary, "ask", "counter", "4s")
	testenv.Until(t, "status shows the call", func() bool { return strings.Contains(p.OK("status"), "running: in a call for") })
	require.Zero(t, host.Stop(syscall.SIGTERM))
	require.NoError(t, asking.Cmd.Wait())
	assert.Contains(t, asking.Printed.String(), "1 4s")

	p.Serve()
	assert.Contains(t, p.Exec("send", "counter", "hi").Stderr, "no host is serving")
	assert.Regexp(t, `counter +- +1 +absent`, p.OK("status"))
}
