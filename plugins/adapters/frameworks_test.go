package adapters_test

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/internal/mockmodel"
	"github.com/macp-host/macp-host/internal/testcli"
)

// ownTests has the tests of what only one framework does. Each gets the plugin in testdata that has the framework's name.
var ownTests = map[string]func(t *testing.T, plugin string){"ai-sdk": testAISDK, "openai-agents": testOpenAIAgents}

// rebuilt replaces the template's code, and keeps its installed packages.
func (f framework) rebuilt(t *testing.T) string {
	source, err := os.ReadFile("testdata/" + f.name + ".js")
	require.NoError(t, err)
	p := testcli.New(t)
	p.Dir = f.dir
	p.Write("index.js", string(source))
	p.Write("macp.plugin.json", `{"id": "helper"}`)
	p.OK("plugins", "build", ".")
	return f.dir
}

const picture = "data:image/png;base64,iVBORw0KGgo="

func testAISDK(t *testing.T, plugin string) {
	calls := []mockmodel.Call{remember}
	s := serve(t, plugin, connected(false), turn{Text: "Nice."}, turn{Calls: calls}, turn{Text: "Wait.", Calls: calls},
		turn{Calls: calls, CutOff: true}, turn{CutOff: true}, turn{Text: "Fine."})
	assert.Equal(t, "Nice.", s.answer("picture"))
	assert.Contains(t, s.deadLetter("one"), "at a tool call that was not run")
	assert.Contains(t, s.model.Await(1).Body, picture)
	assert.Equal(t, "Wait.", s.answer("two"))
	assert.Contains(t, s.deadLetter("cut off twice"), `no answer, for the reason "length"`)
	assert.Equal(t, "Fine.", s.answer("three"))
}

func testOpenAIAgents(t *testing.T, plugin string) {
	handoff := turn{Thinking: "for billing", Calls: []mockmodel.Call{{Name: "transfer_to_billing", Arguments: "{}"}}}
	long := turn{Thinking: "at length", Text: strings.Repeat("word ", 10_000)}
	s := serve(t, plugin, connected(false), handoff, turn{Thinking: "easy", Text: "Paid."}, long, turn{Text: "Sure."}, turn{Text: "Hi."})
	assert.Equal(t, "Paid.", s.answer("My invoice?"))
	s.Stop(syscall.SIGKILL)
	s.restart()
	s.answer("Explain")
	assert.Contains(t, s.model.Await(2).Body, "You handle invoices.")
	assert.Equal(t, "Sure.", s.answer("Sure?"), "an abridged answer needs no reasoning")
	assert.Contains(t, s.model.Await(3).Body, "You handle invoices.")
	assert.Equal(t, "Hi.", s.answerIn("another", "Hello"))
	assert.Contains(t, s.model.Await(4).Body, "You greet people.")
	assert.Empty(t, s.model.Refusals())
}
