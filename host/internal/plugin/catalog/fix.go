package catalog

import (
	"errors"
	"fmt"
	"strings"
)

// fixableError is an error with advice on how to fix it.
type fixableError struct {
	error
	fix string
}

func (e fixableError) Error() string { return e.error.Error() + "; " + e.fix }

func (e fixableError) Unwrap() error { return e.error }

// WithFix adds advice on how to fix an error, unless the error has such advice already. It returns nil for nil.
func WithFix(err error, format string, args ...any) error {
	if err == nil || errors.As(err, new(fixableError)) {
		return err
	}
	return fixableError{err, fmt.Sprintf(format, args...)}
}

// Explain splits an error's message into the reason and the advice from WithFix. The advice may be empty.
func Explain(err error) (why, fix string) {
	fixable, _ := errors.AsType[fixableError](err)
	if fixable.fix == "" {
		return err.Error(), ""
	}
	return strings.Replace(err.Error(), "; "+fixable.fix, "", 1), fixable.fix
}
