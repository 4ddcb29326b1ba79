package store

// Search reads the text of the workspace's rows. It has no rows of its own.
type Search interface {
	// Passages visits the text of each searchable row of one kind: goals, tasks that are
	// done, documents, or the memories in the given scopes.
	Passages(kind string, scopes []MemoryScope, visit func(Passage) bool) error
}

// The kinds of row that can be searched, as query_context names them.
const (
	KindGoal   = "goal"
	KindMemory = "memory"
	KindTask   = "task"
	KindDoc    = "vault_doc"
)

// Passage is the searchable text of a row.
type Passage struct {
	// Position grows with each row of the kind.
	Position  int64
	ID        string
	UpdatedAt string
	// Head is a title or a key, and Body is the rest of the text.
	Head, Body string
}
