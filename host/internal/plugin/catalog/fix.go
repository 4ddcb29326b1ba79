package catalog

import (
	"errors"
	"fmt"
	"strings"
)

// problem is an error that knows what to do about it.
type problem struct {
	error
	fix string
}

func (p problem) Error() string { return p.error.Error() + "; " + p.fix }

func (p problem) Unwrap() error { return p.error }

// WithFix adds to an error what to do about it, unless it says so already. It leaves nil alone.
func WithFix(err error, format string, args ...any) error {
	if err == nil || errors.As(err, new(problem)) {
		return err
	}
	return problem{err, fmt.Sprintf(format, args...)}
}

// Explain takes an error apart into why and what to do. The second may be empty.
func Explain(err error) (why, fix string) {
	p, _ := errors.AsType[problem](err)
	return strings.Replace(err.Error(), "; "+p.fix, "", min(len(p.fix), 1)), p.fix
}
