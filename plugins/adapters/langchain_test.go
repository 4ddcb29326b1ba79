package adapters_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/macp-host/macp-host/abi"
)

func TestAChainGetsItsVariables(t *testing.T) {
	t.Parallel()
	s := serveCase(t, "chain", withModel, turn{Text: "eins"}, turn{Text: "zwei"})
	assert.Equal(t, []string{"eins", "zwei"}, []string{s.answer("one {text}"), s.answer("two")})
	assert.Equal(t, []string{"system", "user", "assistant", "user"}, s.model.Await(1).Roles())
	assert.EqualValues(t, "one {text}", s.model.Await(1).Messages[1].Content)

	s = serveCase(t, "chainOfTwo", withModel, turn{Text: "un"})
	assert.Equal(t, "un", s.answer(`{"text": "one", "language": "French"}`))
	assert.Equal(t, "Put one in French", s.model.Await(0).Last())
	assert.Contains(t, s.deadLetter("one"), "the prompt takes text and language")
}

func TestAFallbackGetsItsTurn(t *testing.T) {
	t.Parallel()
	s := serveCase(t, "fallback", withModel, turn{Status: 404}, turn{Text: "From the spare."})
	assert.Equal(t, "From the spare.", s.answer("go"))
	assert.Equal(t, "spare", s.model.Await(1).Model)

	n := s.script(turn{Status: 503, RetryAfter: "600"}, turn{Text: "Spared again."})
	assert.Equal(t, "Spared again.", s.answer("go on"))
	assert.Equal(t, "spare", s.model.Await(n+1).Model)
}

func TestAnOutageCostsAnAttempt(t *testing.T) {
	t.Parallel()
	down := turn{Status: 500, Text: "down"}
	s := serveCase(t, "model", append([]string{"limits: {maxAttempts: 1}"}, withModel...), down, down, down)
	assert.Contains(t, s.deadLetter("go"), "status 500: down")
	assert.Len(t, s.model.Requests(), 3, "LangChain adds no retries of its own")
}

func TestAChannelIsOneConversation(t *testing.T) {
	t.Parallel()
	s := serveCase(t, "model, options: {historyBytes: 2000}",
		[]string{secret, "permissions: {http: [ORIGIN], channels: [ops]}", "agent: {channels: [ops]}"})
	post := func(from, content string) string {
		agent, n := s.As(from), s.script(turn{Text: "ok"})
		agent.Call("join_channel", fields{"channelId": "ops"})
		agent.Call("send_channel", fields{"channelId": "ops", "content": content})
		return s.model.Await(n).Body
	}
	post("ann", "first")
	assert.Regexp(t, `ann.*first.*bob.*second`, post("bob", "second"))
	for i := range 5 {
		post("bob", fmt.Sprint("filler ", i))
	}
	prompt := post("ann", "last")
	assert.Contains(t, prompt, "filler 4")
	assert.NotContains(t, prompt, "first")
}

func TestUrgentMailIsBoundedAndCanBeLeftAlone(t *testing.T) {
	t.Parallel()
	assertInterruptGetsItsOwnTurn(t, "model, options: {steering: false}")

	held := make(chan struct{})
	s := serveCase(t, "model", withModel, turn{Stall: true}, turn{Text: "Done.", After: held}, turn{Text: "In its own turn."})
	job := s.tell(abi.Advisory, "Work")
	s.model.Await(0)
	for range 31 {
		s.tell(abi.Steering, "Nudge")
	}
	s.tell(abi.Interrupt, "Stop")
	assert.Equal(t, 31, strings.Count(s.model.Await(1).Body, "Nudge"))
	stop := s.tell(abi.Interrupt, "One too many")
	close(held)
	assert.Equal(t, []string{"Done.", "In its own turn."}, []string{s.Next(job).Content, s.Next(stop).Content})
}
