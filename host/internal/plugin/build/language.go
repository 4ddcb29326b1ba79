package build

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// language is what it takes to write and build plugins in one language.
type language struct {
	// name is also that of its folder under templates.
	name string
	// marker matches a file that a plugin has at the top of its folder.
	marker string
	// sources match the names of the files that go into the module, except for tests.
	sources []string
	tests   string
	// outputFolder is where its compiler keeps files of its own, if in the plugin's folder.
	outputFolder string
	// setUp completes a folder that has the template's files.
	setUp func(dir, id string) error
	// compile refreshes the folder's copy of the SDK, and returns the module.
	compile func(ctx context.Context, dir string, progress io.Writer) ([]byte, error)
}

// A folder is in the first language whose marker it has.
var languages = []language{goLanguage, rustLanguage, jsLanguage, cLanguage}

func languageOf(dir string) (language, error) {
	var markers []string
	for _, l := range languages {
		if names, err := filesMatching(dir, l.marker); err != nil || len(names) > 0 {
			return l, err
		}
		markers = append(markers, l.marker)
	}
	return language{}, fmt.Errorf("%s has no source to build: it has none of %s", dir, strings.Join(markers, ", "))
}

func (l language) isSource(name string) bool {
	return !matches(l.tests, name) && slices.ContainsFunc(l.sources, func(pattern string) bool { return matches(pattern, name) })
}

// filesMatching is a glob that takes dir literally.
func filesMatching(dir, pattern string) (names []string, err error) {
	entries, err := os.ReadDir(dir)
	for _, entry := range entries {
		if !entry.IsDir() && entry.Name()[0] != '.' && matches(pattern, entry.Name()) {
			names = append(names, entry.Name())
		}
	}
	return names, err
}

func matches(pattern, name string) bool {
	ok, _ := filepath.Match(pattern, name)
	return ok
}

// tool returns a command that runs in dir and prints to progress.
func tool(ctx context.Context, dir string, progress io.Writer, words ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, words[0], words[1:]...)
	cmd.Dir, cmd.Stdout, cmd.Stderr = dir, progress, progress
	return cmd
}

// viaScratchFile returns what write puts at the path that it is given.
func viaScratchFile(write func(path string) error) ([]byte, error) {
	scratch, err := os.MkdirTemp("", "macp-build-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch)
	path := filepath.Join(scratch, "plugin.wasm")
	if err := write(path); err != nil {
		return nil, err
	}
	return os.ReadFile(path)
}
