package tables

// One reads the first row into dest, and reports whether there was one.
func One(c Conn, query string, args []any, dest ...any) (found bool, err error) {
	err = c.Scan(query, args, dest, func() bool {
		found = true
		return false
	})
	return found, err
}

// First reads the first row, or returns nil. Columns says where in a T each column goes.
func First[T any](c Conn, query string, args []any, columns func(*T) []any) (*T, error) {
	row := new(T)
	if found, err := One(c, query, args, columns(row)...); !found {
		return nil, err
	}
	return row, nil
}

// Each visits rows until visit returns false.
func Each[T any](c Conn, query string, args []any, columns func(*T) []any, visit func(T) bool) error {
	var row T
	return c.Visit(query, args, columns(&row), func() bool { return visit(row) })
}

// Collect reads all rows.
func Collect[T any](c Conn, query string, args []any, columns func(*T) []any) (all []T, err error) {
	var row T
	err = c.Scan(query, args, columns(&row), func() bool {
		all = append(all, row)
		return true
	})
	return all, err
}

// Strings reads all rows of one column.
func Strings(c Conn, query string, args ...any) ([]string, error) {
	return Collect(c, query, args, func(s *string) []any { return []any{s} })
}

// OrNull stores empty text as NULL.
func OrNull(s string) any {
	if s == "" {
		return nil
	}
	return s
}

// where gathers the conditions of the filters that are set. Each choice of
// filters is a statement of its own, which can use its own index.
type where struct {
	sql  string
	args []any
}

func (w *where) and(condition, value string) {
	if value != "" {
		w.sql, w.args = w.sql+" AND "+condition, append(w.args, value)
	}
}
