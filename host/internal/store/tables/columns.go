package tables

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"time"
)

// Millis scans Unix milliseconds into a time, and NULL into the zero time.
func Millis(into *time.Time) sql.Scanner { return millis{into} }

type millis struct{ into *time.Time }

func (m millis) Scan(src any) error {
	switch ms := src.(type) {
	case nil:
		*m.into = time.Time{}
	case int64:
		*m.into = time.UnixMilli(ms)
	default:
		return fmt.Errorf("a time is stored as %T", src)
	}
	return nil
}

// duration scans milliseconds.
type duration struct{ into *time.Duration }

func (d duration) Scan(src any) error {
	ms, ok := src.(int64)
	if !ok {
		return fmt.Errorf("a duration is stored as %T", src)
	}
	*d.into = time.Duration(ms) * time.Millisecond
	return nil
}

// Raw scans JSON text as it is.
func Raw(into *json.RawMessage) any { return (*[]byte)(into) }

// parsed scans JSON text of the host's own into a fresh T.
func parsed[T any](into *T) sql.Scanner { return jsonColumn[T]{into} }

type jsonColumn[T any] struct{ into *T }

func (j jsonColumn[T]) Scan(src any) error {
	text, _ := src.(string)
	*j.into = *new(T)
	return json.Unmarshal([]byte(text), j.into)
}
