package shape

import (
	"fmt"
	"strconv"
	"strings"
)

// Error describes a value that breaks a rule.
type Error struct {
	// Path leads to the value, as in "plugins.entries.a.limits". It is empty
	// for a mistake in the document as a whole.
	Path    string
	Problem string
	// TooLarge reports that a text or a list is past its limit.
	TooLarge bool
}

func (e *Error) Error() string {
	if e.Path == "" {
		return e.Problem
	}
	return e.Path + " " + e.Problem
}

func problem(format string, args ...any) *Error {
	return &Error{Problem: fmt.Sprintf(format, args...)}
}

func tooLarge(size int, unit string, limit int64) *Error {
	return &Error{Problem: fmt.Sprintf("has %d %s; the limit is %d", size, unit, limit), TooLarge: true}
}

// under puts a step in front of the path. Paths are built as the error is returned, so
// that valid input never pays for them.
func (e *Error) under(step string) *Error {
	if e.Path != "" && e.Path[0] != '[' {
		step += "."
	}
	e.Path = step + e.Path
	return e
}

func (e *Error) underIndex(i int) *Error { return e.under("[" + strconv.Itoa(i) + "]") }

// orNil avoids a nil *Error in a non-nil error.
func (e *Error) orNil() error {
	if e == nil {
		return nil
	}
	return e
}

// truncate keeps a huge key from filling an error message.
func truncate(s string) string {
	if len(s) > 80 {
		return strings.ToValidUTF8(s[:80], "") + "…"
	}
	return s
}
