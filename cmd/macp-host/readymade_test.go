package main

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/internal/testcli"
	"github.com/macp-host/macp-host/internal/testenv"
)

// readyMade builds one of them, and returns a function that serves it with an entry.
func readyMade(t *testing.T, id string) (serve func(t *testing.T, entry string) prober) {
	wasm := t.TempDir() + "/" + id + ".wasm"
	testcli.New(t).OK("plugins", "build", testenv.Path(t, "plugins/"+id), "-o", wasm)
	return func(t *testing.T, entry string) prober {
		p := testcli.New(t)
		p.Write("macp.yaml", fmt.Sprintf("plugins: {entries: {%s: %s}}", id, entry))
		return prober{p.Serve(wasm, "--yes", "--listen", "127.0.0.1:0").As("ann")}
	}
}

func TestRedact(t *testing.T) {
	t.Parallel()
	serve := readyMade(t, "redact")
	token := "ghp_" + strings.Repeat("Fake", 9)
	toSelf := func(content string) abi.SendDirectInput {
		return abi.SendDirectInput{DestinationAgentID: "ann", Draft: abi.Draft{Content: content}}
	}

	t.Run("MasksLargeMessages", func(t *testing.T) {
		s := serve(t, "{}")
		s.Call("send_direct", toSelf("use "+token))
		assert.Equal(t, "use [redacted]", s.Next("").Content)

		// Each is the worst case of some part of the search.
		for _, piece := range []string{
			`"The tests pass, and a glance at https://example.com/a shows no bearer of bad news.",`,
			`"",`, `"\/four",`, `"[1234]",`, `"[[1234",`, `"` + token + `",`, "A", "s ", "-", "sk-", "://", "a:", "Bearer ", "-----BEGIN ",
		} {
			content := "[" + strings.Repeat(piece, (64<<10)/len(piece)) + `"\n` + token + `"]`
			s.Call("send_direct", toSelf(content))
			if s.Next("").Content != strings.ReplaceAll(content, token, "[redacted]") {
				t.Errorf("64 KiB of %s was not masked as it should be", piece)
			}
		}
	})

	t.Run("Blocks", func(t *testing.T) {
		s := serve(t, `{config: {mode: block, patterns: ['acme_\d+']}}`)
		s.Call("join_channel", abi.JoinChannelInput{ChannelID: "ops"})
		for content, kind := range map[string]string{token: "GitHub token", "acme_0000": "patterns[0]"} {
			status, body := s.Op("ann", "send_channel", marshal(fields{"channelId": "ops", "content": content}))
			assert.Equal(t, http.StatusForbidden, status)
			assert.Contains(t, body, kind)
			assert.NotContains(t, body+s.Printed.String(), content)
		}
		s.Call("send_direct", toSelf("harmless"))
		assert.Equal(t, "harmless", s.Next("").Content)
	})

	t.Run("ExplainsABadConfig", func(t *testing.T) {
		assert.Contains(t, serve(t, `{config: {patterns: ["(open"]}}`).OK("status"), "config.patterns[0]: error parsing regexp")
		assert.Contains(t, serve(t, `{config: {mode: hide}}`).OK("status"), "mode")
	})
}

func TestForward(t *testing.T) {
	t.Parallel()
	serve := readyMade(t, "forward")

	t.Run("RetriesWhatMayPass", func(t *testing.T) {
		type post struct{ key, body string }
		posts, answers := make(chan post, 10), make(chan int, 10)
		const hangUp = 0
		for _, status := range []int{hangUp, http.StatusTooManyRequests, http.StatusOK, http.StatusGone} {
			answers <- status
		}
		close(answers)
		webhook := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			posts <- post{r.Header.Get("Idempotency-Key"), string(body)}
			status := <-answers
			if status == hangUp {
				panic(http.ErrAbortHandler)
			}
			w.Header().Set("Retry-After", "1")
			http.Error(w, r.URL.Path, status)
		}))
		defer webhook.Close()
		nextPost := func() (p post) {
			select {
			case p = <-posts:
			case <-time.After(time.Minute):
				require.Fail(t, "nothing was posted")
			}
			return p
		}

		const entry = `{config: {url: "%s/made-up", format: slack}, agent: {channels: [ops]}, ` +
			`permissions: {channels: [ops], http: [%[1]q]}}`
		s := serve(t, fmt.Sprintf(entry, webhook.URL))
		s.Call("join_channel", abi.JoinChannelInput{ChannelID: "ops"})
		s.Call("send_channel", fields{"channelId": "ops", "content": "<!here> it is down"})
		first := nextPost()
		assert.JSONEq(t, `{"text": "ann in ops: &lt;!here&gt; it is down"}`, first.body)
		assert.Equal(t, []post{first, first}, []post{nextPost(), nextPost()})

		s.Call("send_channel", fields{"channelId": "ops", "content": "again", "notifyOnFailure": true})
		assert.Equal(t, "the webhook answered with status 410", testcli.Decode[abi.Failure](t, s.Next("").Content).Error)
		assert.NotEqual(t, first.key, nextPost().key)
		assert.Zero(t, s.Stop(syscall.SIGTERM))
		assert.Empty(t, posts)
		assert.NotContains(t, s.Printed.String(), "made-up")
	})

	t.Run("ExplainsABadConfig", func(t *testing.T) {
		assert.Regexp(t, "url.*required|required.*url|missing.*url", serve(t, "{}").OK("status"))
		s := serve(t, "{config: {url: hooks.example/made-up}}")
		assert.Contains(t, s.OK("status"), "config.url must start with https://")
		assert.NotContains(t, s.Printed.String(), "made-up")
	})
}
