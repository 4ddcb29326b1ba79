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
	// Poll is how often to look for other hosts' commits whose NOTIFY was lost. The default is 2 s.
	Poll time.Duration
}

const (
	// One for each lane, one for the heartbeat, and one to settle a commit.
	maxWriters = 4
	maxReaders = 4
)

// Store is a store.Store on one schema.
type Store struct {
	writers, readers *pgxpool.Pool
	// schema is its oid, which keeps this bus's locks and notifications apart from another's.
	schema int32
	// origin tells this store's commits and connections from those of others.
	origin int64

	main, waiting lane
	mailboxes     mailboxCache
	news          news
	tally         store.CommitCounter
	traffic

	// answering ends, and is replaced, when the listener finds the server silent.
	answering atomic.Pointer[spell]
	// open ends when Close is called.
	open     context.Context
	shut     context.CancelFunc
	routines sync.WaitGroup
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
	s := &Store{origin: rand.Int64(), main: newLane(), waiting: newLane()} //nolint:gosec // unique, and no secret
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
	if l.conn, err = pgx.ConnectConfig(ctx, common.config); err != nil {
		return err
	}
	if s.schema, err = prepare(ctx, l.conn, common, schema); err == nil {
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
	s.readers, s.writers = newPool(config, maxReaders, common), newPool(config, maxWriters, common.with(writing))
	s.open, s.shut = context.WithCancel(context.Background())
	s.answering.Store(newSpell())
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
	if err := refuseStrayBus(ctx, conn, schema, busOnPath); err != nil {
		return 0, err
	}
	return migrate(ctx, conn, schema)
}

const applicationPrefix = "macp-host "

func newPool(config *pgxpool.Config, size int32, s session) *pgxpool.Pool {
	config = config.Copy()
	config.MaxConns, config.MinConns, config.MinIdleConns, config.PingTimeout = size, 0, 0, config.ConnConfig.ConnectTimeout
	config.ConnConfig, config.AfterConnect = s.config, s.configure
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
		return cmp.Or(ctx.Err(), explain(err))
	}
	t := newTx(ctx, s, conn, true)
	defer t.rollback()
	if err := fn(t); t.err == nil {
		return err
	}
	return cmp.Or(ctx.Err(), explain(t.err))
}

// exec sends a batch that is no part of a transaction of the bus, and waits for none.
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
	stats := s.tally.Stats()
	stats.Statements, stats.RoundTrips = s.statements.Load(), s.roundTrips.Load()
	var b batch
	b.one(`SELECT sum(pg_total_relation_size(oid))::bigint FROM pg_class WHERE relnamespace = ?::integer::oid AND relkind = 'r'`, []any{s.schema}, &stats.Bytes)
	err := s.exec(ctx, &b)
	return stats, err
}

// Close implements store.Store.
func (s *Store) Close() error {
	s.shut()
	s.submitting.Lock()
	s.main.stop()
	s.waiting.stop()
	s.submitting.Unlock()
	s.routines.Wait()
	s.readers.Close()
	s.writers.Close()
	return nil
}
