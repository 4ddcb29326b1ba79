package tables

// One reads the first row into dest, and reports whether there was a row.
func One(c Conn, query string, args []any, dest ...any) (found bool, err error) {
	err = c.Scan(query, args, dest, func() bool {
		found = true
		return false
	})
	return found, err
}

// First returns the first row, or nil. Dest returns where in a T each column goes.
func First[T any](c Conn, query string, args []any, dest func(*T) []any) (*T, error) {
	row := new(T)
	found, err := One(c, query, args, dest(row)...)
	if !found {
		return nil, err
	}
	return row, nil
}

// Each visits rows until visit returns false. The query must be fit for Conn.Visit.
func Each[T any](c Conn, query string, args []any, dest func(*T) []any, visit func(T) bool) error {
	var row T
	return c.Visit(query, args, dest(&row), func() bool { return visit(row) })
}

// Collect returns all rows.
func Collect[T any](c Conn, query string, args []any, dest func(*T) []any) (all []T, err error) {
	var row T
	err = c.Scan(query, args, dest(&row), func() bool {
		all = append(all, row)
		return true
	})
	return all, err
}

// Strings returns all rows of a query with one text column.
func Strings(c Conn, query string, args ...any) ([]string, error) {
	return Collect(c, query, args, func(s *string) []any { return []any{s} })
}

// exists reports whether a query that selects the constant 1 has a row.
func exists(c Conn, query string, args ...any) (bool, error) {
	return One(c, query, args, new(int))
}

// countByAgent returns the rows of a query that selects an agent's id and a count.
func countByAgent[N int | int64](c Conn, query string, args ...any) (map[string]N, error) {
	counts := map[string]N{}
	var agentID string
	var n N
	err := c.Scan(query, args, []any{&agentID, &n}, func() bool {
		counts[agentID] = n
		return true
	})
	return counts, err
}

// where gathers the conditions of the filters that are set. Each combination of
// filters is then a statement of its own, which can use its own index.
type where struct {
	sql  string
	args []any
}

// and adds a condition.
func (w *where) and(condition string, args ...any) {
	w.sql += " AND " + condition
	w.args = append(w.args, args...)
}

// filter adds a condition with one parameter, unless the value is empty.
func (w *where) filter(condition, value string) {
	if value != "" {
		w.and(condition, value)
	}
}
