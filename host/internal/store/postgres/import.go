package postgres

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"iter"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/macp-host/macp-host/host/internal/store"
)

// Imported says what Import copied.
type Imported struct {
	// Rows counts the rows by table.
	Rows map[string]int64 `json:"rows"`
	// LeftOut lists the tables and columns that are not part of a bus.
	LeftOut []string `json:"leftOut"`
}

// table is a table of the bus, with the columns that Import fills.
type table struct {
	name    string
	columns []store.Column
	// types has PostgreSQL's name for each column's type, and identity is the column that has a sequence.
	types    []string
	identity string
}

// Import copies another bus into an empty one. It uses one transaction, which commits only if every table reads back the same.
func (s *Store) Import(ctx context.Context, from store.Source) (done Imported, err error) {
	remaining, err := from.Tables()
	if err != nil {
		return done, err
	}
	done.Rows = map[string]int64{}
	err = pgx.BeginFunc(ctx, s.writers, func(t pgx.Tx) error {
		all, err := lockEmptyTables(ctx, t)
		if err != nil {
			return err
		}
		for _, table := range all {
			done.Rows[table.name], err = table.copy(ctx, t, from)
			if err != nil {
				return fmt.Errorf("table %s: %w", table.name, err)
			}
			done.LeftOut = append(done.LeftOut, table.unknownColumns(remaining[table.name])...)
			delete(remaining, table.name)
		}
		return refuseIfServed(ctx, t)
	})
	done.LeftOut = append(done.LeftOut, slices.Sorted(maps.Keys(remaining))...)
	return done, explain(err)
}

// unknownColumns returns the qualified names of the source's columns that the table does not have.
func (b *table) unknownColumns(sourceColumns []string) (unknown []string) {
	for _, name := range sourceColumns {
		if !slices.ContainsFunc(b.columns, func(c store.Column) bool { return c.Name == name }) {
			unknown = append(unknown, b.name+"."+name)
		}
	}
	return unknown
}

func refuseIfServed(ctx context.Context, t pgx.Tx) error {
	var served bool
	err := t.QueryRow(ctx, `SELECT EXISTS (SELECT FROM macp_cluster_hosts WHERE until > clock_timestamp())`).Scan(&served)
	if served {
		return errors.New("a host is serving it; stop that first")
	}
	return err
}

var columnTypes = map[string]store.ColumnType{
	"text":        store.TextColumn,
	"bytea":       store.BytesColumn,
	"int8":        store.NumberColumn,
	"bool":        store.NumberColumn,
	"timestamptz": store.TimeColumn,
}

// lockEmptyTables locks and returns the bus's tables. It fails if any of them has rows.
func lockEmptyTables(ctx context.Context, t pgx.Tx) ([]*table, error) {
	const settings = `SET LOCAL idle_in_transaction_session_timeout = 0; SET LOCAL lock_timeout = '10s'; SET LOCAL enable_seqscan = on`
	if _, err := t.Exec(ctx, settings); err != nil {
		return nil, err
	}
	all, err := describeTables(ctx, t)
	if err != nil {
		return nil, err
	}
	for _, table := range all {
		if _, err := t.Exec(ctx, `LOCK `+table.name+` IN EXCLUSIVE MODE`); err != nil {
			return nil, err
		}
		var hasRows bool
		if err := t.QueryRow(ctx, `SELECT EXISTS (SELECT FROM `+table.name+`)`).Scan(&hasRows); err != nil {
			return nil, err
		}
		if hasRows {
			return nil, fmt.Errorf("it holds a bus already (%s has rows); "+
				"name a new database, or a new schema with ?search_path=", table.name)
		}
	}
	return all, nil
}

// describeTables returns the bus's tables. The usage table comes last, since triggers write to it.
func describeTables(ctx context.Context, t pgx.Tx) (all []*table, err error) {
	const query = `
		SELECT relname::text, attname::text, typname::text, attidentity <> ''
		FROM pg_class c JOIN pg_attribute ON attrelid = c.oid JOIN pg_type y ON y.oid = atttypid
		WHERE relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = current_schema)
			AND relkind = 'r' AND attnum > 0 AND attgenerated = '' AND NOT attisdropped
			AND relname = ANY ($1) AND (relname, attname) <> ('sequence_counters', 'revision')
		ORDER BY relname = 'macp_host_usage', relname, attnum`
	var tableName, columnName, typeName string
	var isIdentity bool
	rows, _ := t.Query(ctx, query, busTables()) // ForEachRow returns the error
	_, err = pgx.ForEachRow(rows, []any{&tableName, &columnName, &typeName, &isIdentity}, func() error {
		if len(all) == 0 || all[len(all)-1].name != tableName {
			all = append(all, &table{name: tableName})
		}
		last := all[len(all)-1]
		last.columns = append(last.columns, store.Column{Name: columnName, Type: columnTypes[typeName]})
		last.types = append(last.types, typeName)
		if isIdentity {
			last.identity = columnName
		}
		return nil
	})
	return all, err
}

// digest is the same for the same rows, in any order.
type digest struct {
	rows int64
	sum  [4]uint64
}

func (d *digest) add(row []any) {
	h := sha256.New()
	for _, value := range row {
		switch v := value.(type) {
		case string:
			fmt.Fprintf(h, "t%d:%s", len(v), v)
		case []byte:
			fmt.Fprintf(h, "b%d:%s", len(v), v)
		default:
			fmt.Fprintf(h, "%v;", v)
		}
	}
	d.rows++
	for i, sum := 0, h.Sum(nil); i < len(d.sum); i++ {
		d.sum[i] += binary.BigEndian.Uint64(sum[8*i:])
	}
}

func (b *table) copy(ctx context.Context, t pgx.Tx, from store.Source) (rows int64, err error) {
	names := column(b.columns, func(c store.Column) string { return c.Name })
	if _, err := t.Exec(ctx, `DELETE FROM `+b.name); err != nil {
		return 0, err
	}
	var read, written digest
	var unreadable error
	next, stop := iter.Pull(func(yield func([]any) bool) { unreadable = from.Rows(b.name, b.columns, yield) })
	defer stop()
	_, err = t.CopyFrom(ctx, pgx.Identifier{b.name}, names, pgx.CopyFromFunc(func() ([]any, error) {
		row, more := next()
		if more {
			read.add(row)
			b.convert(row)
		}
		return row, unreadable
	}))
	if unreadable != nil {
		return read.rows, unreadable
	}
	if err != nil {
		return read.rows, err
	}
	if err := b.readBack(ctx, t, &written); err != nil {
		return read.rows, err
	}
	if read != written {
		return read.rows, errors.New("its rows did not read back as they were written")
	}
	return read.rows, b.advanceSequence(ctx, t)
}

// advanceSequence moves the table's sequence past the ids that were copied.
func (b *table) advanceSequence(ctx context.Context, t pgx.Tx) error {
	if b.identity == "" {
		return nil
	}
	const statement = `SELECT setval(pg_get_serial_sequence('%[1]s', '%[2]s'), max(%[2]s)) FROM %[1]s HAVING max(%[2]s) > 0`
	_, err := t.Exec(ctx, fmt.Sprintf(statement, b.name, b.identity))
	return err
}

func (b *table) convert(row []any) {
	for i, value := range row {
		switch v := value.(type) {
		case string:
			row[i] = escape(v)
		case int64:
			switch b.types[i] {
			case "bool":
				row[i] = v != 0
			case "timestamptz":
				row[i] = time.UnixMilli(v)
			}
		}
	}
}

func (b *table) readBack(ctx context.Context, t pgx.Tx, into *digest) error {
	expressions := make([]string, len(b.columns))
	row := make([]any, len(b.columns))
	dest := make([]any, len(b.columns))
	for i, c := range b.columns {
		expressions[i] = `"` + c.Name + `"`
		dest[i] = &row[i]
		switch b.types[i] {
		case "bool":
			expressions[i] += "::integer"
		case "timestamptz":
			expressions[i] = millisOf(expressions[i])
		}
	}
	var all batch
	all.scan(`SELECT `+strings.Join(expressions, ", ")+` FROM `+b.name, nil, dest, func() bool {
		into.add(row)
		return true
	})
	return t.SendBatch(ctx, &all.Batch).Close()
}
