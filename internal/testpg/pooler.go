package testpg

import (
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/internal/testenv"
)

// Pooler runs PgBouncer in front of the server until the test ends, and returns the database's
// URL through it. The settings override PgBouncer's defaults, as in "pool_mode = transaction".
func (s *Server) Pooler(t testing.TB, settings ...string) string {
	t.Helper()
	program, err := exec.LookPath("pgbouncer")
	if err != nil {
		program = "/usr/sbin/pgbouncer" // where Debian puts it, which is not on every user's PATH
	}
	testenv.Need(t, program)
	free, err := listenOnLoopback()
	require.NoError(t, err)
	address := free.Addr().String()
	require.NoError(t, free.Close())
	_, port, _ := net.SplitHostPort(address)
	_, serverPort, _ := net.SplitHostPort(s.Address)

	config := append([]string{
		"[databases]",
		"bus = host=127.0.0.1 port=" + serverPort,
		"[pgbouncer]",
		"listen_addr = 127.0.0.1",
		"listen_port = " + port,
		"unix_socket_dir =",
		"auth_file = users.txt",
	}, settings...)
	// PgBouncer may run as another user, who cannot reach the test's own folder.
	dir := filepath.Join(s.dir, "pooler-"+port)
	testenv.WriteFiles(t, dir, map[string]string{
		"users.txt":     fmt.Sprintf("%q %q\n", "macp", Password),
		"pgbouncer.ini": strings.Join(config, "\n") + "\n",
	})
	require.NoError(t, chownToServer(dir))
	log := testenv.NewLog(t)
	cmd := exec.CommandContext(t.Context(), program, filepath.Join(dir, "pgbouncer.ini"))
	cmd.Dir = dir
	cmd.SysProcAttr = unprivileged()
	cmd.Stderr = log
	require.NoError(t, cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() }) // the test's context has killed it by then
	log.Await(t, "process up")
	return strings.Replace(s.URL(), s.Address, address, 1)
}
