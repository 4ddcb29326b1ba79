package folders

import (
	"bytes"
	"io"
)

const (
	sqliteMark = "SQLite format 3\x00"
	// schemaBytes is far more than the start of a bus's file that holds the definitions of its first tables.
	schemaBytes = 512 << 10
)

// holdsBus reports whether a file is a bus under any name, such as a backup, which has every agent's mail and state.
func holdsBus(file io.ReaderAt) bool {
	mark := make([]byte, len(sqliteMark))
	if n, _ := file.ReadAt(mark, 0); string(mark[:n]) != sqliteMark {
		return false
	}
	start := make([]byte, schemaBytes)
	n, _ := file.ReadAt(start, 0)
	return bytes.Contains(start[:n], []byte("CREATE TABLE ack_states"))
}
