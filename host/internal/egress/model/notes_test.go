package model

import (
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestNoteKeepsItsPlace(t *testing.T) {
	t.Parallel()
	forEachAPI(t, func(t *testing.T, d dialect) {
		f := setup(t, d, turn{}, turn{}, turn{})
		f.steer(Note{DeliveryID: "1", Text: "hurry"})
		prompt := []string{d.user("a"), d.call("1"), d.result("1", "found")}
		first := texts(f.ask(prompt...))
		if d == chat || d == gemini {
			assert.Equal(t, []string{"a", "", "found", bridgeText, "hurry"}, first)
		} else {
			assert.Equal(t, []string{"a", "", "found", "hurry"}, first)
		}
		assert.Equal(t, "another agenthurry", strings.Join(texts(f.ask(d.user("another agent"))), ""))

		grown := texts(f.ask(append(prompt, d.call("2"), d.result("2", "more"))...))
		assert.Equal(t, append(first, "", "more"), grown)
		assert.Equal(t, f.notes, f.session.Shown())
	})
}

func TestNoteKeepsItsPlaceWhenTheCacheMarkerMoves(t *testing.T) {
	t.Parallel()
	f := setup(t, anthropic, turn{}, turn{})
	f.steer(Note{Text: "hurry"})
	f.ask(`{"role":"user","content":[{"type":"text","text":"a","cache_control":{"type":"ephemeral"}}]}`)
	assert.Equal(t, []string{"a", "hurry", "", "found"}, texts(f.ask(f.user("a"), f.call("1"), f.result("1", "found"))))
}

func TestOnlyAnInterruptRepeatsTheCall(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	f := setup(t, chat, turn{Text: "never ends", Stall: true}, turn{Text: "done", After: release})
	f.stream = true
	var guest sync.WaitGroup
	guest.Go(func() {
		result, err := f.send(f.user("a"))
		assert.NoError(t, err)
		assert.NotContains(t, string(result.Body), "never")
	})
	f.Await(0)
	stop := Note{DeliveryID: "1", Text: "stop", Interrupt: true}
	f.steer(stop)
	assert.Equal(t, "stop", f.Await(1).Last())
	assert.Empty(t, f.session.Shown())
	f.steer(Note{DeliveryID: "2", Text: "too late"})
	close(release)
	guest.Wait()
	assert.Equal(t, []Note{stop}, f.session.Shown())
	assert.Equal(t, []string{errInterrupted.Error(), "200 OK"}, f.audit)
}

func TestEditKeepsOrderAndNumbers(t *testing.T) {
	t.Parallel()
	f := setup(t, responses, turn{})
	f.steer(Note{Text: "<b>"})
	_, err := f.post(f.Origin+f.path, `{"z":9007199254740993,"input":"a","model":"m","a":{"y": 1.50, "x":"\ud83d"}}`)
	require.NoError(t, err)
	const input = `[{"role":"user","content":"a"},{"role":"user","content":"<b>"}]`
	want := `{"z":9007199254740993,"input":` + input + `,"model":"m","a":{"y": 1.50, "x":"\ud83d"}}`
	assert.Equal(t, want, f.Await(0).Body)
}

func TestNoteIsNotRepeatedToAProviderThatKeepsIt(t *testing.T) {
	t.Parallel()
	f := setup(t, responses, turn{}, turn{})
	f.steer(Note{Text: "hurry"})
	f.ask(f.user("a"))
	f.request = `{"model":"m","previous_response_id":"resp_0","stream":%t,"input":[%s]}`
	assert.Equal(t, []string{"b"}, texts(f.ask(f.user("b"))))
}
