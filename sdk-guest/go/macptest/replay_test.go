package macptest_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/sdk-guest/go/macp"
	"github.com/macp-host/macp-host/sdk-guest/go/macphttp"
	"github.com/macp-host/macp-host/sdk-guest/go/macptest"
)

// exported writes the turn of a message with these calls, and registers a handler that replies with what work returns.
func exported(t *testing.T, calls string, work func(*macp.Context) []any) (path string) {
	macp.OnStart(nil)
	macp.OnMessage(func(c *macp.Context, _ macp.Message) error { return c.Reply(fmt.Sprint(work(c))) })
	path = filepath.Join(t.TempDir(), "turn.json")
	file := `{"format": "macp.turn/1", "agentId": "desk", "config": 7, "export": "on_messages",
		"input": {"deliveries": [{"deliveryId": "d", "messageId": "m", "from": {"agentId": "ann"}}]}, "calls": [` + calls + `]}`
	require.NoError(t, os.WriteFile(path, []byte(file), 0o600))
	return path
}

// pay starts the record of a request that post makes.
const pay = `{"op": "http_start", "input": {"method": "POST", "url": "https://shop.example/pay", `

// post returns the response's body, followed by the code of any error.
func post(body string) string {
	client := http.Client{Transport: macphttp.Transport{}}
	request, _ := http.NewRequestWithContext(context.Background(), http.MethodPost, "https://shop.example/pay", strings.NewReader(body))
	response, err := client.Do(request)
	if err != nil {
		return codeOf(err)
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return string(text) + codeOf(err)
}

func codeOf(err error) string {
	code, _ := errors.AsType[macp.Code](err)
	return string(code)
}

func TestReplayMatchesACallExactlyOrElseByItsOrder(t *testing.T) {
	calls := `{"op": "state_get", "input": {"key": "k"}, "result": {"value": 1}},
		{"op": "send_direct", "input": {"destinationAgentId": "bob", "content": "hi", "priority": 1}, "result": {"messageId": "s"}}`
	for _, body := range []string{"a", "b", "c", "d"} {
		calls += fmt.Sprintf(`, %s"body": %q}, "response": {"status": 200, "body": %q}}`, pay, body, strings.ToUpper(body))
	}
	path := exported(t, calls, func(c *macp.Context) []any {
		var config, value int
		_, getErr := c.Get("k", &value)
		_, sendErr := macp.SendDirect(macp.SendDirectInput{DestinationAgentID: "bob", Draft: macp.Draft{Content: "hi"}})
		require.NoError(t, errors.Join(getErr, sendErr, macp.Config(&config)))
		return []any{macp.AgentID(), config, value, post("b"), post("new"), post("d")}
	})
	result := macptest.Replay(t, path, macptest.Options{})
	require.Len(t, result.Sent, 2)
	assert.Equal(t, []string{"s", "[desk 7 1 B A D]"}, []string{result.Sent[0].MessageID, result.Sent[1].Content})
	require.Len(t, result.Unused, 1)
	assert.Equal(t, "C", result.Unused[0].Response.Body)
	require.Len(t, result.Differed, 1)
	assert.Contains(t, string(result.Differed[0].Input), `"body":"new"`)
	assert.Equal(t, "A", result.Differed[0].Recorded.Response.Body)
}

func TestReplayRepeatsFailuresAndAnswers(t *testing.T) {
	const ask = `{"op": "ask", "input": {"agentId": "ann", "content": "sure?"}, "result": {"messageId": "q"}, `
	calls := strings.Join([]string{
		pay + `"body": "down"}, "error": {"reasonCode": "DOWN"}}`,
		pay + `"body": "cut"}, "response": {"status": 200, "body": "half"}, "error": {"reasonCode": "CUT"}}`,
		pay + `"bodyBase64": "/w=="}, "response": {"status": 200, "bodyBase64": "QQ=="}}`,
		pay + `"body": "open"}}`,
		ask + `"answer": {"messageId": "answer", "content": "yes"}}`,
		ask + `"error": {"reasonCode": "MACP_ERR_NO_ANSWER"}}`,
	}, ",")
	path := exported(t, calls, func(c *macp.Context) []any {
		answer, _ := c.Ask("ann", "sure?", 0)
		_, err := c.Ask("ann", "sure?", 0)
		return []any{post("down"), post("cut"), post("\xff"), post("open"), answer.Content, codeOf(err)}
	})
	result := macptest.Replay(t, path, macptest.Options{})
	require.Len(t, result.Sent, 3)
	assert.Equal(t, "[DOWN halfCUT A MACP_ERR_UNAVAILABLE yes MACP_ERR_NO_ANSWER]", result.Sent[2].Content)
	assert.Equal(t, "answer", result.Sent[2].ReplyTo)
	assert.Empty(t, result.Differed)
}

func TestReplayFailsAtACallThatIsNotInTheFile(t *testing.T) {
	path := exported(t, "", func(*macp.Context) []any { return []any{post("a")} })
	defer func() { assert.Regexp(t, `not in .*turn\.json.*POST /pay .*"body":"a"`, recover()) }()
	macptest.Replay(nil, path, macptest.Options{})
}
