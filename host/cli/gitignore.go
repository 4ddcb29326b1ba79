package cli

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/macp-host/macp-host/host/internal/activate"
	"github.com/macp-host/macp-host/internal/textfile"
)

// keepOutOfGit has git ignore the bus and the operator's token beside it, if
// they lie in a project's .macp folder. Any other folder is the user's to manage.
func keepOutOfGit(db string) error {
	if filepath.Base(filepath.Dir(db)) != ".macp" {
		return nil
	}
	path := filepath.Join(filepath.Dir(db), ".gitignore")
	old, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if text := activate.WithLines(old, "*.db", "*.db-*"); len(text) > len(old) {
		return textfile.Replace(path, text)
	}
	return nil
}
