// Package postgres keeps the bus in a PostgreSQL schema that any number of
// hosts share. Like the SQLite store it commits whatever has queued up in one
// transaction. That transaction locks only the scopes which its jobs touch, so
// hosts wait for each other only where they serve the same agent.
package postgres

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/pgurl"
)

// Options tunes a store. The zero value is right for production.
type Options struct {
	// Relaxed skips the sync at each commit. What was confirmed may then be lost in a crash of the server.
	Relaxed bool
	// Poll is how often to check for other hosts' commits whose NOTIFY was lost. The default is 2 s.
	Poll time.Duration
}

const (
	// One for each lane, one for the heartbeat, and one to resolve a commit whose outcome is unknown.
	maxWriters = 4
	maxReaders = 4
)

// Store is a store.Store on one schema.
type Store struct {
	writers, readers *pgxpool.Pool
	// schema is the schema's oid, which keeps this bus's locks and notifications apart from another's.
	schema int32
	// origin tells this store's commits and connections from those of others.
	origin int64

	main, waiting lane
	mailboxes     mailboxCache
	events        eventHub
	counter       store.CommitCounter
	traffic

	// serverAlive ends, and is replaced, when the listener finds the server unresponsive.
	serverAlive atomic.Pointer[liveness]
	// open ends when Close is called.
	open       context.Context
	cancelOpen context.CancelFunc
	routines   sync.WaitGroup
	// submitting is held, shared, by each write, so that Close can wait for them.
	submitting sync.RWMutex
}

var _ store.Store = (*Store)(nil)

// Open connects, and creates the tables or brings them up to date. A schema that
// has a clashing table or comes from a newer release is refused untouched.
func Open(ctx context.Context, url string, opts Options) (*Store, error) {
	name, err := pgurl.Name(url)
	if err != nil {
		return nil, err
	}
	s := &Store{origin: rand.Int64(), main: newLane(), waiting: newLane()} //nolint:gosec // it must be unique, not secret
	if err := s.connect(ctx, url, opts); err != nil {
		return nil, fmt.Errorf("opening %s: %w", name, explain(err))
	}
	return s, nil
}

func (s *Store) connect(ctx context.Context, url string, opts Options) error {
	config, schema, err := parseURL(url)
	if err != nil {
		return err
	}
	params := config.ConnConfig.RuntimeParams
	params["application_name"] = applicationPrefix + strconv.FormatInt(s.origin, 10)
	// A host that is paused must not keep its locks, or its snapshot.
	params["idle_in_transaction_session_timeout"] = "1min"
	common := newSession(config.ConnConfig)
	l := &listener{Store: s, session: common, poll: cmp.Or(opts.Poll, 2*time.Second)}
	l.conn, err = pgx.ConnectConfig(ctx, common.config)
	if err != nil {
		return err
	}
	s.schema, err = prepare(ctx, l.conn, common, schema)
	if err == nil {
		err = l.subscribe(ctx)
	}
	if err != nil {
		_ = l.conn.Close(ctx)
		return err
	}
	writing := map[string]string{"idle_in_transaction_session_timeout": "5s", "lock_timeout": "250ms"}
	if opts.Relaxed {
		writing["synchronous_commit"] = "off"
	}
	s.readers = newPool(config, maxReaders, common)
	s.writers = newPool(config, maxWriters, common.with(writing))
	s.open, s.cancelOpen = context.WithCancel(context.Background())
	s.serverAlive.Store(newLiveness())
	s.routines.Go(l.run)
	s.routines.Go(func() { s.serve(&s.main, &s.waiting) })
	s.routines.Go(func() { s.serve(&s.waiting, &s.main) })
	return nil
}

// prepare sets up a store's first connection and the tables, and returns the schema's oid.
func prepare(ctx context.Context, conn *pgx.Conn, s session, schema string) (oid int32, err error) {
	busOnPath, err := s.inspect(ctx, conn)
	if err != nil {
		return 0, err
	}
	if err := s.configure(ctx, conn); err != nil {
		return 0, err
	}
	if err := refuseMisplacedBus(ctx, conn, schema, busOnPath); err != nil {
		return 0, err
	}
	return migrate(ctx, conn, schema)
}

const applicationPrefix = "macp-host "

func newPool(config *pgxpool.Config, size int32, s session) *pgxpool.Pool {
	config = config.Copy()
	config.MaxConns = size
	config.MinConns = 0
	config.MinIdleConns = 0
	config.PingTimeout = config.ConnConfig.ConnectTimeout
	config.ConnConfig = s.config
	config.AfterConnect = s.configure
	pool, _ := pgxpool.NewWithConfig(context.Background(), config) // it fails only for a size below 1
	return pool
}

// Read implements store.Store.
func (s *Store) Read(ctx context.Context, fn func(store.Tx) error) error {
	if s.open.Err() != nil {
		return errClosed
	}
	conn, err := s.readers.Acquire(ctx)
	if err != nil {
		return contextErrorOr(ctx, explain(err))
	}
	t := newTx(ctx, s, conn, true)
	defer t.rollback()
	if err := fn(t); t.err == nil {
		return err
	}
	return contextErrorOr(ctx, explain(t.err))
}

// exec sends a batch outside the lanes, so it does not wait for any transaction of the bus.
func (s *Store) exec(ctx context.Context, b *batch) error {
	if s.open.Err() != nil {
		return errClosed
	}
	return explain(s.send(ctx, s.writers, b))
}

// Ping implements store.Maintenance. A standby, which takes no writes, fails it.
func (s *Store) Ping(ctx context.Context) error {
	var b batch
	b.add(`UPDATE macp_host_migrations SET version = version WHERE false`)
	return s.exec(ctx, &b)
}

// Stats implements store.Maintenance.
func (s *Store) Stats(ctx context.Context) (store.Stats, error) {
	stats := s.counter.Stats()
	stats.Statements = s.statements.Load()
	stats.RoundTrips = s.roundTrips.Load()
	var b batch
	b.one(`SELECT sum(pg_total_relation_size(oid))::bigint FROM pg_class
		WHERE relnamespace = ?::integer::oid AND relkind = 'r'`, []any{s.schema}, &stats.Bytes)
	err := s.exec(ctx, &b)
	return stats, err
}

// Close implements store.Store.
func (s *Store) Close() error {
	s.cancelOpen()
	s.submitting.Lock()
	s.main.stop()
	s.waiting.stop()
	s.submitting.Unlock()
	s.routines.Wait()
	s.readers.Close()
	s.writers.Close()
	return nil
}
