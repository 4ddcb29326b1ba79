// This test builds everything from an empty cache, so only .ci/release runs it.
//go:build unix && release

package main

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/internal/testcli"
	"github.com/macp-host/macp-host/internal/testenv"
)

func TestArchiveNeedsNoGo(t *testing.T) {
	testenv.Need(t, "tar")
	p := testcli.New(t)
	name := "macp-host-" + runtime.GOOS + "-" + runtime.GOARCH
	t.Chdir(testenv.Path(t, "."))
	require.NoError(t, release(t.Context(), p.Dir, []string{runtime.GOOS + "/" + runtime.GOARCH}))
	assert.Equal(t, fmt.Sprintf("%x  %s.tar.gz\n", sha256.Sum256([]byte(p.Read(name+".tar.gz"))), name), p.Read("SHA256SUMS"))
	require.NoError(t, p.Command("tar", "xzf", name+".tar.gz").Run())
	assert.Contains(t, p.Read(name+"/THIRD-PARTY-NOTICES"), "== github.com/tetratelabs/wazero, LICENSE")

	// The binary is moved away from the rest, and has an empty cache.
	testcli.Binary = filepath.Join(t.TempDir(), "macp-host")
	require.NoError(t, os.Rename(filepath.Join(p.Dir, name, "macp-host"), testcli.Binary))
	p.Env = []string{"PATH=" + t.TempDir(), "HOME=" + t.TempDir(), "MACP_LISTEN=127.0.0.1:0"}
	assert.Contains(t, p.OK("demo", name+"/docs"), "The host stopped the rogue plugin")

	p.Write("macp.yaml", `plugins: {entries: {
  redact: {permissions: {intercept: {agents: ["*"]}}},
  forward: {config: {url: "http://127.0.0.1:1"}, permissions: {}},
  llm-agent: {config: {url: "http://127.0.0.1:1", model: m}, permissions: {}}}}`)
	unit := p.Read(name + "/examples/systemd/macp-host.service")
	host := p.Start(testcli.Binary, strings.Fields(regexp.MustCompile(`(?m)^ExecStart=\S+(.*)`).FindStringSubmatch(unit)[1])...)
	host.Printed.Await(t, `"msg":"ready","running":3,"failed":0`)
	p.OK(strings.Fields(regexp.MustCompile(`(?m)^ExecReload=\S+(.*)`).FindStringSubmatch(unit)[1])...)
	assert.Zero(t, host.Stop(syscall.SIGTERM))
}
