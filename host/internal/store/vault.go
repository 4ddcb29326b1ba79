package store

import (
	"time"

	"github.com/macp-host/macp-host/abi"
)

// Vault holds the documents of one folder.
type Vault interface {
	// Scan visits the documents in order of path, without their content.
	Scan(visit func(Doc) bool) error
	ByPath(path string) (*Doc, error)
	ByID(docID string) (*Doc, error)
	// Replace replaces all documents with those of the folder at rootPath.
	Replace(rootPath, agentID string, docs []Doc, now time.Time)
}

// Doc is a stored document of the vault.
type Doc struct {
	abi.FullDoc
	TagsJSON string
	// Hash is the SHA-256 of the content, in hex. It is not read back.
	Hash string
}
