package postgres

import (
	"context"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// startupSettings are the settings that PgBouncer accepts in a connection's first message, and those that
// work only there. PgBouncer refuses any other setting, or silently drops it if told to ignore it.
var startupSettings = []string{"application_name", "client_encoding", "standard_conforming_strings", "timezone", "options"}

// session is how to connect, and what to set afterwards.
type session struct {
	config   *pgx.ConnConfig
	settings map[string]string
}

func newSession(config *pgx.ConnConfig) session {
	s := session{config: config.Copy(), settings: map[string]string{}}
	for name, value := range config.RuntimeParams {
		if !slices.Contains(startupSettings, strings.ToLower(name)) {
			s.settings[name] = value
			delete(s.config.RuntimeParams, name)
		}
	}
	return s
}

// with returns the session with more settings.
func (s session) with(settings map[string]string) session {
	s.settings = maps.Clone(s.settings)
	maps.Copy(s.settings, settings)
	return s
}

func (s session) connect(ctx context.Context) (*pgx.Conn, error) {
	conn, err := pgx.ConnectConfig(ctx, s.config)
	if err != nil {
		return nil, err
	}
	if err := s.configure(ctx, conn); err != nil {
		_ = conn.Close(ctx)
		return nil, err
	}
	return conn, nil
}

// configure applies the settings. It uses the connect timeout, since a pooler holds a client's
// first statement until it has a free connection.
func (s session) configure(ctx context.Context, conn *pgx.Conn) error {
	ctx, cancel := context.WithTimeout(ctx, s.config.ConnectTimeout)
	defer cancel()
	var names, values []string
	for name, value := range s.settings {
		names = append(names, name)
		values = append(values, value)
	}
	_, err := conn.Exec(ctx, `SELECT set_config(name, value, false) FROM unnest($1::text[], $2::text[]) AS s (name, value)`,
		pgx.QueryExecModeSimpleProtocol, names, values)
	return explainWait(err)
}

var (
	errNoSession = unavailable("PostgreSQL took the connection and has not answered; " +
		"behind PgBouncer, default_pool_size must allow 9 connections for each host")
	errSharedSessions = errors.New("a pooler hands its connections from client to client, and a host keeps locks and settings on each; " +
		"in PgBouncer set pool_mode = session, or connect to PostgreSQL directly")
)

func explainWait(err error) error {
	if pgconn.Timeout(err) && errors.Is(err, context.DeadlineExceeded) {
		return errNoSession
	}
	return err
}

// inspect looks at a connection before anything is set on it. It refuses a pooler in transaction
// mode, and returns the schema of a bus on the role's own search path, if there is one.
func (s session) inspect(ctx context.Context, conn *pgx.Conn) (busOnPath string, err error) {
	ctx, cancel := context.WithTimeout(ctx, 2*s.config.ConnectTimeout)
	defer cancel()
	var backend uint32
	err = conn.QueryRow(ctx, `SELECT pg_backend_pid(), coalesce((SELECT nspname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
		WHERE c.oid = to_regclass('macp_host_migrations')), '')`, pgx.QueryExecModeSimpleProtocol).Scan(&backend, &busOnPath)
	// A pooler reports an invented process id to its client.
	if err == nil && backend != conn.PgConn().PID() {
		err = s.refuseSharing(ctx, conn)
	}
	return busOnPath, explainWait(err)
}

// refuseSharing has two connections ask in turn which server process they reach. In session
// mode each always reaches its own. Otherwise they meet at one, or one of them is moved.
func (s session) refuseSharing(ctx context.Context, first *pgx.Conn) error {
	second, err := pgx.ConnectConfig(ctx, s.config)
	if err != nil {
		return err
	}
	defer second.Close(ctx)
	reached := map[*pgx.Conn]uint32{}
	for _, conn := range []*pgx.Conn{first, first, second, second, first, second} {
		var backend uint32
		if err := conn.QueryRow(ctx, `SELECT pg_backend_pid()`, pgx.QueryExecModeSimpleProtocol).Scan(&backend); err != nil {
			return err
		}
		moved := reached[conn] != 0 && reached[conn] != backend
		reached[conn] = backend
		if moved || reached[first] == reached[second] {
			return errSharedSessions
		}
	}
	return nil
}
