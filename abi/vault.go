package abi

import "encoding/json"

// Doc describes a text file as it was when its folder was loaded into the vault.
type Doc struct {
	DocID string `json:"docId"`
	// Relative to the vault's folder, with `/` between folders.
	Path string `json:"path"`
	// The file's first heading, or else its name.
	Title string `json:"title"`
	// The words in the file's path.
	Tags []string `json:"tags"`
	// When the file was last changed.
	UpdatedAt  string `json:"updatedAt"`
	SourcePath string `json:"sourcePath"`
}

// FullDoc is a document with its text.
type FullDoc struct {
	Doc
	Content string `json:"content"`
}

// RegisterVaultInput is the input of register_vault.
type RegisterVaultInput struct {
	// A folder inside a root that the operator allows.
	Path string `json:"path" check:"required,nonblank,max=4096"`
}

// RegisterVaultResult is the result of register_vault.
type RegisterVaultResult struct {
	RootPath            string   `json:"rootPath"`
	IndexedDocs         int      `json:"indexedDocs"`
	SupportedExtensions []string `json:"supportedExtensions"`
	// The first 1,000 files and folders that were left out.
	Skipped []SkippedFile `json:"skipped"`
}

// SkippedFile is a file or a folder that was left out of the vault.
type SkippedFile struct {
	Path string `json:"path"`
	// Why it was left out.
	Reason string `json:"reason"`
}

// ListVaultDocsInput is the input of list_vault_docs.
type ListVaultDocsInput struct {
	// Only documents that have all of these tags.
	Tags  []string `json:"tags,omitzero" check:"items=64,max=256"`
	Limit int      `json:"limit,omitzero" check:"min=1,default=100"`
}

// SearchVaultInput is the input of search_vault.
type SearchVaultInput struct {
	// Up to 128 different words. Each word found in a text adds its length to that text's score.
	Query string `json:"query" check:"present,max=4096"`
	// Only documents that have all of these tags.
	Tags  []string `json:"tags,omitzero" check:"items=64,max=256"`
	Limit int      `json:"limit,omitzero" check:"min=1,default=20"`
}

// DocsResult is the result of list_vault_docs and search_vault.
type DocsResult struct {
	Docs []Doc `json:"docs"`
	Truncation
}

// GetVaultDocInput is the input of get_vault_doc.
type GetVaultDocInput struct {
	Path string `json:"path" check:"required,nonblank,max=4096"`
}

// GetVaultDocResult is the result of get_vault_doc.
type GetVaultDocResult struct {
	Doc FullDoc `json:"doc"`
}

// QueryContextInput is the input of query_context.
type QueryContextInput struct {
	// Up to 128 different words. Each word found in a text adds its length to that text's score.
	Query string `json:"query" check:"present,max=4096"`
	// Include this channel's memories. The caller must be a member.
	ChannelID string `json:"channelId,omitzero" check:"max=256"`
	Limit     int    `json:"limit,omitzero" check:"min=1,default=10"`
}

// QueryContextResult is the result of query_context.
type QueryContextResult struct {
	// Highest score first.
	Results []ContextHit `json:"results"`
	Truncation
}

// ContextHit is something in the workspace that matches a query.
type ContextHit struct {
	// `goal`, `memory`, `task` or `vault_doc`.
	Kind  string `json:"kind"`
	ID    string `json:"id"`
	Title string `json:"title"`
	// The text around the query's first word.
	Snippet string `json:"snippet"`
	Score   int    `json:"score"`
	// A goal has `type`, `status` and `parentGoalId`. A memory has `scope`, `channelId` and `tags`. A task has
	// `status`, `goalId` and `profileSlug`. A document has `path` and `tags`.
	Metadata json.RawMessage `json:"metadata"`
}
