package adapters_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/internal/mockmodel"
	"github.com/macp-host/macp-host/internal/testcli"
	"github.com/macp-host/macp-host/internal/testenv"
)

func TestMain(m *testing.M) { testcli.Main(m) }

type (
	turn   = mockmodel.Turn
	fields = map[string]any
)

const (
	modelKey = "sk-made-up-for-this-test"
	// In an entry, ORIGIN and API_URL stand for the mock model's origin and URL.
	grants = `permissions: {http: [ORIGIN], workspace: {memory: write}}`
	secret = `secrets: [{env: OPENAI_API_KEY, origin: ORIGIN, prefix: "Bearer "}]`
)

var remember = mockmodel.Call{Name: "set_memory", Arguments: `{"scope":"workspace","key":"colour","value":"teal — ✓"}`}

// echoOfKey returns a model's answer that leaks the key, and the text that the plugin should get. A streamed answer
// leaves the key out, because the mock's events would split it and the host could not blank it.
func echoOfKey(stream bool) (said, heard string) {
	const text = "Noted — ✓"
	if stream {
		return text, text
	}
	return text + modelKey, text + strings.Repeat("*", len(modelKey))
}

var cases struct {
	once sync.Once
	dir  string
}

// casesPlugin builds testdata/cases.js as a plugin named helper, once for all tests.
func casesPlugin(t *testing.T) string {
	testcli.NeedNode(t)
	cases.once.Do(func() {
		p, dir := testcli.New(t), filepath.Join(testcli.Scratch, "helper")
		p.OK("plugins", "new", dir, "--template", "langchain")
		source, err := os.ReadFile("testdata/cases.js")
		require.NoError(t, err)
		p.Dir = dir
		p.Write("index.js", string(source))
		p.Write("macp.plugin.json", `{"id": "helper"}`)
		const dependencies = `"@langchain/anthropic": "1.6.6", "@langchain/langgraph": "1.7.5", "langchain"`
		p.Write("package.json", strings.Replace(p.Read("package.json"), `"langchain"`, dependencies, 1))
		p.OK("plugins", "build", ".")
		cases.dir = dir
	})
	require.NotEmpty(t, cases.dir, "the build failed in another test")
	return cases.dir
}

// lendPackages starts a project off with links to the packages of casesPlugin, since unpacking them
// is most of a build. Its own npm install then removes those that it does not ask for, and adds the rest.
func lendPackages(t *testing.T, dir string) {
	from := casesPlugin(t)
	lock, err := os.ReadFile(filepath.Join(from, "package-lock.json"))
	require.NoError(t, err)
	testenv.WriteFiles(t, dir, map[string]string{"package-lock.json": string(lock)})
	require.NoError(t, fs.WalkDir(os.DirFS(from), "node_modules", func(path string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case entry.IsDir():
			return os.Mkdir(filepath.Join(dir, path), 0o755)
		case !entry.Type().IsRegular() || entry.Name() == ".package-lock.json": // npm makes these again
			return nil
		}
		return os.Link(filepath.Join(from, path), filepath.Join(dir, path))
	}))
}

// team holds the plugin "helper" on a bus, its model, and the agent "ann", whom the test plays.
type team struct {
	testcli.Agent
	model  *mockmodel.Server
	plugin string
}

// serve starts the plugin as "helper". entry holds the lines of its entry in macp.yaml.
func serve(t *testing.T, plugin string, entry []string, script ...turn) *team {
	return serveIn(testcli.New(t), plugin, entry, script...)
}

func serveIn(p *testcli.Project, plugin string, entry []string, script ...turn) *team {
	model := mockmodel.New(p.T, script...)
	p.Env = append(p.Env, "OPENAI_API_KEY="+modelKey, "ANTHROPIC_API_KEY="+modelKey)
	mock := strings.NewReplacer("ORIGIN", strconv.Quote(model.Origin), "API_URL", strconv.Quote(model.URL))
	p.Write("macp.yaml", "plugins: {entries: {helper: {"+mock.Replace(strings.Join(entry, ", "))+"}}}")
	s := &team{model: model, plugin: filepath.Join(plugin, "plugin.wasm")}
	s.Agent = p.Serve(s.plugin).As("ann")
	return s
}

func (s *team) restart() { s.Process = s.Serve(s.plugin) }

func (s *team) tell(priority abi.Priority, content string) (messageID string) {
	return s.Send("helper", abi.Draft{Priority: &priority, Content: content})
}

// write sends an ordinary message in a named conversation.
func (s *team) write(conversation, content string) (messageID string) {
	return s.Send("helper", abi.Draft{Conversation: conversation, Content: content})
}

func (s *team) answerIn(conversation, content string) string {
	return s.Next(s.write(conversation, content)).Content
}

func (s *team) answer(content string) string { return s.Ask("helper", content) }

// deadLetter returns why the plugin gave up on a message.
func (s *team) deadLetter(content string) string {
	s.Helper()
	return testcli.Decode[abi.Failure](s, s.answer(content)).Error
}
