package egress

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/store"
)

// funcStep is a step that admits every request.
type funcStep struct {
	admit func(*Request)
	send  func(*Request, Sender) (*http.Response, error)
}

func (s funcStep) Admit(r *Request) error {
	if s.admit != nil {
		s.admit(r)
	}
	return nil
}

func (s funcStep) Send(r *Request, next Sender) (*http.Response, error) { return s.send(r, next) }

// admit returns what the chain says of a URL. Nothing is sent.
func admit(t *testing.T, c *Client, url string) error {
	rs := c.Begin(funcStep{send: func(*Request, Sender) (*http.Response, error) { return nil, errors.New("not sent") }})
	defer rs.End()
	_, err := rs.Start(t.Context(), bus.Caller{}, &abi.HTTPStartInput{Method: "GET", URL: url})
	return err
}

func TestStepSeesEachRequestWithItsTurnAndNoSecret(t *testing.T) {
	t.Parallel()
	const secret = "a-secret-of-enough-length"
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/old" {
			http.Redirect(w, r, "/new", http.StatusTemporaryRedirect)
			return
		}
		_, _ = io.WriteString(w, "key "+r.Header.Get("X-Key"))
	}))
	defer server.Close()
	origins, err := ParseOrigins([]string{server.URL}, true)
	require.NoError(t, err)
	c := NewClient(origins, []Secret{{Origin: origins[0].Origin, Header: "X-Key", Value: secret}})
	defer c.Close()

	var seen []string
	rs := c.Begin(funcStep{
		admit: func(r *Request) {
			body, _ := r.HTTP.GetBody()
			content, _ := io.ReadAll(body)
			seen = append(seen, fmt.Sprintf("admit %s %s for %s", r.Line(), content, r.Caller.Turn.Timer))
			r.OnFinish(func(outcome string) { seen = append(seen, "finish "+outcome) })
		},
		send: func(r *Request, next Sender) (*http.Response, error) {
			response, err := next(r)
			if err != nil {
				return nil, err
			}
			defer response.Body.Close()
			content, err := io.ReadAll(response.Body)
			seen = append(seen, fmt.Sprintf("got %q%s%s", content, r.HTTP.Header.Get("X-Key"), response.Request.Header.Get("X-Key")))
			response.Body = io.NopCloser(strings.NewReader("replaced"))
			return response, err
		},
	})
	caller := bus.Caller{Turn: store.TurnID{Timer: "daily"}}
	started, err := rs.Start(t.Context(), caller, &abi.HTTPStartInput{Method: "POST", URL: server.URL + "/old", Body: []byte("order")})
	require.NoError(t, err)
	<-rs.open[started.RequestID].ended
	result, err := rs.Read(started.RequestID)
	require.NoError(t, err)
	rs.End()

	assert.Equal(t, "replaced", string(result.Body))
	assert.Equal(t, []string{
		"admit POST " + server.URL + "/old order for daily",
		`got ""`,
		"finish 307 Temporary Redirect",
		"admit POST " + server.URL + "/new order for daily",
		`got "key ` + strings.Repeat("*", len(secret)) + `"`,
		"finish 200 OK, 8 bytes",
	}, seen)
}
