package vault

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"
	"golang.org/x/text/encoding/unicode"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/jstext"
	"github.com/macp-host/macp-host/internal/shape"
)

const maxSkipped = 1000

var errNotText = errors.New("it is UTF-16, or not text; save it as UTF-8")

type walk struct {
	Folder
	files                           fs.FS
	maxFileMB, maxFiles, maxTotalMB int
	total                           int64
}

func (w *walk) run(ctx context.Context) error {
	return fs.WalkDir(w.files, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case name == ".":
			return unusable(w.Path, err)
		case err != nil:
			return w.skip(name, entry, cause(err))
		case entry.IsDir() && isPrivate(entry.Name()):
			return w.skip(name, entry, "dot folders and node_modules are left out")
		case entry.Type()&fs.ModeSymlink != 0:
			return w.skip(name, entry, "symbolic links are not followed")
		case !entry.IsDir() && (!entry.Type().IsRegular() || !slices.Contains(Extensions, strings.ToLower(extension(name)))):
			return nil
		case !utf8.ValidString(name):
			return w.skip(name, entry, "its name is not UTF-8")
		case entry.IsDir():
			return nil
		}
		return w.take(name, entry)
	})
}

func (w *walk) skip(name string, entry fs.DirEntry, reason string) error {
	if len(w.Skipped) < maxSkipped {
		w.Skipped = append(w.Skipped, abi.SkippedFile{Path: strings.ToValidUTF8(name, "\uFFFD"), Reason: reason})
	}
	if entry.IsDir() {
		return fs.SkipDir
	}
	return nil
}

func (w *walk) take(name string, entry fs.DirEntry) error {
	data, modified, err := w.read(name)
	if err != nil {
		return w.skip(name, entry, cause(err))
	}
	w.total += int64(len(data))
	if w.total > int64(w.maxTotalMB)<<20 {
		return invalid("%q holds over %d MiB of text (vault.maxTotalMB)", w.Path, w.maxTotalMB)
	}
	if len(w.Docs) == w.maxFiles {
		return invalid("%q holds over %d text files (vault.maxFiles)", w.Path, w.maxFiles)
	}
	w.Docs = append(w.Docs, store.Doc{
		FullDoc: abi.FullDoc{Content: string(data), Doc: abi.Doc{
			DocID: uuid.NewString(), Path: name, Title: title(name, string(data)),
			UpdatedAt: store.FormatTime(modified), SourcePath: filepath.Join(w.Path, name),
		}},
		TagsJSON: string(shape.Encode(tags(name))), Hash: fmt.Sprintf("%x", sha256.Sum256(data)),
	})
	return nil
}

func (w *walk) read(name string) (text []byte, modified time.Time, err error) {
	file, err := w.files.Open(name)
	if err != nil {
		return nil, modified, err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return nil, modified, err
	}
	if info.Size() > int64(w.maxFileMB)<<20 {
		return nil, modified, fmt.Errorf("it is over %d MiB (vault.maxFileMB)", w.maxFileMB)
	}
	text, err = io.ReadAll(io.LimitReader(file, info.Size()))
	if err != nil {
		return nil, modified, err
	}
	if !utf8.Valid(text) && bytes.Contains(text, []byte{0}) {
		return nil, modified, errNotText
	}
	text, err = unicode.UTF8.NewDecoder().Bytes(text)
	return text, info.ModTime(), err
}

// extension is empty for a name such as ".md".
func extension(name string) string { return path.Ext(strings.TrimPrefix(path.Base(name), ".")) }

func title(name, content string) string {
	for line := range strings.Lines(content) {
		line = jstext.Trim(line)
		if !strings.HasPrefix(line, "#") {
			continue
		}
		if heading := jstext.Trim(strings.TrimLeft(line, "#")); heading != "" {
			return heading
		}
		break
	}
	return strings.TrimSuffix(path.Base(name), extension(name))
}

var word = regexp.MustCompile(`[A-Za-z0-9]+`)

func tags(name string) []string {
	return jstext.Clean(word.FindAllString(strings.TrimSuffix(name, extension(name)), -1), strings.ToLower)
}
