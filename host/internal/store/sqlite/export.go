package sqlite

import (
	"context"
	"slices"
	"strings"

	"github.com/macp-host/macp-host/host/internal/store"
)

// Export lets fn read a bus whose tables are up to date. Nothing can write to the bus meanwhile.
func Export(ctx context.Context, path string, fn func(store.Source) error) error {
	return withoutMigrating(ctx, path, func(c *conn) error {
		t := &tx{conn: c, reading: ctx}
		defer c.rollback()
		t.exec("BEGIN IMMEDIATE")
		if t.err != nil {
			return t.err
		}
		return fn(source{t})
	})
}

type source struct{ t *tx }

func (s source) Tables() (map[string][]string, error) {
	const query = `
		SELECT t.name, c.name FROM sqlite_schema t, pragma_table_info(t.name) c
		WHERE t.type = 'table' AND t.name NOT LIKE 'sqlite\_%' ESCAPE '\' AND t.name <> 'macp_host_migrations'`
	columns := map[string][]string{}
	var table, column string
	err := s.t.Scan(query, nil, []any{&table, &column}, func() bool {
		columns[table] = append(columns[table], column)
		return true
	})
	return columns, err
}

// sanitizedColumns has expressions for the columns of messages that another program may have filled with anything.
var sanitizedColumns = map[string]string{
	"timestamp":     sentAt,
	"ttl_seconds":   ttl,
	"priority":      priority,
	"content_bytes": `octet_length(m.content)`,
}

var sqlTypes = map[store.ColumnType]string{store.TextColumn: "TEXT", store.BytesColumn: "BLOB", store.NumberColumn: "INTEGER"}

// columnExpression reads a column of the row m as its declared type.
func columnExpression(table string, c store.Column) string {
	name := `m."` + c.Name + `"`
	switch {
	case table == "messages" && sanitizedColumns[c.Name] != "":
		return sanitizedColumns[c.Name]
	case c.Type == store.TimeColumn:
		return `ifnull(` + millisOf(name) + `, 0)`
	}
	return `CAST(` + name + ` AS ` + sqlTypes[c.Type] + `)`
}

func (s source) Rows(table string, columns []store.Column, visit func([]any) bool) error {
	expressions := make([]string, len(columns))
	row := make([]any, len(columns))
	dest := make([]any, len(columns))
	for i, c := range columns {
		expressions[i] = columnExpression(table, c)
		dest[i] = &row[i]
	}
	query := `SELECT ` + strings.Join(expressions, ", ") + ` FROM "` + table + `" m`
	return s.t.Scan(query, nil, dest, func() bool { return visit(slices.Clone(row)) })
}
