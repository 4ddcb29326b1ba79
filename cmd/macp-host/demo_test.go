package main

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/internal/testcli"
	"github.com/macp-host/macp-host/internal/testenv"
)

func TestDemoFindsWhatIsInTheFiles(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	key := "AKIA" + "Q2W3E4R5T6Y7U8I9"
	windowsPage := "\uFEFF# Set up\r\n\r\n```\r\n[code](none.md) " + key + "\r\n```\r\n![logo](../logo.png) [up](../README.md#nope)\r\n"
	testenv.WriteFiles(t, p.Dir, map[string]string{
		"README.md":           "# Top\n[fine](docs/a%20b.md#set-up) [gone](docs/gone.md)\n\n[bad](docs/a%20b.md#setup) [self](#top)\n",
		"docs/a b.md":         windowsPage,
		"docs/\x1b[2J.md":     "[x](y)",
		"logo.png":            "",
		"empty.md":            "",
		"huge.md":             strings.Repeat("x", 1<<20),
		"node_modules/pkg.md": "[not](ours)",
	})
	out := p.Exec("demo")
	require.Zero(t, out.Code, out.Stderr)
	assert.Equal(t, `README.md:2: broken link: docs/gone.md
README.md:4: broken anchor: docs/a%20b.md#setup
docs/\x1b[2J.md:1: broken link: y
docs/a b.md:4: leaked key: AWS access key AKIAQ2W…
docs/a b.md:6: broken anchor: ../README.md#nope
huge.md: not reviewed: huge.md has 1048576 bytes; the limit is 1048575

Reviewed 4 Markdown files and 7 relative links: 2 broken links, 2 broken anchors, 1 leaked key.
The host stopped the rogue plugin: on_messages: it ran past its time limit of 1.5s (limits.timeoutMs).
`, out.Stdout)
	assert.Regexp(t, `(?s)payment 1: .* is KILLED .*"We have refunded \$50\.".*POST bank/refunds +200 OK +made before the kill.*`+
		`GET bank/refunds/1 +200 OK +made after.*The bank counted 1 payment, and the model 2 calls\..* sandboxed plugins`, out.Stderr)
	assert.Regexp(t, `secrets → tally +INTERRUPT +docs/a b.md:4`, out.Stderr)
	assert.Regexp(t, `rogue → dealer .*MACP_ERR_FORBIDDEN`, out.Stderr)
	for _, never := range []string{key, "\x1b", "it worked"} {
		assert.NotContains(t, out.Stderr, never)
	}
	assert.NoDirExists(t, filepath.Join(p.Dir, ".macp"))
	assert.Contains(t, p.Fails(1, "demo", "nowhere"), "cannot review nowhere")
}

func TestDemoListensWhereItIsTold(t *testing.T) {
	t.Parallel()
	free, err := new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")
	require.NoError(t, err)
	address := free.Addr().String()
	p := testcli.New(t)
	assert.Contains(t, p.Fails(2, "demo", "--listen", "nowhere"), "--listen must be a host and a port")
	require.NoError(t, free.Close())
	p.Start(testcli.Binary, "demo", "--console", "--listen", address).Printed.Await(t, "Console: http://"+address+"/")
}

type review struct {
	Files    int
	Findings []struct {
		Path, Kind, Detail string
		Line               int
	}
}

func TestDemoReviewsADependencysSource(t *testing.T) {
	t.Parallel()
	listed, err := exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.Dir}}", "github.com/tetratelabs/wazero").Output()
	require.NoError(t, err)
	dir := strings.TrimSpace(string(listed))
	report := testcli.Decode[review](t, testcli.New(t).OK("demo", dir, "--json"))
	assert.Greater(t, report.Files, 20)
	require.NotEmpty(t, report.Findings, "a module leaves out files that its docs link to")
	for _, f := range report.Findings {
		text, err := os.ReadFile(filepath.Join(dir, f.Path))
		require.NoError(t, err)
		assert.Contains(t, strings.Split(string(text), "\n")[f.Line-1], f.Detail)
		if target, _, _ := strings.Cut(f.Detail, "#"); f.Kind == "broken link" {
			assert.NoFileExists(t, filepath.Join(dir, filepath.Dir(f.Path), target))
		}
	}
}

func TestOurOwnDocsPassTheReview(t *testing.T) {
	t.Parallel()
	report := testcli.Decode[review](t, testcli.New(t).OK("demo", testenv.Path(t, "."), "--json"))
	assert.Positive(t, report.Files)
	assert.Empty(t, report.Findings)
}
