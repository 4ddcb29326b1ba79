package sqlite

import (
	"slices"
	"strings"
	"sync"
)

const maxBulkRows = 32

// bulk is a statement over 1 to maxBulkRows rows, in which … stands for their values.
type bulk struct{ statements func() []string }

func newBulk(statement, row string) bulk {
	return bulk{sync.OnceValue(func() (statements []string) {
		for n := range maxBulkRows {
			statements = append(statements, strings.Replace(statement, "…", row+strings.Repeat(", "+row, n), 1))
		}
		return statements
	})}
}

func newBulkInsert(head, tail string) bulk {
	return newBulk(strings.TrimSpace(head+" VALUES … "+tail), "(?"+strings.Repeat(", ?", strings.Count(head, ","))+")")
}

// runBulk returns the rowid of the last row inserted, or 0 if there are no rows. It does
// not add to t.writes, since each row was counted when it was buffered, or is undone in the buffer.
func runBulk[Row any](t *tx, b bulk, rows []Row, appendValues func([]any, *Row) []any) (rowid int64) {
	for part := range slices.Chunk(rows, maxBulkRows) {
		values := t.conn.spareValues
		for i := range part {
			values = appendValues(values, &part[i])
		}
		if result := t.exec(b.statements()[len(part)-1], values...); result != nil {
			rowid, _ = result.LastInsertId()
		}
		clear(values)
		t.conn.spareValues = values[:0]
	}
	return rowid
}
