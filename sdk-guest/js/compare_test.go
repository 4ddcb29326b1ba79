package js_test

import (
	"encoding/json"
	"io"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/internal/testcli"
)

func testdata(t *testing.T, name string) string {
	return (&testcli.Project{T: t, Dir: "testdata"}).Read(name)
}

// answersInNode prints the result of each case, by its name.
const answersInNode = `
const { cases } = await import("./probe/cases.js");
const answers = {};
for (const name in cases) answers[name] = await cases[name](process.argv[1]);
console.log(JSON.stringify(answers));
`

// compareWithNode runs a file's cases in a guest and in Node. refusals holds a part of each error that the guest
// must throw.
func compareWithNode(t *testing.T, file, packageJSON string, refusals map[string]string) *testcli.Project {
	testcli.NeedNode(t)
	t.Parallel()
	p, origin := testcli.New(t), newWebServer(t)
	p.Write("probe/package.json", packageJSON)
	p.Write("probe/macp.plugin.json", `{"id": "probe"}`)
	p.Write("probe/index.js", testdata(t, "compare.js"))
	p.Write("probe/cases.js", testdata(t, file))
	p.OK("plugins", "build", "probe")
	p.Write("macp.yaml", `plugins: {entries: {probe: {config: {url: "`+origin+`"}, `+
		`permissions: {http: ["`+origin+`"]}, limits: {cpuMs: 60000}}}}`)
	ann := p.Serve("--yes", "probe").As("ann")

	node := p.Command("node", "--input-type=module", "--eval", answersInNode, origin)
	node.Env = append(node.Env, "TZ=UTC", "LC_ALL=en_US.UTF-8")
	out, err := node.CombinedOutput()
	require.NoError(t, err, string(out))
	answers := testcli.Decode[map[string]json.RawMessage](t, string(out))
	require.NotEmpty(t, answers)
	for name, want := range answers {
		assert.JSONEq(t, string(want), ann.Ask("probe", name), name)
	}
	for name, want := range refusals {
		failure := testcli.Decode[abi.Failure](t, ann.Ask("probe", name)).Error
		assert.Contains(t, failure, want, name)
		assert.Contains(t, failure, "(cases.js:", "%s: the error names the plugin's own line", name)
	}
	return p
}

func TestWebAPIsAnswerAsInNode(t *testing.T) {
	p := compareWithNode(t, "web.js", `{"type": "module"}`, map[string]string{
		"swedishOrder":     `RangeError: a plugin can order text as English does, and not as "sv"`,
		"cyrillicOrder":    "RangeError: a plugin does not know where",
		"ignoredOption":    "RangeError: in a plugin, localeCompare has only",
		"turkishUpperCase": `RangeError: a plugin does not have the rules of "tr"`,
		"turkishLowerCase": `RangeError: a plugin does not have the rules of "tr"`,
		"clonedForm":       "DataCloneError",
		"cipher":           "NotSupportedError",
		"hiddenUseOfIntl":  "built without Intl",
	})
	assert.NotContains(t, p.Read("probe/plugin.wasm"), "Asia/Tokyo", "a plugin that does not use Intl has none of its data")
}

func TestIntlAnswersAsInNode(t *testing.T) {
	const packageJSON = `{"type": "module", "dependencies": {"luxon": "3.7.2"}, "macp": {"locales": ["fr"]}}`
	p := compareWithNode(t, "intl.js", packageJSON, map[string]string{
		"absentLocale":     `RangeError: this plugin was built without the locale "pl"; add "macp": {"locales": ["pl"]}`,
		"absentRegion":     `without the locale "de-CH"`,
		"absentZone":       "RangeError: Invalid timeZone",
		"calendar":         `does not have the calendar "japanese"`,
		"calendarOption":   `does not have the calendar "hebrew"`,
		"regionalCalendar": `does not have the calendar "buddhist"`,
		"numberingSystem":  `does not have the numbering system "roman"`,
		"fields":           "has no pattern for just year, weekday",
		"range":            "has no formatRange",
		"collator":         "TypeError",
	})
	assert.NotContains(t, p.Read("probe/plugin.wasm"), "macp-host/intl/", "the cache's path is not in the module")

	p.Write("probe/package.json", `{"type": "module", "dependencies": {"luxon": "3.7.2"}, "macp": {"locales": ["french"]}}`)
	assert.Contains(t, p.Fails(1, "plugins", "build", "probe"), `lists the locale "french"`)
}

func newWebServer(t *testing.T) string {
	routes := http.NewServeMux()
	routes.Handle("/moved", http.RedirectHandler("/final?from=moved", http.StatusFound))
	routes.HandleFunc("/final", func(http.ResponseWriter, *http.Request) {})
	routes.HandleFunc("/echo", func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		w.Header().Set("Content-Type", r.Header.Get("Content-Type"))
		_, _ = w.Write(body)
	})
	routes.HandleFunc("/form", func(w http.ResponseWriter, r *http.Request) {
		reader, err := r.MultipartReader()
		if !assert.NoError(t, err) {
			return
		}
		var parts []any
		for part, err := reader.NextPart(); err == nil; part, err = reader.NextPart() {
			content, _ := io.ReadAll(part)
			parts = append(parts, []any{part.Header, content})
		}
		assert.NoError(t, json.NewEncoder(w).Encode(parts))
	})
	routes.HandleFunc("/multipart", func(w http.ResponseWriter, _ *http.Request) {
		form := multipart.NewWriter(w)
		w.Header().Set("Content-Type", form.FormDataContentType())
		_ = form.WriteField("text", "é\r\n--")
		file, _ := form.CreateFormFile("file", "a; b.bin")
		_, _ = file.Write([]byte{0, 255, '\r'})
		assert.NoError(t, form.Close())
	})
	server := httptest.NewServer(routes)
	t.Cleanup(server.Close)
	return server.URL
}
