package folders

import (
	"context"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/internal/glob"
)

// maxListBytes keeps a page within a reply, even if every byte needs an escape.
const maxListBytes = abi.MaxPayloadBytes / 8

type listing struct {
	*Folder
	abi.ListFilesResult
	in    *abi.ListFilesInput
	glob  glob.Path
	bytes int
}

// List implements list_files. It skips what it cannot read.
func (f *Folder) List(ctx context.Context, in *abi.ListFilesInput) (abi.ListFilesResult, error) {
	l := listing{Folder: f, in: in, glob: glob.NewPath(in.Glob)}
	l.walk(ctx, "")
	return l.ListFilesResult, ctx.Err()
}

// walk takes "" or a folder's path with its final slash.
func (l *listing) walk(ctx context.Context, dir string) {
	entries, _ := fs.ReadDir(l.root.FS(), path.Clean(dir))
	var names []string
	for _, entry := range entries {
		switch {
		case hiddenName(entry.Name()):
		case entry.IsDir():
			names = append(names, dir+entry.Name()+"/") // so that it sorts as its files do
		default:
			names = append(names, dir+entry.Name())
		}
	}
	slices.Sort(names)
	for _, name := range names {
		if l.More || ctx.Err() != nil {
			return
		}
		bare, isDir := strings.CutSuffix(name, "/")
		if isDir && !l.enters(name) || !isDir && (name <= l.in.After || !l.includes(name) || !l.glob.Matches(name)) {
			continue
		}
		info, err := l.root.Lstat(bare)
		switch {
		case err != nil || !l.shows(info) || info.IsDir() != isDir:
		case isDir:
			l.walk(ctx, name)
		case len(l.Files) == l.in.Limit || l.bytes > maxListBytes:
			l.More = true
		default:
			l.Files = append(l.Files, abi.File{Path: name, Size: info.Size()})
			l.bytes += len(name)
		}
	}
}

func (l *listing) enters(dir string) bool {
	return (dir > l.in.After || strings.HasPrefix(l.in.After, dir)) && l.glob.Reaches(dir) &&
		(l.include == nil || slices.ContainsFunc(l.include, func(p glob.Path) bool { return p.Reaches(dir) }))
}
