package folders

import (
	"bytes"
	"io"
)

const (
	sqliteMagic = "SQLite format 3\x00"
	// schemaBytes is far more than the start of a bus's file that holds the definitions of its first tables.
	schemaBytes = 512 << 10
)

// holdsBus reports whether a file is a bus under any name, such as a backup, which has every agent's messages and state.
func holdsBus(file io.ReaderAt) bool {
	magic := make([]byte, len(sqliteMagic))
	if n, _ := file.ReadAt(magic, 0); string(magic[:n]) != sqliteMagic {
		return false
	}
	start := make([]byte, schemaBytes)
	n, _ := file.ReadAt(start, 0)
	return bytes.Contains(start[:n], []byte("CREATE TABLE ack_states"))
}
