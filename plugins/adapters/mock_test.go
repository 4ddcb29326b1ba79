package adapters_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/internal/mockmodel"
	"github.com/macp-host/macp-host/internal/testcli"
)

// The mock is useful only if it matches the real API, so TypeScript checks its responses against the types of
// OpenAI's own client.
func TestTheMockHasTheShapesOfOpenAI(t *testing.T) {
	testcli.NeedNode(t)
	t.Parallel()
	var source strings.Builder
	for _, said := range []turn{
		{Text: "Hello there"},
		{Calls: []mockmodel.Call{remember, remember}},
		{Text: "Both", Calls: []mockmodel.Call{remember}},
		{Status: 429},
	} {
		for _, stream := range []bool{false, true} {
			model, response := mockmodel.New(t, said), httptest.NewRecorder()
			body := fmt.Sprintf(`{"model":"m","stream":%v,"stream_options":{"include_usage":true},`+
				`"messages":[{"role":"user","content":"hi"}]}`, stream)
			address := model.URL + "/chat/completions"
			request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, address, strings.NewReader(body))
			model.ServeHTTP(response, request)
			kind := map[bool]string{false: "OpenAI.ChatCompletion", true: "OpenAI.ChatCompletionChunk"}[stream]
			if said.Status != 0 {
				kind = "{ error: OpenAI.ErrorObject }"
			}
			values := regexp.MustCompile(`{.*}`).FindAllString(response.Body.String(), -1)
			require.NotEmpty(t, values)
			for _, value := range values {
				fmt.Fprintf(&source, "(%s) satisfies %s;\n", value, kind)
			}
		}
	}

	p := testcli.New(t)
	p.Write("package.json", `{"dependencies": {"openai": "7.79.0", "typescript": "7.1.2"}}`)
	lendPackages(t, p.Dir)
	out, err := p.Command("npm", "install", "--ignore-scripts", "--no-audit", "--prefer-offline").CombinedOutput()
	require.NoError(t, err, string(out))
	check := func(source string) string {
		p.Write("shapes.mts", "import type OpenAI from 'openai';\n"+source)
		tsc := p.Command("node_modules/.bin/tsc", "--noEmit", "--strict", "--skipLibCheck", "--module", "nodenext", "shapes.mts")
		out, err := tsc.CombinedOutput()
		return fmt.Sprint(string(out), err)
	}
	assert.Equal(t, "<nil>", check(source.String()))
	assert.Contains(t, check(strings.ReplaceAll(source.String(), `"stop"`, `"over"`)), `"over"`)
}
