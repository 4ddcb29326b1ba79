package postgres

import (
	"cmp"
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

// Imported is what a copy moved.
type Imported struct {
	// Rows counts them by table.
	Rows map[string]int64 `json:"rows"`
	// LeftOut lists the tables and columns that are no part of a bus.
	LeftOut []string `json:"leftOut"`
}

// table is one of the bus's, with the columns that a copy fills.
type table struct {
	name    string
	columns []store.Column
	// types has PostgreSQL's name for each column's, and identity is the column that has a sequence.
	types    []string
	identity string
}

// Import fills an empty bus from another in one transaction, which commits only if every table reads back the same.
func (s *Store) Import(ctx context.Context, from store.Source) (done Imported, err error) {
	left, err := from.Tables()
	if err != nil {
		return done, err
	}
	done.Rows = map[string]int64{}
	err = pgx.BeginFunc(ctx, s.writers, func(t pgx.Tx) error {
		all, err := lockEmptyTables(ctx, t)
		for i := 0; i < len(all) && err == nil; i++ {
			table := all[i]
			if done.Rows[table.name], err = table.copy(ctx, t, from); err != nil {
				err = fmt.Errorf("table %s: %w", table.name, err)
			}
			for _, name := range left[table.name] {
				if !slices.ContainsFunc(table.columns, func(c store.Column) bool { return c.Name == name }) {
					done.LeftOut = append(done.LeftOut, table.name+"."+name)
				}
			}
			delete(left, table.name)
		}
		var served bool
		if err == nil {
			err = t.QueryRow(ctx, `SELECT EXISTS (SELECT FROM macp_cluster_hosts WHERE until > clock_timestamp())`).Scan(&served)
		}
		if served {
			return errors.New("a host is serving it; stop that first")
		}
		return err
	})
	done.LeftOut = append(done.LeftOut, slices.Sorted(maps.Keys(left))...)
	return done, explain(err)
}

var columnTypes = map[string]store.ColumnType{
	"text": store.TextColumn, "bytea": store.BytesColumn, "int8": store.NumberColumn, "bool": store.NumberColumn, "timestamptz": store.TimeColumn,
}

// lockEmptyTables puts usage last, since triggers write to it.
func lockEmptyTables(ctx context.Context, t pgx.Tx) (all []*table, err error) {
	if _, err := t.Exec(ctx, `SET LOCAL idle_in_transaction_session_timeout = 0; SET LOCAL lock_timeout = '10s'; SET LOCAL enable_seqscan = on`); err != nil {
		return nil, err
	}
	var tableName, name, kind string
	var identity bool
	rows, _ := t.Query(ctx, `SELECT relname::text, attname::text, typname::text, attidentity <> ''
		FROM pg_class c JOIN pg_attribute ON attrelid = c.oid JOIN pg_type y ON y.oid = atttypid
		WHERE relnamespace = (SELECT oid FROM pg_namespace WHERE nspname = current_schema) AND relkind = 'r' AND attnum > 0 AND attgenerated = '' AND NOT attisdropped
		  AND relname = ANY ($1) AND (relname, attname) <> ('sequence_counters', 'revision')
		ORDER BY relname = 'macp_host_usage', relname, attnum`, busTables())
	_, err = pgx.ForEachRow(rows, []any{&tableName, &name, &kind, &identity}, func() error {
		if len(all) == 0 || all[len(all)-1].name != tableName {
			all = append(all, &table{name: tableName})
		}
		last := all[len(all)-1]
		if last.columns, last.types = append(last.columns, store.Column{Name: name, Type: columnTypes[kind]}), append(last.types, kind); identity {
			last.identity = name
		}
		return nil
	})
	for i := 0; i < len(all) && err == nil; i++ {
		var used bool
		if _, err = t.Exec(ctx, `LOCK `+all[i].name+` IN EXCLUSIVE MODE`); err == nil {
			err = t.QueryRow(ctx, `SELECT EXISTS (SELECT FROM `+all[i].name+`)`).Scan(&used)
		}
		if used {
			err = fmt.Errorf("it holds a bus already (%s has rows); name a new database, or a new schema with ?search_path=", all[i].name)
		}
	}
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
	if err = cmp.Or(unreadable, err); err == nil {
		err = b.readBack(ctx, t, &written)
	}
	if err == nil && read != written {
		err = errors.New("its rows did not read back as they were written")
	}
	if err == nil && b.identity != "" {
		_, err = t.Exec(ctx, fmt.Sprintf(`SELECT setval(pg_get_serial_sequence('%s', '%s'), max(%[2]s)) FROM %[1]s HAVING max(%[2]s) > 0`, b.name, b.identity))
	}
	return read.rows, err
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
	expressions, row, dest := make([]string, len(b.columns)), make([]any, len(b.columns)), make([]any, len(b.columns))
	for i, c := range b.columns {
		switch expressions[i], dest[i] = `"`+c.Name+`"`, &row[i]; b.types[i] {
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
