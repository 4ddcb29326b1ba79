package sqlite

import (
	"context"
	"slices"
	"strings"

	"github.com/macp-host/macp-host/host/internal/store"
)

// Export has fn read a bus whose tables are up to date. Nothing can write to it meanwhile.
func Export(ctx context.Context, path string, fn func(store.Source) error) error {
	return asItIs(ctx, path, func(c *conn) error {
		t := &tx{conn: c, reading: ctx}
		defer c.rollback()
		if t.exec("BEGIN IMMEDIATE"); t.err != nil {
			return t.err
		}
		return fn(source{t})
	})
}

type source struct{ t *tx }

func (s source) Tables() (map[string][]string, error) {
	columns := map[string][]string{}
	var table, column string
	return columns, s.t.Scan(`SELECT t.name, c.name FROM sqlite_schema t, pragma_table_info(t.name) c
		WHERE t.type = 'table' AND t.name NOT LIKE 'sqlite\_%' ESCAPE '\' AND t.name <> 'macp_host_migrations'`, nil, []any{&table, &column}, func() bool {
		columns[table] = append(columns[table], column)
		return true
	})
}

// asTheHostReads has the columns of messages that another program may have filled with anything.
var asTheHostReads = map[string]string{
	"timestamp": sentAt, "ttl_seconds": ttl, "priority": `max(0, min(CAST(m.priority AS INTEGER), 3))`, "content_bytes": `octet_length(m.content)`,
}

func (s source) Rows(table string, columns []store.Column, visit func([]any) bool) error {
	expressions := make([]string, len(columns))
	for i, c := range columns {
		switch name := `m."` + c.Name + `"`; {
		case table == "messages" && asTheHostReads[c.Name] != "":
			expressions[i] = asTheHostReads[c.Name]
		case c.Type == store.TimeColumn:
			expressions[i] = `ifnull(` + millisOf(name) + `, 0)`
		default:
			expressions[i] = `CAST(` + name + ` AS ` + map[store.ColumnType]string{store.TextColumn: "TEXT", store.BytesColumn: "BLOB", store.NumberColumn: "INTEGER"}[c.Type] + `)`
		}
	}
	row, dest := make([]any, len(columns)), make([]any, len(columns))
	for i := range row {
		dest[i] = &row[i]
	}
	return s.t.Scan(`SELECT `+strings.Join(expressions, ", ")+` FROM "`+table+`" m`, nil, dest, func() bool { return visit(slices.Clone(row)) })
}
