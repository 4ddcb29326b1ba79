package store

// Source is one moment of a whole bus, for copying it to another store.
type Source interface {
	// Tables has the names of the columns, by table.
	Tables() (map[string][]string, error)
	// Rows visits a table's, until visit returns false. A value is nil or of its column's type.
	Rows(table string, columns []Column, visit func([]any) bool) error
}

// Column is one that a Source is asked for.
type Column struct {
	Name string
	Type ColumnType
}

// ColumnType says what a column's values are.
type ColumnType uint8

// The types.
const (
	TextColumn   ColumnType = iota // string
	BytesColumn                    // []byte
	NumberColumn                   // int64
	TimeColumn                     // int64, in Unix milliseconds
)
