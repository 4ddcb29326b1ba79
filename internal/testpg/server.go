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

// errMissing names what to install on a machine that has no PostgreSQL.
var errMissing = errors.New("PostgreSQL (initdb, on PATH or where Debian puts it)")

// Password is the password of the role in a server's URL.
const Password = "s3cret-w0rd" //nolint:gosec // the server lives for one test

// Server is a PostgreSQL server on loopback. The role in its URL owns the database, and is not a superuser.
type Server struct {
	// Address is the server's host and port.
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

func listenOnLoopback() (net.Listener, error) {
	return new(net.ListenConfig).Listen(context.Background(), "tcp", "127.0.0.1:0")
}

// Launch creates a server and starts it, with settings such as "fsync=off".
func Launch(settings ...string) (*Server, error) {
	bin, err := findBin()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "macp-pg-")
	if err != nil {
		return nil, err
	}
	s := &Server{bin: bin, dir: dir, settings: settings}
	if err := s.setUp(); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// setUp fills the data folder, starts the server, and creates the role and its database.
func (s *Server) setUp() error {
	// This listener keeps the port free while initdb runs.
	reserved, err := listenOnLoopback()
	if err != nil {
		return err
	}
	defer reserved.Close()
	s.Address = reserved.Addr().String()
	if err := chownToServer(s.dir); err != nil {
		return err
	}
	initdb := s.command("initdb", "--username=admin", "--encoding=UTF8", "--locale=C", "--no-sync")
	if out, err := initdb.CombinedOutput(); err != nil {
		return fmt.Errorf("initdb: %w\n%s", err, out)
	}
	rules := "host all admin 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 password\n"
	if err := os.WriteFile(filepath.Join(s.dir, "data", "pg_hba.conf"), []byte(rules), 0o600); err != nil {
		return err
	}
	if err := reserved.Close(); err != nil {
		return err
	}
	if err := s.Start(); err != nil {
		return err
	}
	return s.Admin(
		`SET password_encryption = md5`, // quick to check, since tests connect a lot
		`CREATE ROLE macp LOGIN PASSWORD '`+Password+`'`,
		`CREATE DATABASE bus OWNER macp`,
	)
}

// New launches a server that ends with the test. It runs without fsync, which only a crash of the machine would reveal.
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

// URL returns the database's URL. A schema can be chosen with "&search_path=".
func (s *Server) URL() string {
	return "postgres://macp:" + Password + "@" + s.Address + "/bus?sslmode=disable"
}

func (s *Server) command(program string, args ...string) *exec.Cmd {
	args = append(args, "-D", filepath.Join(s.dir, "data"))
	cmd := exec.CommandContext(context.Background(), filepath.Join(s.bin, program), args...) //nolint:gosec // findBin chose the folder
	cmd.Dir = s.dir
	cmd.SysProcAttr = unprivileged()
	return cmd
}

// Admin runs statements as the superuser.
func (s *Server) Admin(statements ...string) error {
	ctx := context.Background()
	conn, err := pgx.Connect(ctx, "postgres://admin@"+s.Address+"/postgres?sslmode=disable")
	if err != nil {
		return err
	}
	for _, statement := range statements {
		if _, err := conn.Exec(ctx, statement); err != nil {
			return errors.Join(err, conn.Close(ctx))
		}
	}
	return conn.Close(ctx)
}

// Start starts the server, and returns when it accepts connections.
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
	cmd := s.command("postgres", args...)
	cmd.Stderr = log
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("cannot run %s: %w", cmd.Path, err)
	}
	exited := make(chan struct{})
	s.cmd = cmd
	s.exited = exited
	go func() {
		_ = cmd.Wait()
		close(exited)
	}()
	for s.Admin() != nil {
		select {
		case <-exited:
			return fmt.Errorf("PostgreSQL did not start:\n%s", s.readLog())
		case <-time.After(10 * time.Millisecond):
		}
	}
	return nil
}

func (s *Server) readLog() string {
	text, _ := os.ReadFile(filepath.Join(s.dir, "log"))
	return string(text)
}

// Crash ends the server with no checkpoint and no notice to its clients. The next start replays its log.
func (s *Server) Crash() {
	if s.cmd != nil {
		_ = s.cmd.Process.Signal(crashSignal)
		<-s.exited
	}
}

// Close ends the server and removes its folder.
func (s *Server) Close() {
	s.Crash()
	_ = os.RemoveAll(s.dir)
}
