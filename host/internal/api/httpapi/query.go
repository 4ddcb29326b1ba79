package httpapi

import (
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/macp-host/macp-host/abi"
)

// maxWaitMs is the longest wait that a long poll may ask for.
const maxWaitMs = 60_000

// query parses a request's query parameters. It keeps the first error, so check err after the last parameter.
type query struct {
	url.Values
	err error
}

func queryOf(r *http.Request) *query { return &query{Values: r.URL.Query()} }

func (q *query) reject(key, format string, args ...any) {
	if q.err == nil {
		q.err = abi.Errorf(abi.ErrInvalid, key+" "+format, args...).With("field", key)
	}
}

func (q *query) number(key string, fallback, least, most int64) int64 {
	text := q.Get(key)
	if text == "" {
		return fallback
	}
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil || n < least || n > most {
		q.reject(key, "must be a whole number from %d to %d", least, most)
	}
	return n
}

// oneOf returns "" for a parameter that is missing.
func (q *query) oneOf(key string, allowed ...string) string {
	value := q.Get(key)
	if value != "" && !slices.Contains(allowed, value) {
		q.reject(key, "must be one of %s", strings.Join(allowed, ", "))
	}
	return value
}

// timestamp accepts an RFC 3339 time or a date, and returns the zero time for a parameter that is missing.
func (q *query) timestamp(key string) time.Time {
	text := q.Get(key)
	if text == "" {
		return time.Time{}
	}
	if len(text) == len(time.DateOnly) {
		text += "T00:00:00Z"
	}
	t, err := time.Parse(time.RFC3339, text)
	if err != nil {
		q.reject(key, "must be a time such as 2026-03-29T12:00:00Z")
	}
	return t
}
