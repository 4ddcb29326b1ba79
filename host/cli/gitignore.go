package cli

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/macp-host/macp-host/host/internal/api/mcpsetup"
	"github.com/macp-host/macp-host/internal/textfile"
)

// keepOutOfGit has git ignore the bus and the operator's token beside it, if
// they lie in a project's .macp folder.
func keepOutOfGit(db string) error {
	if filepath.Base(filepath.Dir(db)) != ".macp" {
		return nil
	}
	return addPatterns(filepath.Join(filepath.Dir(db), ".gitignore"), "*.db", "*.db-*")
}

// special is what a pattern for git would not take literally.
var special = regexp.MustCompile(`[\\*\[#!\s]`)

// excludeFromGit keeps the tokens out of a repository when the bus is in any other folder.
// That folder's .gitignore is the user's, so this writes to git's local list.
func excludeFromGit(ctx context.Context, db string) error {
	if filepath.Base(filepath.Dir(db)) == ".macp" {
		return nil
	}
	git := exec.CommandContext(ctx, "git", "rev-parse", "--path-format=absolute", "--git-path", "info/exclude")
	git.Dir = filepath.Dir(db)
	path, err := git.Output()
	if err != nil {
		return nil //nolint:nilerr // there is no git, or no repository
	}
	name := special.ReplaceAllString(filepath.Base(db), "?")
	return addPatterns(strings.TrimSpace(string(path)), name+"-token", name+"-host.json")
}

func addPatterns(path string, patterns ...string) error {
	old, err := os.ReadFile(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if text := mcpsetup.WithLines(old, patterns...); len(text) > len(old) {
		return textfile.Replace(path, text)
	}
	return nil
}
