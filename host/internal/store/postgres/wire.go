package postgres

import (
	"context"
	"regexp"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
)

var (
	hints        = regexp.MustCompile(` (INDEXED BY \w+|NOT INDEXED)`)
	placeholders = regexp.MustCompile(`\?\d*`)
	translations sync.Map
)

// translate converts a query of package tables to PostgreSQL's SQL: it numbers the placeholders and drops the index hints.
func translate(query string) string {
	if known, ok := translations.Load(query); ok {
		return known.(string)
	}
	n := 0
	translated := placeholders.ReplaceAllStringFunc(hints.ReplaceAllString(query, ""), func(p string) string {
		n++
		if p == "?" {
			return "$" + strconv.Itoa(n)
		}
		return "$" + p[1:]
	})
	translations.Store(query, translated)
	return translated
}

// batch is the statements of one round trip. All text passes through it, and so is escaped.
type batch struct{ pgx.Batch }

func (b *batch) add(query string, args ...any) *pgx.QueuedQuery {
	escaped := make([]any, len(args))
	for i, arg := range args {
		switch arg := arg.(type) {
		case string:
			escaped[i] = escape(arg)
		case *string:
			if arg != nil {
				escaped[i] = escape(*arg)
			}
		case []string:
			list := make([]string, len(arg))
			for i, s := range arg {
				list[i] = escape(s)
			}
			escaped[i] = list
		default:
			escaped[i] = arg
		}
	}
	return b.Queue(translate(query), escaped...)
}

// scan reads each row of a query into dest and calls next, until that returns false.
func (b *batch) scan(query string, args, dest []any, next func() bool) {
	b.add(query, args...).Query(func(rows pgx.Rows) error {
		for rows.Next() {
			if err := scanRow(rows.Conn().TypeMap(), rows.FieldDescriptions(), rows.RawValues(), dest); err != nil || !next() {
				return err
			}
		}
		return rows.Err()
	})
}

func scanRow(types *pgtype.Map, fields []pgconn.FieldDescription, values [][]byte, dest []any) error {
	for i, field := range fields {
		if field.DataTypeOID == pgtype.TextOID {
			values[i] = unescape(values[i])
		}
	}
	return pgx.ScanRow(types, fields, values, dest...)
}

// one reads a query's only row, if it has one.
func (b *batch) one(query string, args []any, dest ...any) {
	b.scan(query, args, dest, func() bool { return false })
}

// sender is a connection or a pool.
type sender interface {
	SendBatch(context.Context, *pgx.Batch) pgx.BatchResults
}

// traffic counts what a store sends.
type traffic struct{ statements, roundTrips atomic.Int64 }

// send runs a batch. Without a BEGIN, that is one transaction.
func (c *traffic) send(ctx context.Context, to sender, b *batch) error {
	c.statements.Add(int64(b.Len()))
	c.roundTrips.Add(1)
	return to.SendBatch(ctx, &b.Batch).Close()
}

// column gathers one field of each row, for unnest.
func column[Row, Field any](rows []Row, field func(Row) Field) []Field {
	fields := make([]Field, len(rows))
	for i, row := range rows {
		fields[i] = field(row)
	}
	return fields
}
