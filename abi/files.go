package abi

// ListFilesInput is the input of list_files.
type ListFilesInput struct {
	// The name of a folder in the `read` grant.
	Root string `json:"root" check:"required,name"`
	// List only the paths that match this glob, which may use `*`, `?` and `**`.
	Glob string `json:"glob,omitzero" check:"max=256"`
	// List only the paths after this one. Pass the last path of the previous page.
	After string `json:"after,omitzero" check:"max=4096"`
	Limit int    `json:"limit,omitzero" check:"min=1,max=10000,default=1000"`
}

// ListFilesResult is the result of list_files.
type ListFilesResult struct {
	// Sorted by path, in byte order.
	Files []File `json:"files"`
	// Whether there is another page.
	More bool `json:"more"`
}

// File is a file that a plugin may read.
type File struct {
	// Relative to the root, with `/` between folders.
	Path string `json:"path"`
	// In bytes.
	Size int64 `json:"size"`
}

// ReadFileInput is the input of read_file.
type ReadFileInput struct {
	// The name of a folder in the `read` grant.
	Root   string `json:"root" check:"required,name"`
	Path   string `json:"path" check:"required,max=4096"`
	Offset int64  `json:"offset,omitzero" check:"min=0"`
	// The most bytes to read.
	Length int64 `json:"length,omitzero" check:"min=1,max=4194304,default=4194304"`
}

// ReadFileResult is the result of read_file.
type ReadFileResult struct {
	Content []byte `json:"contentBase64"`
	// The size of the whole file, in bytes.
	Size int64 `json:"size"`
}
