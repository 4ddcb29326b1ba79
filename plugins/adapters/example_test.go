package adapters_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/internal/testcli"
	"github.com/macp-host/macp-host/internal/testenv"
)

func TestRefundsExample(t *testing.T) {
	testcli.NeedNode(t)
	t.Parallel()
	p, example := testcli.New(t), testenv.Path(t, "examples/refunds")
	// Building a JavaScript plugin writes in its folder, so the test builds a copy.
	sources, err := fs.Glob(os.DirFS(example), "*/*.js*")
	require.NoError(t, err)
	for _, name := range append(sources, "macp.yaml") {
		p.Write(name, (&testcli.Project{T: t, Dir: example}).Read(name))
	}
	// In a checkout the bundler would also obey a tsconfig.json above the example.
	require.NoFileExists(t, filepath.Join(example, "../../tsconfig.json"))
	for _, name := range []string{"desk", "writer"} {
		lendPackages(t, filepath.Join(p.Dir, name))
		p.OK("plugins", "build", name)
	}
	p.OK("plugins", "build", filepath.Join(example, "ledger"), "-o", "ledger/plugin.wasm")
	start := func() testcli.Agent { return p.Serve("desk", "ledger", "writer", "--yes").As("ann") }
	ann := start()

	assert.Contains(t, ann.Ask("desk", "The kettle of order A-1 leaks"),
		"Complaint: The kettle of order A-1 leaks\nDecision: We have refunded 35 €.")
	assert.Contains(t, ann.Ask("desk", "A-1 still leaks"), "refunded before")
	assert.Contains(t, ann.Ask("desk", "Where is B-9?"), "no such order")

	var questions [3]abi.Delivery
	for i := range questions {
		questions[i] = ann.Next(ann.Send("desk", abi.Draft{Content: "Order A-2 came with one wheel"}))
		require.Contains(t, questions[i].Content, "Refund 640 € for the bicycle?")
	}
	ann.Stop(syscall.SIGKILL)
	ann = start()
	for i, step := range [][2]string{{"no", "will not refund"}, {"yes", "refunded 640 €"}, {"yes", "refunded before"}} {
		letter := ann.Next(ann.Send("desk", abi.Draft{Content: step[0], ReplyTo: questions[i].MessageID}))
		assert.Contains(t, letter.Content, step[1])
	}
}
