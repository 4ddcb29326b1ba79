package mockmodel

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestStreamAddsUpToTheTurn(t *testing.T) {
	turn := Turn{Text: "Let me look it up — now", Calls: []Call{{"find", `{"query":"ünïcode"}`}, {"list", `{}`}}}
	s := New(t, turn)
	response := httptest.NewRecorder()
	body := `{"model":"m","stream":true,"messages":[{"role":"user","content":[{"type":"text","text":"a"},{"type":"text","text":"b"}]}]}`
	s.ServeHTTP(response, httptest.NewRequestWithContext(t.Context(), http.MethodPost, s.URL+"/chat/completions", strings.NewReader(body)))
	assert.Equal(t, "ab", s.Await(0).Last())

	events, ended := strings.CutSuffix(response.Body.String(), "\n\ndata: [DONE]\n\n")
	require.True(t, ended)
	joined := Turn{Calls: make([]Call, 2)}
	for event := range strings.SplitSeq(events, "\n\n") {
		var chunk struct {
			Choices [1]struct {
				Delta struct {
					Content   string
					ToolCalls []struct {
						Index    int
						Function Call
					} `json:"tool_calls"`
				}
			}
		}
		require.NoError(t, json.Unmarshal([]byte(strings.TrimPrefix(event, "data: ")), &chunk))
		joined.Text += chunk.Choices[0].Delta.Content
		for _, call := range chunk.Choices[0].Delta.ToolCalls {
			joined.Calls[call.Index].Name += call.Function.Name
			joined.Calls[call.Index].Arguments += call.Function.Arguments
		}
	}
	assert.Equal(t, turn, joined)
}

func TestCallsAndResultsMustPair(t *testing.T) {
	const call, result, user = `{"role":"assistant","tool_calls":[{"id":"a"}]}`, `{"role":"tool","tool_call_id":"a"}`, `{"role":"user"}`
	for prompt, valid := range map[string]bool{
		call + "," + result:              true,
		call:                             false,
		result:                           false,
		call + "," + user + "," + result: false,
	} {
		var messages []Message
		require.NoError(t, json.Unmarshal([]byte("["+prompt+"]"), &messages))
		assert.Equal(t, valid, checkPairs(messages) == nil, prompt)
	}
}
