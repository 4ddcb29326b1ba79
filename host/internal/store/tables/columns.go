package tables

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"time"

	"github.com/macp-host/macp-host/internal/shape"
)

// OrNull returns the argument that stores empty text as NULL.
func OrNull(s string) any {
	if s == "" {
		return nil
	}
	return s
}

// millisOrNull returns the argument that stores a time as Unix milliseconds, and the zero time as NULL.
func millisOrNull(t time.Time) any {
	if t.IsZero() {
		return nil
	}
	return t.UnixMilli()
}

// jsonText encodes a value for a JSON column.
func jsonText(v any) string { return string(shape.Encode(v)) }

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

// duration scans milliseconds into a time.Duration.
type duration struct{ into *time.Duration }

func (d duration) Scan(src any) error {
	ms, ok := src.(int64)
	if !ok {
		return fmt.Errorf("a duration is stored as %T", src)
	}
	*d.into = time.Duration(ms) * time.Millisecond
	return nil
}

// Raw scans JSON text without decoding it.
func Raw(into *json.RawMessage) any { return (*[]byte)(into) }

// parsed decodes JSON text that the host itself wrote. It zeroes the target first.
func parsed[T any](into *T) sql.Scanner { return jsonColumn[T]{into} }

type jsonColumn[T any] struct{ into *T }

func (j jsonColumn[T]) Scan(src any) error {
	text, _ := src.(string)
	var zero T
	*j.into = zero
	return json.Unmarshal([]byte(text), j.into)
}
