package model

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/macp-host/macp-host/internal/mockmodel"
)

func TestCallsAndResultsArePaired(t *testing.T) {
	t.Parallel()
	forEachAPI(t, func(t *testing.T, d dialect) {
		f := setup(t, d, turn{})
		got := f.ask(d.user("a"), d.call("1"), d.user("b"), d.call("2"), d.user("c"), d.result("2", "late"), d.result("9", "stray"))
		assert.Regexp(t, `^a\|.*`+notRunText+`.*\|b\|\|late\|.*c$`, strings.Join(texts(got), "|"))
	})
}

// The mock fails the test if a prompt breaks one of its rules.
func TestAnyHistoryIsAccepted(t *testing.T) {
	t.Parallel()
	forEachAPI(t, func(t *testing.T, d dialect) {
		f := setup(t, d)
		f.Configure(mockmodel.Options{Provider: mockmodel.Mistral})
		entries := []string{d.user("u"), d.says("a"), d.call("1"), d.call("2"), d.result("1", "r"), d.result("2", "r")}
		f.steer(Note{Text: "note"})
		rapid.Check(t, func(rt *rapid.T) {
			f.nextTurn()
			f.quota = 100
			f.Add(turn{})
			history := rapid.SliceOfN(rapid.SampledFrom(entries), 0, 8).Draw(rt, "history")
			assert.Contains(rt, f.ask(append([]string{d.user("first")}, history...)...).Last(), "note")
		})
	})
}

func TestAnswerThatWasCutOff(t *testing.T) {
	t.Parallel()
	f := setup(t, chat, turn{Calls: findCall, CutOff: true}, turn{})
	f.Configure(mockmodel.Options{Provider: mockmodel.Mistral})
	result, err := f.send(f.user("a"))
	require.NoError(t, err)
	answer := string(parse(result.Body).get("choices", 0, "message").encode())
	got := f.ask(f.user("a"), answer, f.user("b"), f.says(""), f.user("c"))
	assert.Equal(t, "{}", got.Messages[1].ToolCalls[0].Function.Arguments)
	assert.Equal(t, []string{"a", "", notRunText, bridgeText, "b", "c"}, texts(got))
	assert.Empty(t, f.Refusals())
}

func TestOldExchangesAreCutOff(t *testing.T) {
	t.Parallel()
	forEachAPI(t, func(t *testing.T, d dialect) {
		f := setup(t, d, turn{}, turn{})
		f.Configure(mockmodel.Options{ContextWindow: 300})
		var prompt, want []string
		if d == chat || d == responses {
			prompt, want = []string{`{"role":"system","content":"rules"}`}, []string{"rules"}
		}
		long := strings.Repeat("x", 100)
		for i := range 8 {
			prompt = append(prompt, d.user(fmt.Sprint(i)), d.says(long))
		}
		prompt = append(prompt, d.user("now"))
		want = append(want, "6", long, "7", long, "now")
		assert.Equal(t, want, texts(f.ask(prompt...)))
		assert.Len(t, f.Refusals(), 2)

		assert.Equal(t, append(want, "b"), texts(f.ask(append(prompt, d.says("b"))...)))
		assert.Len(t, f.Refusals(), 2)
		assert.Empty(t, f.pauses)
	})
}

func TestLargestResultIsShortenedLast(t *testing.T) {
	t.Parallel()
	forEachAPI(t, func(t *testing.T, d dialect) {
		f := setup(t, d, turn{})
		f.Configure(mockmodel.Options{ContextWindow: 3000})
		small := strings.Repeat("s", 500)
		got := texts(f.ask(d.user("old"), d.says("b"), d.user("now"),
			d.call("1"), d.result("1", strings.Repeat("é", 8000)), d.call("2"), d.result("2", small)))
		assert.Equal(t, []string{"now", "", got[2], "", small}, got)
		assert.Regexp(t, `é{500}… \[cut from 160\d\d bytes`, got[2])
	})
}

func TestPromptThatCannotFitFails(t *testing.T) {
	t.Parallel()
	tooLarge := turn{Status: http.StatusRequestEntityTooLarge}
	f := setup(t, chat, tooLarge, tooLarge)
	result, err := f.send(f.user("old"), f.says("b"), f.user("now"))
	require.NoError(t, err)
	assert.Equal(t, tooLarge.Status, result.Status)
	assert.Equal(t, []string{"now"}, texts(f.Await(1)))
	assert.True(t, f.session.Failure().Permanent)
}

func TestWordingsOfAFullWindow(t *testing.T) {
	t.Parallel()
	for wording, want := range map[string]bool{
		"input length and `max_tokens` exceed context limit: 198000 + 8192 > 200000":   true,
		"the request exceeds the available context size, try increasing it":            true,
		"The decoder prompt (length 9) is longer than the maximum model length of 8.":  true,
		"The input (9 tokens) is longer than the model's context length (8 tokens).":   true,
		"Input is too long for requested model.":                                       true,
		"Please reduce the length of the messages or completion.":                      true,
		"Too many tokens, please wait before trying again.":                            false,
		"max_tokens is too large: 99999. This model supports at most 16384 completion": false,
	} {
		assert.Equal(t, want, tooLong.MatchString(wording), wording)
	}
}

// answerTo returns Anthropic's answer to a prompt, as an entry.
func (f *fixture) answerTo(entries ...string) string {
	result, err := f.send(entries...)
	require.NoError(f.t, err)
	return `{"role":"assistant","content":` + string(parse(result.Body).get("content").encode()) + `}`
}

func TestThinkingOfEarlierExchangesIsLeftOut(t *testing.T) {
	t.Parallel()
	f := setup(t, anthropic, turn{Thinking: "old", Text: "b"}, turn{Thinking: "new", Calls: findCall}, turn{})
	f.steer(Note{Text: "a note that the history does not have"})
	prompt := []string{f.user("a"), f.answerTo(f.user("a")), f.user("c")}
	f.nextTurn()
	prompt = append(prompt, f.answerTo(prompt...), f.result("toolu_1_0", "found"))
	assert.Equal(t, []string{"new"}, f.ask(prompt...).Thinking)
	assert.Empty(t, f.Refusals())
}

func TestRefusedThinkingIsLeftOut(t *testing.T) {
	t.Parallel()
	f := setup(t, anthropic, turn{Thinking: "stale", Calls: findCall}, turn{Thinking: "fresh", Calls: findCall}, turn{})
	prompt := []string{f.user("changed"), f.answerTo(f.user("a")), f.result("toolu_0_0", "found")}
	prompt = append(prompt, f.answerTo(prompt...), f.result("toolu_1_0", "more"))
	assert.Equal(t, []string{"fresh"}, f.ask(prompt...).Thinking)
	assert.Len(t, f.Refusals(), 1)
}

func TestReasoningItemsStayPaired(t *testing.T) {
	t.Parallel()
	const (
		reasoning = `{"type":"reasoning","id":"rs_0","summary":[{"text":"hm"}]}`
		call      = `{"type":"function_call","id":"fc_0_0","call_id":"call_0_0","name":"find","arguments":"{"}`
		reference = `{"type":"item_reference","id":%q}`
	)
	result := responses.result("call_0_0", "found")
	for name, test := range map[string]struct {
		history, thinking []string
		refusals          int
	}{
		"Whole": {history: []string{reasoning, call, result}, thinking: []string{"hm"}},
		"References": {history: []string{fmt.Sprintf(reference, "rs_0"), fmt.Sprintf(reference, "fc_0_0"), result},
			thinking: []string{"hm"}},
		"NoFollower":        {history: []string{reasoning}},
		"NoReasoning":       {history: []string{call, result}, refusals: 1},
		"FollowerWithoutID": {history: []string{reasoning, responses.call("call_0_0"), result}, refusals: 1},
		"ExpiredReference":  {history: []string{fmt.Sprintf(reference, "fc_9_9"), result}, refusals: 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := setup(t, responses, turn{Thinking: "hm", Calls: findCall}, turn{}, turn{})
			f.ask(f.user("a"))
			for range 2 {
				assert.Equal(t, test.thinking, f.ask(f.user("a"), strings.Join(test.history, ","), f.user("b")).Thinking)
			}
			assert.Len(t, f.Refusals(), test.refusals)
		})
	}
}
