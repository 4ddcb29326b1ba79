package main

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/internal/testcli"
	"github.com/macp-host/macp-host/internal/testenv"
)

// A block of commands has "$ " before each, and what it prints below, with … for
// any text. Any other block is a file, which the line before it names last.
var block = regexp.MustCompile("(?s)([^\n]*)\n\n```(\\w+)\n(.*?)```")

func TestTutorial(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "sh")
	page, err := os.ReadFile(testenv.Path(t, "docs/tutorial.md"))
	require.NoError(t, err)
	p := testcli.New(t)
	p.Env = append(p.Env, "PATH="+filepath.Dir(testcli.Binary)+string(filepath.ListSeparator)+os.Getenv("PATH"))
	commands := 0
	for _, match := range block.FindAllStringSubmatch(string(page), -1) {
		if match[2] != "console" {
			quoted := strings.Split(match[1], "`")
			p.Write(quoted[len(quoted)-2], match[3])
			continue
		}
		for _, step := range strings.Split("\n"+match[3], "\n$ ")[1:] {
			command, shown, _ := strings.Cut(step, "\n")
			commands++
			if command == "macp-host serve" {
				p.Serve()
				continue
			}
			printed, err := p.Command("sh", "-c", command).CombinedOutput()
			require.Equal(t, strings.HasPrefix(shown, `{"error"`), err != nil, "%s: %s", command, printed)
			want := strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSpace(shown)), "…", ".*")
			assert.Regexp(t, "(?s)^"+want+"$", strings.TrimSpace(string(printed)), command)
		}
	}
	assert.Greater(t, commands, 10)
}
