package sqlite

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
)

// Report is what Check found.
type Report struct {
	// Format is the version of the host's tables: 0 if no host has opened the file.
	Format     int      `json:"format"`
	Bytes      int64    `json:"bytes"`
	FreeBytes  int64    `json:"freeBytes"`
	Deliveries int64    `json:"deliveries"`
	Problems   []string `json:"problems"`
}

// checks are queries that return one row for each problem.
var checks = []string{
	`SELECT * FROM pragma_integrity_check WHERE integrity_check <> 'ok' LIMIT 20`,
	`SELECT format('%d rows of %s refer to missing rows of %s', count(*), "table", parent)
		FROM pragma_foreign_key_check GROUP BY "table", parent`,
	`SELECT format('the sequence counter of %Q is behind its messages', destination_agent_id) FROM messages m
		LEFT JOIN sequence_counters c ON destination_key = destination_agent_id
		GROUP BY destination_agent_id HAVING max(` + sequence + `) >= ifnull(c.next_sequence, 1) LIMIT 20`,
}

// Check reads a whole snapshot of a bus, and changes nothing.
func Check(ctx context.Context, path string) (r Report, err error) {
	migrations, _ := fs.Glob(migrationFiles, migrationNames)
	err = withoutMigrating(ctx, path, func(c *conn) (err error) {
		t := &tx{conn: c}
		t.exec("BEGIN")
		defer c.rollback()
		r.Format, err = inspect(t, len(migrations))
		if err != nil {
			return err
		}
		// A damaged page may end a check with an error, which is then its finding.
		for _, query := range checks {
			if err := c.problems(ctx, query, &r.Problems); ctx.Err() != nil {
				return ctx.Err()
			} else if err != nil {
				r.Problems = append(r.Problems, err.Error())
			}
		}
		if err = t.sizes(&r.Bytes, &r.FreeBytes); err == nil && r.Problems == nil {
			_, err = t.one(`SELECT count(*) FROM messages`, nil, &r.Deliveries)
		}
		return err
	})
	if errors.Is(err, errDamaged) {
		r.Problems = append(r.Problems, err.Error())
		return r, nil
	}
	if err != nil {
		return r, fmt.Errorf("checking %s: %w", path, err)
	}
	return r, nil
}

// problems runs one check. It does not use a tx, whose queries cannot be interrupted.
func (c *conn) problems(ctx context.Context, query string, into *[]string) error {
	rows, err := c.raw.QueryContext(ctx, query)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		var problem string
		if err := rows.Scan(&problem); err != nil {
			return err
		}
		*into = append(*into, problem)
	}
	return rows.Err()
}
