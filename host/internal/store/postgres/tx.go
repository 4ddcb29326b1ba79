package postgres

import (
	"bytes"
	"context"
	"slices"
	"strconv"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/host/internal/store/tables"
)

// tx is a store.Tx on one connection. Its writes are buffered until a query or the commit needs them.
type tx struct {
	tables.Tx
	deliveries deliveries

	ctx      context.Context
	cancel   func()
	store    *Store
	conn     *pgxpool.Conn
	readOnly bool
	// began and wrote say what the server has seen.
	began, wrote bool
	// err is the first failure.
	err error

	log    []write
	frames []frame
	// undo reverts changes to what is in memory, the last first.
	undo       []func()
	savepoints int
	// These wait for the commit.
	acks   []ack
	audit  []store.AuditEvent
	events []store.Event

	fetched
	running running
}

// frame is a call of Atomic. It gets a savepoint only if a write of its own is sent before it ends.
type frame struct {
	// start is where in the log its writes begin.
	start     int
	savepoint string
}

var dialect = tables.Dialect{
	Millis: millisOf,
	// As text, since jsonb cannot hold a NUL. One encoder wrote both lists.
	HasTags: `NOT EXISTS (SELECT value::text FROM json_array_elements(?::text::json)
		EXCEPT SELECT value::text FROM json_array_elements(nullif(tags_json, 'null')::json))`,
	Lease:        `coalesce((SELECT host_id FROM macp_cluster_leases WHERE name = s.agent_id), '')`,
	EmptyContent: `content = '', content_bytes = 0`,
}

func millisOf(column string) string {
	return "round(date_part('epoch', " + column + ") * 1000)::bigint"
}

func newTx(ctx context.Context, s *Store, conn *pgxpool.Conn, readOnly bool) *tx {
	ctx, cancel := context.WithCancelCause(ctx)
	unlink := context.AfterFunc(s.serverAlive.Load(), func() { cancel(errUnresponsive) })
	t := &tx{ctx: ctx, store: s, conn: conn, readOnly: readOnly, fetched: newFetched(), running: running{fetchNow: readOnly}}
	t.cancel = func() {
		unlink()
		cancel(nil)
	}
	t.Tx = tables.NewTx(t, &dialect)
	t.deliveries = deliveries{t, t.loadQueue}
	return t
}

// Atomic implements store.Tx.
func (t *tx) Atomic(fn func() error) error {
	t.frames = append(t.frames, frame{start: len(t.log)})
	depth, undo := len(t.frames), len(t.undo)
	acks, audit, events := t.acks, t.audit, t.events
	err := fn()
	f := t.frames[depth-1]
	t.frames = t.frames[:depth-1]
	if err == nil && t.err == nil {
		return nil
	}
	for _, revert := range slices.Backward(t.undo[undo:]) {
		revert()
	}
	t.undo = t.undo[:undo]
	t.acks = acks
	t.audit = audit
	t.events = events
	t.log = t.log[:f.start]
	if f.savepoint != "" {
		t.log = append(t.log, write{query: "ROLLBACK TO " + f.savepoint})
	}
	if t.err != nil {
		return t.err
	}
	return err
}

// fail sets the transaction's error, unless it already has one. A nil error changes nothing.
func (t *tx) fail(err error) {
	if t.err == nil {
		t.err = err
	}
}

// newBatch starts the transaction, if need be.
func (t *tx) newBatch() *batch {
	b := new(batch)
	switch {
	case t.began:
	case t.readOnly:
		b.add(`BEGIN ISOLATION LEVEL REPEATABLE READ, READ ONLY`)
	default:
		// Each statement must see what was committed before the locks were taken.
		b.add(`BEGIN ISOLATION LEVEL READ COMMITTED`)
	}
	t.began = true
	return b
}

// flush starts a batch with the log. Writing says that the caller will add a write to the batch.
func (t *tx) flush(writing bool) *batch {
	b := t.newBatch()
	from := 0
	savepoint := ""
	for i := range t.frames {
		f := &t.frames[i]
		if f.savepoint == "" && (writing || f.start < len(t.log)) {
			if savepoint == "" || f.start > from {
				b.addWrites(t.log[from:f.start])
				from = f.start
				savepoint = "s" + strconv.Itoa(i)
				b.add("SAVEPOINT " + savepoint)
				t.savepoints++
			}
			f.savepoint = savepoint
		}
		f.start = 0
	}
	b.addWrites(t.log[from:])
	t.wrote = t.wrote || writing || len(t.log) > 0
	t.log = nil
	// Postponing the job now would repeat this round trip.
	t.running.fetchNow = true
	return b
}

func (t *tx) send(b *batch) {
	if err := t.store.send(t.ctx, t.conn, b); err != nil {
		t.fail(context.Cause(t.ctx)) // if the context has ended, its cause explains more
		t.fail(err)
	}
}

// Announce implements store.Tx.
func (t *tx) Announce(e store.Event) { t.events = append(t.events, e) }

// Write implements tables.Conn.
func (t *tx) Write(query string, args ...any) { t.log = append(t.log, write{query: query, args: args}) }

// Change implements tables.Conn.
func (t *tx) Change(query string, args ...any) (changed int64, err error) {
	if t.err == nil {
		b := t.flush(true)
		b.add(query, args...).Exec(func(tag pgconn.CommandTag) error {
			changed = tag.RowsAffected()
			return nil
		})
		t.send(b)
	}
	return changed, t.err
}

// Scan implements tables.Conn. Next must not use the transaction.
func (t *tx) Scan(query string, args, dest []any, next func() bool) error {
	if t.err == nil {
		b := t.flush(false)
		b.scan(query, args, dest, func() bool { return t.ctx.Err() == nil && next() })
		t.send(b)
		t.fail(context.Cause(t.ctx))
	}
	return t.err
}

// Visit implements tables.Conn, in pages that grow.
func (t *tx) Visit(query string, args, dest []any, next func() bool) error {
	query += " LIMIT ?" + strconv.Itoa(len(args)+1) + " OFFSET ?" + strconv.Itoa(len(args)+2)
	for size, offset := 16, 0; t.err == nil; size, offset = min(4*size, 4096), offset+size {
		var fields []pgconn.FieldDescription
		var page [][][]byte
		b := t.flush(false)
		b.add(query, append(slices.Clip(args), size, offset)...).Query(func(rows pgx.Rows) error {
			for rows.Next() {
				page = append(page, column(rows.RawValues(), bytes.Clone))
			}
			fields = slices.Clone(rows.FieldDescriptions())
			return rows.Err()
		})
		t.send(b)
		for _, row := range page {
			t.fail(context.Cause(t.ctx))
			t.fail(scanRow(t.conn.Conn().TypeMap(), fields, row, dest))
			if t.err != nil || !next() {
				return t.err
			}
		}
		if len(page) < size {
			break
		}
	}
	return t.err
}
