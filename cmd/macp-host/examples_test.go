package main

import (
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/internal/testcli"
	"github.com/macp-host/macp-host/internal/testenv"
)

// exampleFiles lists an example's sources, without what building or running it in the checkout has left.
func exampleFiles(t *testing.T, example string) (names []string) {
	made := regexp.MustCompile(`^(\.macp|node_modules|__pycache__|macp-sdk|macp[-_]worker[-_]sdk)$`)
	visit := func(name string, entry fs.DirEntry, err error) error {
		if err == nil && made.MatchString(entry.Name()) {
			return fs.SkipDir
		}
		if err == nil && !entry.IsDir() && path.Ext(name) != ".wasm" {
			names = append(names, name)
		}
		return err
	}
	require.NoError(t, fs.WalkDir(os.DirFS(testenv.Path(t, "examples/"+example)), ".", visit))
	return names
}

// copyOfExample is a project outside the checkout.
func copyOfExample(t *testing.T, example string) *testcli.Project {
	p := testcli.New(t)
	for _, name := range exampleFiles(t, example) {
		content, err := os.ReadFile(testenv.Path(t, path.Join("examples", example, name)))
		require.NoError(t, err)
		p.Write(name, string(content))
	}
	return p
}

func TestCopiesOfTheExamplesBuildOutsideTheCheckout(t *testing.T) {
	t.Parallel()
	for example, plugin := range map[string]string{"release": "plugins/manager", "reviewer": ".", "refunds": "ledger", "embed": "panel"} {
		p := copyOfExample(t, example)
		p.OK("plugins", "build", plugin)
		assert.FileExists(t, filepath.Join(p.Dir, plugin, "plugin.wasm"))
	}
}

func TestNoExampleReachesOutOfItsFolder(t *testing.T) {
	t.Parallel()
	for _, name := range exampleFiles(t, ".") {
		content, err := os.ReadFile(testenv.Path(t, "examples/"+name))
		require.NoError(t, err)
		withoutLinks := regexp.MustCompile(`\]\([^)]*\)`).ReplaceAllString(string(content), "")
		assert.NotContains(t, withoutLinks, "../", name)
	}
}

func TestCopyOfTheGuideExampleRunsAsItsReadmeSays(t *testing.T) {
	t.Parallel()
	p := copyOfExample(t, "guide")
	for _, plugin := range []string{"planner", "reader", "writer"} {
		p.OK("plugins", "build", plugin)
	}
	p.Serve("planner", "reader", "writer", "--yes")
	p.OK("call", "register_vault", `{"path":"notes"}`)
	assert.Regexp(t, `(?s)Deploying \(deploying.md\).*On call \(on-call.md\)`, p.OK("ask", "planner", "The team's notes"))
}
