package macp

import "time"

func (c Code) Error() string { return string(c) }

func (e *Error) Error() string { return e.Message + " (" + string(e.ReasonCode) + ")" }

// Unwrap returns the code, so that errors.Is(err, macp.ErrForbidden) works.
func (e *Error) Unwrap() error { return e.ReasonCode }

// Permanent marks an error that no retry can fix. If a message's handler returns it, the message becomes a dead
// letter without another attempt.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return permanentError{err}
}

type permanentError struct{ error }

func (e permanentError) Unwrap() error { return e.error }

// RetryAfter returns an error that asks the host to call the handler again after d. The handler's effects are
// discarded, and the call does not count as a failure.
func RetryAfter(d time.Duration) error { return retryError(max(d, 0)) }

type retryError time.Duration

func (e retryError) Error() string { return "retry after " + time.Duration(e).String() }
