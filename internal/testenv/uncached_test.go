package testenv_test

import (
	"os/exec"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/internal/testenv"
)

// Only a child process reads source.txt, so Go cannot know that these tests depend on it.
const childProcessTests = `package probe

import (
	"os/exec"
	"testing"

	"github.com/macp-host/macp-host/internal/testcli"
	"github.com/macp-host/macp-host/internal/testenv"
)

func TestUnsupported(t *testing.T) { checkSource(t) }
func TestProject(t *testing.T)     { testcli.New(t); checkSource(t) }
func TestPath(t *testing.T)        { testenv.Path(t, "source.txt"); checkSource(t) }
func TestNeed(t *testing.T)        { testenv.Need(t, "grep"); checkSource(t) }

func checkSource(t *testing.T) {
	if exec.Command("grep", "working", "source.txt").Run() != nil {
		t.Fatal("the source is broken")
	}
}
`

func TestResultIsNotCachedAfterAChildsSourceChanges(t *testing.T) {
	testenv.Need(t, "grep")
	dir := testenv.WriteFiles(t, t.TempDir(), map[string]string{
		"go.work":       "go 1.26.0\nuse .\nuse " + strconv.Quote(testenv.Path(t, ".")),
		"go.mod":        "module github.com/macp-host/macp-host/probe\ngo 1.26.0",
		"probe_test.go": childProcessTests + "// " + t.TempDir(), // new to the cache
	})
	goTest := func(name, source string) (string, error) {
		testenv.WriteFiles(t, dir, map[string]string{"source.txt": source})
		cmd := exec.CommandContext(t.Context(), "go", "test", "-run", name, ".")
		cmd.Dir = dir
		out, err := cmd.CombinedOutput()
		return string(out), err
	}
	for name, want := range map[string]string{
		"TestUnsupported": "(cached)", // or this test would prove nothing
		"TestProject":     "the source is broken",
		"TestPath":        "the source is broken",
		"TestNeed":        "the source is broken",
	} {
		out, err := goTest(name, "working")
		require.NoError(t, err, out)
		out, _ = goTest(name, "broken")
		assert.Contains(t, out, want, name)
	}
}
