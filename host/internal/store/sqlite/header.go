package sqlite

import (
	"context"
	"database/sql"
	"encoding/binary"
	"errors"
	"net/url"
	"slices"
)

// header is the start of a database file, and two of its rows, as they are on disk, without the changes in the log.
type header struct {
	// usesLog is false for a backup, an empty file and a file that is not a database.
	usesLog bool
	// progress is the change counter, the schema's version and the page count. In
	// that order, it never goes back while only SQLite writes the file.
	progress []uint32
	// lastAuditID grows with nearly every operation, and createdAt tells one bus from another.
	// Each is zero if it could not be read, as before the first checkpoint.
	lastAuditID int64
	createdAt   string
}

const selectCreatedAt = `SELECT applied_at FROM macp_host_migrations WHERE version = 1`

// follows reports whether checkpoints can have turned the earlier file into this one.
func (h header) follows(earlier header) bool {
	switch {
	case !h.usesLog, slices.Compare(h.progress, earlier.progress) < 0:
		return false
	case h.createdAt != "" && earlier.createdAt != "" && h.createdAt != earlier.createdAt:
		return false
	}
	return h.lastAuditID == 0 || h.lastAuditID >= earlier.lastAuditID
}

// readHeader goes through SQLite, since closing a descriptor of its own would drop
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
	_ = db.QueryRowContext(context.Background(), `SELECT seq FROM sqlite_sequence WHERE name = 'audit_log'`).Scan(&h.lastAuditID)
	_ = db.QueryRowContext(context.Background(), selectCreatedAt).Scan(&h.createdAt)
	return h, nil
}
