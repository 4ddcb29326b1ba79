package sqlite

import (
	"context"
	"database/sql"
	"encoding/binary"
	"errors"
	"net/url"
	"slices"
)

// header is the start of a database file as it is on disk, without the changes in the log.
type header struct {
	// usesLog is false for a backup, an empty file and one that is no database.
	usesLog bool
	// progress is the change counter, the schema's version and the page count. In
	// that order, it never goes back while only SQLite writes the file.
	progress []uint32
}

func (h header) isOlderThan(other header) bool { return slices.Compare(h.progress, other.progress) < 0 }

// readHeader goes through SQLite, since closing a descriptor of our own would drop
// every lock that the process has on the file. It may fail during a checkpoint.
func readHeader(path string) (header, error) {
	// With writable_schema, a file that is only partly written can be read.
	db, err := sql.Open("sqlite", fileURI(path, url.Values{"mode": {"ro"}, "immutable": {"1"}, "_pragma": {"writable_schema(1)"}}))
	if err != nil {
		return header{}, err
	}
	defer db.Close()
	var page []byte
	err = explain(db.QueryRowContext(context.Background(), `SELECT data FROM sqlite_dbpage WHERE pgno = 1`).Scan(&page))
	if errors.Is(err, sql.ErrNoRows) || errors.Is(err, errNotSQLite) {
		return header{}, nil
	} else if err != nil {
		return header{}, err
	}
	// The offsets are those of SQLite's file format.
	const readVersion, changeCounter, pageCount, schemaVersion, autoVacuum = 19, 24, 28, 40, 52
	number := func(offset int) uint32 { return binary.BigEndian.Uint32(page[offset:]) }
	h := header{usesLog: page[readVersion] == 2, progress: []uint32{number(changeCounter), number(schemaVersion)}}
	if number(autoVacuum) == 0 { // or the file may shrink at any commit
		h.progress = append(h.progress, number(pageCount))
	}
	return h, nil
}
