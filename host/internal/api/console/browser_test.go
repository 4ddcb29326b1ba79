//go:build unix

package console_test

import (
	"os"
	"os/exec"
	"regexp"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/internal/testcli"
	"github.com/macp-host/macp-host/internal/testenv"
)

func TestMain(m *testing.M) { testcli.Main(m) }

var link = regexp.MustCompile(`(http://\S+)/console/#ticket=(\w+)`)

// With MACP_SCREENSHOTS set to a folder, it leaves a picture of each view there.
func TestDemoInABrowser(t *testing.T) {
	t.Parallel()
	testcli.NeedNode(t)
	chromium, err := exec.LookPath("chromium")
	if _, missing := os.Stat(testenv.Path(t, "node_modules/playwright-core")); err != nil || missing != nil {
		testenv.Missing(t, `chromium on PATH, and playwright-core, which "npm install" gets`)
	}
	p := testcli.New(t)
	p.Write("README.md", "# Shop\n\nSee [the guide](docs/guide.md#setup) and [the API](docs/api.md).\n")
	p.Write("docs/guide.md", "# Guide\n\n## Set up\n\n    export AWS_ACCESS_KEY_ID=AKIA"+"ABCDEFGHIJKLMNOP\n")
	p.Env = append(p.Env, "MACP_DB_PATH=the-users.db")
	demo := p.Start(testcli.Binary, "demo", "--console")
	demo.Printed.Await(t, "until Ctrl-C")

	out, err := p.Command("node", testenv.Path(t, "host/internal/api/console/testdata/operator.mjs"),
		chromium, link.FindString(demo.Printed.String()), os.Getenv("MACP_SCREENSHOTS")).CombinedOutput()
	require.NoError(t, err, "%s", out)
	assert.Equal(t, "all well\n", string(out))
	assert.Zero(t, demo.Stop(syscall.SIGINT))
	assert.NoFileExists(t, p.Dir+"/the-users.db")
}
