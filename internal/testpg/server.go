// Package testpg runs a real PostgreSQL server on a temporary folder, for tests and benchmarks.
package testpg

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/macp-host/macp-host/internal/testenv"
)

// errMissing is that of a machine with no PostgreSQL.
var errMissing = errors.New("PostgreSQL (initdb, on PATH or where Debian puts it)")

// Password is that of the role in a server's URL.
const Password = "s3cret-w0rd" //nolint:gosec // of a server that lives for one test

// Server listens on loopback. Its role owns its database, and is no superuser.
type Server struct {
	// Address is its host and port.
	Address  string
	bin, dir string
	settings []string
	cmd      *exec.Cmd
	exited   chan struct{}
}

func findBin() (string, error) {
	if path, err := exec.LookPath("initdb"); err == nil {
		return filepath.Dir(path), nil
	}
	if found, _ := filepath.Glob("/usr/lib/postgresql/*/bin/initdb"); found != nil {
		return filepath.Dir(found[len(found)-1]), nil
	}
	return "", errMissing
}

// Launch makes a server and starts it, with settings such as "fsync=off".
func Launch(settings ...string) (_ *Server, err error) {
	s := &Server{settings: settings}
	if s.bin, err = findBin(); err != nil {
		return nil, err
	}
	if s.dir, err = os.MkdirTemp("", "macp-pg-"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	free, err := new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	s.Address = free.Addr().String()
	defer free.Close()
	if err := handOver(s.dir); err != nil {
		return nil, err
	}
	if out, err := s.command("initdb", "--username=admin", "--encoding=UTF8", "--locale=C", "--no-sync").CombinedOutput(); err != nil {
		return nil, fmt.Errorf("initdb: %w\n%s", err, out)
	}
	rules := "host all admin 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 password\n"
	if err := errors.Join(os.WriteFile(filepath.Join(s.dir, "data", "pg_hba.conf"), []byte(rules), 0o600), free.Close(), s.Start()); err != nil {
		return nil, err
	}
	// A hash that is quick to check, since tests connect a lot.
	return s, s.Admin(`SET password_encryption = md5`, `CREATE ROLE macp LOGIN PASSWORD '`+Password+`'`, `CREATE DATABASE bus OWNER macp`)
}

// New is Launch for one test. The server does not sync, which no crash of a process can tell.
func New(t testing.TB, settings ...string) *Server {
	t.Helper()
	testenv.Uncached()
	s, err := Launch(append(settings, "fsync=off")...)
	if errors.Is(err, errMissing) {
		testenv.Missing(t, err.Error())
	} else if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	return s
}

// URL names the database. A schema can be chosen with "&search_path=".
func (s *Server) URL() string {
	return "postgres://macp:" + Password + "@" + s.Address + "/bus?sslmode=disable"
}

func (s *Server) command(program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(context.Background(), filepath.Join(s.bin, program), append(args, "-D", filepath.Join(s.dir, "data"))...) //nolint:gosec // found above
	cmd.Dir, cmd.SysProcAttr = s.dir, unprivileged()
	return cmd
}

// Admin runs statements as the superuser.
func (s *Server) Admin(statements ...string) error {
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, "postgres://admin@"+s.Address+"/postgres?sslmode=disable")
	if err != nil {
		return err
	}
	for i := 0; i < len(statements) && err == nil; i++ {
		_, err = conn.Exec(ctx, statements[i])
	}
	return errors.Join(err, conn.Close(ctx))
}

// Start returns when the server takes connections.
func (s *Server) Start() error {
	_, port, _ := net.SplitHostPort(s.Address)
	args := []string{"-h", "127.0.0.1", "-p", port, "-k", "", "-N", "200"}
	for _, setting := range s.settings {
		args = append(args, "-c", setting)
	}
	log, err := os.Create(filepath.Join(s.dir, "log"))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd, exited := s.command("postgres", args...), make(chan struct{})
	if cmd.Stderr = log; cmd.Start() != nil {
		return fmt.Errorf("cannot run %s", cmd.Path)
	}
	s.cmd, s.exited = cmd, exited
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
	for s.Admin() != nil {
		select {
		case <-exited:
			return fmt.Errorf("PostgreSQL did not start:\n%s", s.printed())
		case <-time.After(10 * time.Millisecond):
		}
	}
	return nil
}

func (s *Server) printed() string {
	text, _ := os.ReadFile(filepath.Join(s.dir, "log"))
	return string(text)
}

// Crash ends the server with no checkpoint and no word to its clients. The next start replays its log.
func (s *Server) Crash() {
	if s.cmd != nil {
		_ = s.cmd.Process.Signal(quit)
		<-s.exited
	}
}

// Close ends the server and removes its folder.
func (s *Server) Close() {
	s.Crash()
	_ = os.RemoveAll(s.dir)
}
