package model

import (
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/egress"
	"github.com/macp-host/macp-host/internal/mockmodel"
)

func TestModelCallsAreRecognised(t *testing.T) {
	t.Parallel()
	for request, want := range map[string]bool{
		`POST /openai/deployments/d/chat/completions?api-version=1 {"messages":[{"role":"user"}]}`: true,

		`POST /v1/responses {"model":"m","input":"hello"}`:                  true,
		`POST /v1/messages {"model":"m","messages":[{"role":"user"}]}`:      true,
		`POST /v1/models/m:generateContent {"contents":[{"parts":[]}]}`:     true,
		`PUT /v1/messages {"model":"m","messages":[{"role":"user"}]}`:       false,
		`POST /v1/messages {"messages":[{"to":"+1555","body":"paid"}]}`:     false,
		`POST /surveys/7/responses {"input":"yes"}`:                         false,
		`POST /v1/charges {"model":"m","messages":[{"role":"user"}]}`:       false,
		`POST /v1/chat/completions {"messages":[]}`:                         false,
		`POST /v1/chat/completions {"messages":"hello"}`:                    false,
		`POST /v1/chat/completions {"messages":[{"role":"user"}]} and more`: false,
		`POST /v1/chat/completions `:                                        false,
	} {
		parts := strings.SplitN(request, " ", 3)
		r, err := http.NewRequestWithContext(t.Context(), parts[0], "https://api.example"+parts[1], strings.NewReader(parts[2]))
		require.NoError(t, err)
		assert.Equal(t, want, parseRequest(r) != nil, request)
	}
}

func TestCallIsSentAsItIsAndCounted(t *testing.T) {
	t.Parallel()
	forEachAPI(t, func(t *testing.T, d dialect) {
		f := setup(t, d, turn{Text: "whole"}, turn{Text: "in a stream"})
		prompt := []string{d.user("a"), d.call("1"), d.result("1", "found"), d.says("b"), d.user("c")}
		for _, f.stream = range []bool{false, true} {
			assert.Equal(t, f.body(prompt...), f.ask(prompt...).Body)
		}
		assert.Equal(t, Usage{Input: 14, Output: 6}, f.session.Usage())
		assert.Equal(t, []bool{true, true}, f.progress)
		if d != gemini {
			assert.Zero(t, f.reads+len(f.stored), "the memory was used")
		}
	})
}

func TestOutageIsRetriedAndAudited(t *testing.T) {
	t.Parallel()
	forEachAPI(t, func(t *testing.T, d dialect) {
		f := setup(t, d, turn{Status: 429, RetryAfter: "20"}, turn{BreakOff: true}, turn{Text: "at last"})
		f.ask(d.user("a"))
		assert.Equal(t, []time.Duration{20 * time.Second, 2 * time.Second}, f.pauses)
		assert.Equal(t, []string{"429 Too Many Requests", "the request failed: unexpected EOF", "200 OK"}, f.audit)
		assert.Equal(t, []bool{true}, f.progress)
		assert.Nil(t, f.session.Failure())
	})
}

func TestFailures(t *testing.T) {
	t.Parallel()
	const status = "the model's API answered with status "
	for name, test := range map[string]struct {
		script []turn
		want   Failure
	}{
		"LastingOutage": {[]turn{{Status: 408}, {Status: 409}, {Status: 503, Text: "down"}}, Failure{Reason: status + "503: down"}},
		"LongPause":     {[]turn{{Status: 429, Text: "slow", RetryAfter: "21"}}, Failure{Reason: status + "429: slow", RetryAfter: 21e9}},
		"BadRequest":    {[]turn{{Status: 404, Text: "no such model"}}, Failure{Reason: status + "404: no such model", Permanent: true}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := setup(t, chat, test.script...)
			result, err := f.send(chat.user("a"))
			require.NoError(t, err)
			assert.Equal(t, test.script[len(test.script)-1].Status, result.Status)
			assert.Equal(t, "false", result.Headers["x-should-retry"])
			assert.NotContains(t, result.Headers, "retry-after")
			assert.Equal(t, &test.want, f.session.Failure())

			repeat, err := f.send(chat.user("a"))
			require.NoError(t, err)
			assert.Equal(t, http.StatusBadRequest, repeat.Status)
			assert.Contains(t, string(repeat.Body), test.want.Reason)
			assert.Len(t, f.audit, len(test.script))

			f.Add(turn{Text: "from the fallback"}, turn{Text: "back again"})
			f.ask(chat.user("b"))
			assert.Nil(t, f.session.Failure())
			f.ask(chat.user("a"))
			assert.Equal(t, []bool{false, true, true}, f.progress)
		})
	}
}

func TestBadKeyIsExplainedAndNotQuoted(t *testing.T) {
	t.Parallel()
	variables := map[dialect]string{chat: "OPENAI", responses: "OPENAI", anthropic: "ANTHROPIC", gemini: "GEMINI"}
	forEachAPI(t, func(t *testing.T, d dialect) {
		f := setup(t, d, turn{Status: 401, Text: "wrong key sk-abc"})
		result, err := f.send(d.user("a"))
		require.NoError(t, err)
		failure := f.session.Failure()
		assert.Equal(t, http.StatusUnauthorized, result.Status)
		assert.NotContains(t, string(result.Body)+failure.Reason, "sk-abc")
		assert.Contains(t, failure.Reason, `secrets: [{env: `+variables[d]+`_API_KEY, origin: "`+f.Origin+`"`)
		assert.True(t, failure.Permanent)
	})
}

func TestOriginThatIsNotGranted(t *testing.T) {
	t.Parallel()
	f := newFixture(t, chat)
	f.Server = mockmodel.New(t)
	_, err := f.post(f.Origin+"/v1/charges", "{}")
	assert.ErrorIs(t, err, abi.ErrForbidden)
	assert.Nil(t, f.session.Failure())

	_, err = f.send(chat.user("a"))
	assert.ErrorIs(t, err, abi.ErrForbidden)
	assert.Contains(t, f.session.Failure().Reason, `permissions: {http: ["`+f.Origin+`"]}`)
	assert.True(t, f.session.Failure().Permanent)
	repeat, err := f.send(chat.user("a"))
	require.NoError(t, err)
	assert.Equal(t, http.StatusBadRequest, repeat.Status)
}

func TestRetryNeedsAdmission(t *testing.T) {
	t.Parallel()
	f := setup(t, chat, turn{Status: 500})
	f.quota = 1
	_, err := f.send(chat.user("a"))
	assert.ErrorIs(t, err, abi.ErrRateLimited)
	assert.Equal(t, &Failure{Reason: "calling the model: no more today"}, f.session.Failure())
	assert.Equal(t, []string{"500 Internal Server Error"}, f.audit)
}

func TestRedirectIsFollowed(t *testing.T) {
	t.Parallel()
	model := mockmodel.New(t, turn{Text: "moved"})
	old := httptest.NewServer(http.RedirectHandler(model.Origin+chat.path, http.StatusTemporaryRedirect))
	defer old.Close()
	f := newFixture(t, chat, old.URL, model.Origin)
	f.steer(Note{Text: "note"})
	result, err := f.post(old.URL+chat.path, f.body(chat.user("a")))
	require.NoError(t, err)
	assert.True(t, result.Redirected)
	assert.Equal(t, []string{"a", "note"}, texts(model.Await(0)))
	assert.Nil(t, f.session.Failure())
}

func TestUnusualResponses(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		status       int
		header       http.Header
		body, reason string
		pauses       []time.Duration
		permanent    bool
	}{
		"Milliseconds": {
			status: 429, header: http.Header{"Retry-After-Ms": {"1500"}, "Retry-After": {"9"}}, pauses: []time.Duration{1.5e9, 1.5e9},
		},
		"DateInThePast": {status: 503, header: http.Header{"Retry-After": {"Sun, 06 Nov 1994 08:49:37 GMT"}},
			pauses: []time.Duration{1e9, 1e9}},
		"NotANumber": {status: 503, header: http.Header{"Retry-After": {"NaN"}}, body: "<h1>", reason: "<h1>",
			pauses: []time.Duration{1e9, 2e9}},
		"GeminiInAList": {status: 429, body: `[{"error":{"message":"m","details":[{"retryDelay":"3s"}]}}]`,
			pauses: []time.Duration{3e9, 3e9}},
		"GeminiKey": {
			status: 400, body: `{"error":{"message":"m","details":[{"reason":"API_KEY_INVALID"}]}}`, reason: "a valid key", permanent: true,
		},
		"ErrorInAStream": {
			status: 200, body: "data: {}\n\nevent: error\ndata: {\"error\":{\"type\":\"overloaded_error\",\"message\":\"Overloaded\"}}\n\n",
			reason: "Overloaded", pauses: []time.Duration{1e9, 2e9},
		},
		"TooLarge": {status: 200, body: strings.Repeat(" ", 32<<20+1), reason: "over 32 MiB", permanent: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFixture(t, chat, "https://api.example")
			f.reply = func(r *egress.Request) (*http.Response, error) {
				response := errorResponse(r.HTTP, test.status, "")
				if test.header != nil {
					response.Header = test.header
				}
				response.Body = io.NopCloser(strings.NewReader(test.body))
				return response, nil
			}
			_, _ = f.post("https://api.example"+chat.path, f.body(chat.user("a")))
			assert.Equal(t, test.pauses, f.pauses)
			assert.Contains(t, f.session.Failure().Reason, test.reason)
			assert.Equal(t, test.permanent, f.session.Failure().Permanent)
		})
	}
}

func TestCallThatNeverEnds(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t, chat, "https://api.example")
		f.reply = func(r *egress.Request) (*http.Response, error) {
			<-r.HTTP.Context().Done()
			return nil, r.HTTP.Context().Err()
		}
		_, err := f.post("https://api.example"+chat.path, f.body(chat.user("a")))
		assert.ErrorContains(t, err, "no answer in 20 minutes")
		assert.False(t, f.session.Failure().Permanent)
		assert.Len(t, f.audit, 1)
	})
}
