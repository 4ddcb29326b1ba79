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
	errClosed = fmt.Errorf("%w: it is closed", store.ErrUnavailable)
	errSilent = errors.New("the server has stopped answering")
	errLocked = fmt.Errorf("%w: another host has held a lock for %v", store.ErrUnavailable, patience)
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

// isConflict is true of a deadlock, a serialisation failure and a wait for a lock that ran out.
func isConflict(err error) bool { return hasState(err, "40P01", "40001", "55P03") }

// isLost is true if the connection is gone, or leads to what is now a standby.
func isLost(err error) bool {
	_, network := errors.AsType[net.Error](err)
	return network || errors.Is(err, errSilent) || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || pgconn.SafeToRetry(err) || hasState(err, "08", "57P", "25P03", "25006")
}

type unavailable string

func (u unavailable) Error() string { return string(u) }
func (unavailable) Unwrap() error   { return store.ErrUnavailable }

// explain marks the failures that may pass.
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
