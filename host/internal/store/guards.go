package store

import "github.com/macp-host/macp-host/abi"

// Guards holds the plugins whose hooks must see a request before it runs.
type Guards interface {
	// List returns all guards, ordered by entry id.
	List() ([]Guard, error)
	Put(Guard)
	Delete(entryID string)
}

// Guard is an enabled plugin with hooks that can change or refuse a request.
type Guard struct {
	EntryID   string
	Hooks     []string
	Intercept abi.Intercept
}
