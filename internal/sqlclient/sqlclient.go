// Package sqlclient stands in for another program on the bus, in tests and benchmarks. It
// runs the statements of macp.schema.json unchanged, with a
// transaction for each operation, and shares no code with the host.
package sqlclient

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/google/uuid"
	_ "modernc.org/sqlite" // the driver
)

// Schema is the SQL in macp.schema.json.
type Schema struct {
	DDL string
	// Steps holds each statement by operation and step.
	Steps map[string]map[string]string
}

// ReadSchema reads macp.schema.json.
func ReadSchema(path string) (*Schema, error) {
	type node struct {
		Const      any
		Properties map[string]json.RawMessage
	}
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	var parseErr error // the first one
	parse := func(raw []byte) (n node) {
		if parseErr == nil {
			parseErr = json.Unmarshal(raw, &n)
		}
		return n
	}
	root := parse(data)
	connection := parse(root.Properties["connection"])
	operations := parse(root.Properties["operations"])
	s := &Schema{Steps: map[string]map[string]string{}}
	s.DDL, _ = parse(connection.Properties["schema_ddl"]).Const.(string)
	for op, raw := range operations.Properties {
		s.Steps[op] = map[string]string{}
		for step, raw := range parse(raw).Properties {
			s.Steps[op][step], _ = parse(raw).Const.(string)
		}
	}
	if parseErr != nil {
		return nil, parseErr
	}
	return s, nil
}

// File is an open database.
type File struct {
	*sql.DB
	statements map[stepName]*sql.Stmt
}

type stepName struct{ op, step string }

const connectionOptions = "?_pragma=busy_timeout(5000)&_pragma=journal_mode(WAL)&_pragma=foreign_keys(1)" +
	"&_pragma=synchronous(FULL)&_txlock=immediate"

// Open opens the file with the schema's pragmas and runs its DDL. Operations on one File
// run one at a time, as they would in one process of the reference implementation.
func (s *Schema) Open(path string) (*File, error) {
	db, err := sql.Open("sqlite", path+connectionOptions)
	if err != nil {
		return nil, err
	}
	db.SetMaxOpenConns(1)
	statements, err := s.prepare(context.Background(), db)
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	return &File{DB: db, statements: statements}, nil
}

// prepare creates the tables, and prepares the statement of every step.
func (s *Schema) prepare(ctx context.Context, db *sql.DB) (map[stepName]*sql.Stmt, error) {
	if _, err := db.ExecContext(ctx, s.DDL); err != nil {
		return nil, err
	}
	statements := map[stepName]*sql.Stmt{}
	for op, steps := range s.Steps {
		for step, text := range steps {
			if text == "" {
				continue
			}
			stmt, err := db.PrepareContext(ctx, text)
			if err != nil {
				return nil, err
			}
			statements[stepName{op, step}] = stmt
		}
	}
	return statements, nil
}

// steps runs the statements of one operation. After the first error it runs no more, and transact returns that error.
type steps struct {
	file *File
	tx   *sql.Tx
	op   string
	// bound holds the values of the named parameters.
	bound map[string]any
	err   error
}

func (f *File) transact(op string, bound map[string]any, fn func(*steps) error) error {
	tx, err := f.BeginTx(context.Background(), nil)
	if err != nil {
		return err
	}
	bound["now"] = time.Now().UTC().Format("2006-01-02T15:04:05.000Z")
	s := &steps{file: f, tx: tx, op: op, bound: bound}
	err = fn(s)
	if err := errors.Join(err, s.err); err != nil {
		return errors.Join(err, tx.Rollback())
	}
	return tx.Commit()
}

// run runs the steps in turn, and returns the rows of the last.
func (s *steps) run(names ...string) (rows []Row) {
	ctx := context.Background()
	args := make([]any, 0, len(s.bound))
	for name, value := range s.bound {
		args = append(args, sql.Named(name, value))
	}
	for _, name := range names {
		stmt := s.file.statements[stepName{s.op, name}]
		if stmt == nil && s.err == nil {
			s.err = fmt.Errorf("the schema has no step %s.%s", s.op, name)
		}
		if s.err != nil {
			return nil
		}
		rows, s.err = Collect(s.tx.StmtContext(ctx, stmt).QueryContext(ctx, args...))
	}
	return rows
}

// number runs a step, and returns an integer column of its first row, or 0.
func (s *steps) number(step, column string) (n int64) {
	if rows := s.run(step); rows != nil {
		n, _ = rows[0][column].(int64)
	}
	return n
}

// Row is a result by column name.
type Row = map[string]any

// Collect reads all the rows of a query.
func Collect(rows *sql.Rows, err error) (all []Row, _ error) {
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	columns, err := rows.Columns()
	if err != nil {
		return nil, err
	}
	for rows.Next() {
		values := make([]any, len(columns))
		for i := range values {
			values[i] = &values[i] // Scan overwrites each pointer with the value
		}
		if err := rows.Scan(values...); err != nil {
			return nil, err
		}
		row := Row{}
		for i, column := range columns {
			row[column] = values[i]
		}
		all = append(all, row)
	}
	return all, rows.Err()
}

func newID() string { return uuid.NewString() }
