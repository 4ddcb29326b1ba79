package postgres

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/macp-host/macp-host/host/internal/store"
)

var (
	errClosed       = fmt.Errorf("%w: it is closed", store.ErrUnavailable)
	errUnresponsive = errors.New("the server has stopped answering")
	errLocked       = fmt.Errorf("%w: another host has held a lock for %v", store.ErrUnavailable, retryTimeout)
)

// hasState reports whether the server answered with an SQLSTATE that starts with one of the prefixes.
func hasState(err error, prefixes ...string) bool {
	if answer, ok := errors.AsType[*pgconn.PgError](err); ok {
		for _, prefix := range prefixes {
			if strings.HasPrefix(answer.Code, prefix) {
				return true
			}
		}
	}
	return false
}

// isConflict reports whether err is a deadlock, a serialisation failure or a lock timeout.
func isConflict(err error) bool { return hasState(err, "40P01", "40001", "55P03") }

// isLost reports whether the connection is gone, or leads to a server that is now a standby.
func isLost(err error) bool {
	if _, network := errors.AsType[net.Error](err); network {
		return true
	}
	return errors.Is(err, errUnresponsive) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) ||
		pgconn.SafeToRetry(err) || hasState(err, "08", "57P", "25P03", "25006")
}

type unavailable string

func (u unavailable) Error() string { return string(u) }
func (unavailable) Unwrap() error   { return store.ErrUnavailable }

// explain marks temporary failures with store.ErrUnavailable.
func explain(err error) error {
	connecting, unreachable := errors.AsType[*pgconn.ConnectError](err)
	switch {
	case unreachable:
		// There is a line for each attempt, with and without TLS, and the last one decided.
		text := connecting.Unwrap().Error()
		return unavailable("cannot connect to PostgreSQL: " + strings.TrimSpace(text[strings.LastIndexByte(text, '\n')+1:]))
	case errors.Is(err, context.Canceled), errors.Is(err, store.ErrUnavailable):
		return err
	case isLost(err), isConflict(err), hasState(err, "53", "57014"):
		return unavailable("PostgreSQL: " + err.Error())
	}
	return err
}

// contextErrorOr returns the context's error if the context has ended, and otherwise err.
func contextErrorOr(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	return err
}
