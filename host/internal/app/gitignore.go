package app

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

func (h *Host) ignoreBusInGit() {
	if err := KeepOutOfGit(h.options.DB); err != nil {
		h.log.Warn("cannot have git ignore the bus and its token", "error", err)
	}
}

// ignoreTokensInGit is for a host that is about to write the operator's tokens beside the bus.
func (h *Host) ignoreTokensInGit(ctx context.Context) {
	if h.options.DB == "" {
		return
	}
	h.ignoreBusInGit()
	if err := excludeFromGit(ctx, h.options.DB); err != nil {
		h.log.Warn("cannot have git ignore the operator's token", "error", err)
	}
}

// KeepOutOfGit has git ignore the bus and the operator's token beside it, if
// they lie in a project's .macp folder.
func KeepOutOfGit(db string) error {
	if filepath.Base(filepath.Dir(db)) != ".macp" {
		return nil
	}
	return addPatterns(filepath.Join(filepath.Dir(db), ".gitignore"), "*.db", "*.db-*")
}

// patternSyntax matches the characters that a gitignore pattern does not take literally.
var patternSyntax = regexp.MustCompile(`[\\*\[#!\s]`)

// excludeFromGit keeps the tokens out of a repository when the bus is in any other folder.
// That folder's .gitignore is the user's, so this writes to .git/info/exclude.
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
	name := patternSyntax.ReplaceAllString(filepath.Base(db), "?")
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
