package model

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/macp-host/macp-host/internal/mockmodel"
)

func TestSignaturesAreSentBack(t *testing.T) {
	t.Parallel()
	for name, d := range map[string]dialect{"Native": gemini, "Chat": chat.withModel("gemini-3")} {
		for _, stream := range []bool{false, true} {
			t.Run(fmt.Sprint(name, "/stream=", stream), func(t *testing.T) {
				t.Parallel()
				f := setup(t, d, turn{Calls: findCall}, turn{Calls: findCall}, turn{}, turn{})
				f.Configure(mockmodel.Options{Provider: mockmodel.Gemini})
				f.stream = stream
				prompt := []string{d.user("a"), d.call("call_0_0"), d.result("call_0_0", "x"), d.call("call_1_0"),
					d.result("call_1_0", "y")}
				want := []string{mockmodel.Signature(0), mockmodel.Signature(1)}
				f.ask(prompt[:1]...)
				f.ask(prompt[:3]...)
				assert.Equal(t, want, f.ask(prompt...).Signatures)
				f.nextTurn()
				assert.Equal(t, want, f.ask(prompt...).Signatures)
				assert.Empty(t, f.Refusals())
			})
		}
	}
}

func TestSignatureOfATextIsSentBack(t *testing.T) {
	t.Parallel()
	f := setup(t, gemini, turn{Text: "in several pieces"}, turn{})
	f.stream = true
	f.ask(f.user("a"))
	f.nextTurn()
	assert.Equal(t, []string{mockmodel.Signature(0)}, f.ask(f.user("a"), f.says("in several pieces"), f.user("b")).Signatures)
}

func TestUnknownOrCorruptSignatureGetsTheFallback(t *testing.T) {
	t.Parallel()
	corrupt := strings.Replace(gemini.call("1"), `{"functionCall"`, `{"thoughtSignature":"bad","functionCall"`, 1)
	for call, d := range map[string]dialect{chat.call("1"): chat, gemini.call("1"): gemini, corrupt: gemini} {
		f := setup(t, d, turn{})
		f.Configure(mockmodel.Options{Provider: mockmodel.Gemini})
		f.session.options.Memory = nil
		assert.Equal(t, []string{unknownSignature}, f.ask(d.user("a"), call, d.result("1", "x")).Signatures)
	}
}

func TestReasoningIsSentBack(t *testing.T) {
	t.Parallel()
	for model, refusals := range map[string]int{"deepseek-v4": 0, "renamed": 1} {
		for _, stream := range []bool{false, true} {
			t.Run(fmt.Sprint(model, "/stream=", stream), func(t *testing.T) {
				t.Parallel()
				f := setup(t, chat.withModel(model), turn{Thinking: "look it up", Calls: findCall},
					turn{Thinking: "say so", Text: "found it"})
				f.Add(turn{}, turn{})
				f.Configure(mockmodel.Options{Provider: mockmodel.DeepSeek})
				f.stream = stream
				prompt := []string{f.user("a"), f.call("call_0_0"), f.result("call_0_0", "x"), f.says("found it"), f.user("b")}
				f.ask(prompt[:1]...)
				f.ask(prompt[:3]...)
				f.nextTurn()
				assert.Equal(t, []string{"look it up", "say so"}, f.ask(prompt...).Thinking)
				assert.Len(t, f.Refusals(), refusals)
				assert.Equal(t, []string{" "}, f.ask(f.user("a"), f.says("another model's"), f.user("b")).Thinking)
			})
		}
	}
}
