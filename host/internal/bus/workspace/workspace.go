// Package workspace holds the rules of MACP's workspace extensions, written once
// above any store. Each operation is a function of a bus transaction, so that
// it commits together with messages. Dispatch has checked its input's shape, the
// caller's session and the grant.
package workspace

import (
	"cmp"
	"errors"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/google/uuid"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/jstext"
	"github.com/macp-host/macp-host/internal/shape"
)

func now(t *bus.Tx) string { return store.FormatTime(t.Now) }

func invalid(field, format string, args ...any) error {
	return abi.Errorf(abi.ErrInvalid, field+" "+format, args...).With("field", field)
}

// lookUp fetches the row that a field of the input names.
func lookUp[T any](fetch func(string) (*T, error), what, field, id string) (*T, error) {
	row, err := fetch(id)
	if row == nil && err == nil {
		return nil, abi.Errorf(abi.ErrNotFound, "there is no %s %q", what, id).With("field", field).With(field, id)
	}
	return row, err
}

// lookUpID is lookUp for a task or a goal. It checks the form of the id only after a miss, since another
// program may have stored any id.
func lookUpID[T any](fetch func(string) (*T, error), what, field, id string) (*T, error) {
	row, err := lookUp(fetch, what, field, id)
	if errors.Is(err, abi.ErrNotFound) && uuid.Validate(id) != nil {
		return nil, invalid(field, "must be a UUID, not %q", id)
	}
	return row, err
}

// freshID returns the id that the caller chose, or a new one.
func freshID[T any](fetch func(string) (*T, error), field, chosen string) (string, error) {
	if chosen == "" {
		return uuid.NewString(), nil
	}
	row, err := fetch(chosen)
	if row != nil {
		return "", invalid(field, "%s is already in use", chosen)
	}
	return chosen, err
}

func orNil(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}

func orEmpty(s *string) string { return *cmp.Or(s, new(string)) }

// parseList reads a JSON column. One that does not parse is logged, and reads as empty.
func parseList[T any](t *bus.Tx, rowID, column string) (list []T) {
	if err := json.Unmarshal([]byte(column), &list); err != nil {
		t.Warn("a row of the workspace has a list that does not parse", "row", rowID, "error", err)
		return nil
	}
	return list
}

func encodeList[T any](list []T) string { return string(shape.Encode(list)) }

func hasAll(tags, wanted []string) bool {
	return !slices.ContainsFunc(wanted, func(tag string) bool { return !slices.Contains(tags, tag) })
}

// previewUnits is the length of a preview, in UTF-16 code units.
const previewUnits = 200

func shorten(s string) string {
	if len(jstext.Slice(s, 0, previewUnits)) == len(s) {
		return s
	}
	return jstext.Slice(s, 0, previewUnits-len("...")) + "..."
}
