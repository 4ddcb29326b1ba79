package store

// Source is a snapshot of a whole bus, for copying the bus to another store.
type Source interface {
	// Tables returns the names of each table's columns.
	Tables() (map[string][]string, error)
	// Rows visits a table's rows until visit returns false. Each value is nil or of its column's type.
	Rows(table string, columns []Column, visit func([]any) bool) error
}

// Column names a column to read from a Source, and the type to read it as.
type Column struct {
	Name string
	Type ColumnType
}

// ColumnType says which Go type a column's values have.
type ColumnType uint8

// The column types.
const (
	TextColumn   ColumnType = iota // string
	BytesColumn                    // []byte
	NumberColumn                   // int64
	TimeColumn                     // int64, in Unix milliseconds
)
