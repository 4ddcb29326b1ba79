// Package macptest runs a plugin's handlers in an ordinary Go test, with no
// Wasm and no host:
//
//	h := macptest.New(t, macptest.Options{})
//	result := h.Deliver(macp.Message{Content: "hello"})
//	if result.Err != nil || result.Sent[0].Content != "HELLO" { … }
//
// A [Host] keeps state, histories and timers between calls, and records what is sent.
// It does not check grants or limits. A plugin's handlers are global, so its tests
// cannot run in parallel.
package macptest

import (
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"net/http"
	"sync"
	"testing"
	"time"

	"github.com/macp-host/macp-host/sdk-guest/go/internal/link"
	"github.com/macp-host/macp-host/sdk-guest/go/macp"
)

// Options holds what the operator would give the plugin, and the fakes that answer its calls.
type Options struct {
	// AgentID is "plugin" by default.
	AgentID string
	// Config is encoded with encoding/json.
	Config any
	Env    map[string]string
	// HTTP answers the plugin's requests, whatever their origin.
	HTTP http.Handler
	// Folders holds the roots of list_files and read_file, by name.
	Folders map[string]fs.FS
	// Answer answers the plugin's questions at once. An error fails the question with [macp.ErrNoAnswer]; return that
	// error itself to let the question's time run out.
	Answer func(question macp.AskInput) (content string, err error)
	// Stubs answers operations by name. A stub takes precedence over the built-in state, timers and sends. A direct
	// call that nothing answers fails the test.
	Stubs map[string]func(input json.RawMessage) (result any, err error)
}

// Host is a fake macp-host that runs one plugin.
type Host struct {
	t       reporter
	options Options
	state   map[string]json.RawMessage
	timers  map[string]timer
	runs    map[string]*Run
	sent    []Sent
	// cancelled holds the ids of the messages that the current call has cancelled.
	cancelled []string
	// concurrent reports whether the plugin has called macp.Concurrent.
	concurrent bool
	// conversation is that of the current call.
	conversation      macp.Conversation
	histories         map[macp.Conversation][]macp.HistoryEntry
	conversationState map[conversationKey]json.RawMessage
	// responses holds the HTTP responses that the plugin has yet to read, by request id.
	responses map[string]macp.HTTPReadResult
	// task is the task of the notice that is being delivered, if any.
	task *macp.Task
	turn turn
	// recording answers the direct calls of a replay, and is otherwise nil.
	recording *recording
	// keys holds the idempotency keys that have been given out.
	keys map[keyName]string
	// mu is held during an operation, since a handler's goroutines run in parallel here.
	mu sync.Mutex
}

// timer is a timer that is set. It fires in the conversation that set it.
type timer struct {
	macp.ScheduleInput
	conversation macp.Conversation
	// turnID is the same in every attempt at one firing.
	turnID string
}

// Sent is a message from the plugin, to an agent or to a channel.
type Sent struct {
	AgentID   string `json:"destinationAgentId"`
	ChannelID string `json:"channelId"`
	macp.Draft
}

// Result describes what one handler did.
type Result struct {
	// Err has the text of the handler's error.
	Err error
	// Permanent reports whether Err came from macp.Permanent.
	Permanent bool
	// RetryAfter is set if the handler returned macp.RetryAfter.
	RetryAfter *time.Duration
	// Sent holds the messages that the handler sent by direct calls, questions included, and then, if it succeeded, as effects.
	Sent []Sent
	// Cancelled holds the ids of the messages that the handler cancelled.
	Cancelled []string
	// Effects holds all the handler's effects, if it succeeded.
	Effects []Effect
}

// Effect is an operation that a handler added to its Context.
type Effect struct {
	Op       string
	Input    json.RawMessage
	Optional bool
}

// Inputs returns the decoded inputs of the effects in result whose operation is op. As with [New], t may be nil.
func Inputs[T any](t testing.TB, result Result, op string) []T {
	h := &Host{t: reporterFor(t)}
	h.t.Helper()
	return inputsOf[T](h, result, op)
}

func inputsOf[T any](h *Host, result Result, op string) (inputs []T) {
	for _, e := range result.Effects {
		if e.Op == op {
			inputs = append(inputs, parse[T](h, e.Input))
		}
	}
	return inputs
}

// New starts the plugin, and fails the test if its OnStart function returns an error.
//
// In an Example function, which has no test to fail, pass nil for t. The Host then panics in place of failing, and
// serves the plugin until the next call of New.
func New(t testing.TB, options Options) *Host {
	options.AgentID = cmp.Or(options.AgentID, "plugin")
	h := &Host{
		t:       reporterFor(t),
		options: options,
		state:   map[string]json.RawMessage{},
		timers:  map[string]timer{},
		runs:    map[string]*Run{},
		keys:    map[keyName]string{},

		histories:         map[macp.Conversation][]macp.HistoryEntry{},
		conversationState: map[conversationKey]json.RawMessage{},
	}
	h.t.Helper()
	previous := link.Import
	link.Import = h.answer
	h.t.Cleanup(func() { link.Import = previous })

	input := map[string]any{"agentId": options.AgentID, "config": options.Config, "env": options.Env}
	var out struct{ Concurrent bool }
	if err := h.call("on_start", input, &out); err != nil {
		h.t.Fatalf("OnStart: %v", err)
	}
	h.concurrent = out.Concurrent
	return h
}

// Deliver passes a message to the plugin. Empty ids are generated, and the sender is "tester" by default. The
// message is in the conversation that its sender or channel and its Conversation name.
func (h *Host) Deliver(m macp.Message) Result {
	h.t.Helper()
	m.DeliveryID = cmp.Or(m.DeliveryID, macp.NewID())
	m.MessageID = cmp.Or(m.MessageID, macp.NewID())
	m.From.AgentID = cmp.Or(m.From.AgentID, "tester")
	m.DestinationAgentID = h.options.AgentID
	m.Attempt = max(m.Attempt, 1)
	h.conversation = conversationOf(m)
	h.turn = turn{id: m.MessageID, canAsk: true, senderID: m.From.AgentID, replyTo: m.MessageID}
	input := map[string]any{"deliveries": []macp.Message{m}}
	if h.concurrent {
		input["conversation"] = h.conversation
	}
	var out struct{ Outcomes [1]outcome }
	err := h.call("on_messages", input, &out)
	return h.settle(out.Outcomes[0], err)
}

// outcome is a plugin's answer to a message, a timer or the events of a run.
type outcome struct {
	Effects      []Effect
	Error        *string
	Permanent    bool
	RetryAfterMs *int64
}

// settle commits an outcome and converts it to a Result. err is the error of the call itself.
func (h *Host) settle(o outcome, err error) Result {
	if o.Error != nil {
		err = errors.New(*o.Error)
	}
	result := h.commit(o.Effects, err)
	result.Permanent = o.Permanent
	if o.RetryAfterMs != nil {
		result.RetryAfter = new(time.Duration(*o.RetryAfterMs) * time.Millisecond)
	}
	return result
}

// Notify passes a notice to the plugin, as a watch would. If the notice is about a task, the plugin's start_task
// succeeds.
func (h *Host) Notify(n macp.Notice) Result {
	h.t.Helper()
	m := macp.Message{From: macp.Sender{AgentID: macp.HostAgentID}, Type: macp.TypeTasks}
	if n.Slot != nil {
		m.Type = macp.TypeMemory
	} else if n.Claims != nil {
		m.Type = macp.TypeClaims
	}
	content, err := json.Marshal(n)
	h.must(err)
	m.Content = string(content)
	h.task = n.Task
	defer func() { h.task = nil }()
	return h.Deliver(m)
}

// Assign passes a pending task to the plugin's OnTask handler. An empty id is generated.
func (h *Host) Assign(task macp.Task) Result {
	h.t.Helper()
	task.TaskID = cmp.Or(task.TaskID, macp.NewID())
	task.Status = macp.TaskPending
	return h.Notify(macp.Notice{Op: "dispatch_task", AgentID: "tester", Task: &task})
}

// Fire fires a timer now. It may be a timer that the plugin has set, or one from its manifest.
func (h *Host) Fire(name string) Result {
	h.t.Helper()
	timer, set := h.timers[name]
	delete(h.timers, name)
	h.conversation = timer.conversation
	timer.turnID = cmp.Or(timer.turnID, macp.NewID())
	h.turn = turn{id: timer.turnID, canAsk: true}
	var out outcome
	err := h.call("on_timer", map[string]any{"name": name, "data": timer.Data}, &out)
	result := h.settle(out, err)
	_, replaced := h.timers[name]
	switch {
	case result.RetryAfter != nil:
		timer.AfterMs = result.RetryAfter.Milliseconds()
		h.timers[name] = timer
	case result.Err != nil && set && !replaced:
		h.timers[name] = timer // a timer that fails stays set
	}
	return result
}

// State decodes a key's committed value into v, and reports whether the key exists.
func (h *Host) State(key string, v any) bool {
	h.t.Helper()
	value, found := h.state[key]
	if found {
		h.must(json.Unmarshal(value, v))
	}
	return found
}

// Timer returns the delay that a timer was set with, and reports whether the timer is set.
func (h *Host) Timer(name string) (after time.Duration, set bool) {
	timer, set := h.timers[name]
	return time.Duration(timer.AfterMs) * time.Millisecond, set
}

// call calls one of the plugin's exports.
func (h *Host) call(export string, in, out any) error {
	h.t.Helper()
	h.sent = nil
	h.cancelled = nil
	h.responses = map[string]macp.HTTPReadResult{}
	input, err := json.Marshal(in)
	h.must(err)
	output, err := link.Export(export, input)
	if len(output) > 0 {
		h.must(json.Unmarshal(output, out))
	}
	return err
}

func (h *Host) must(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatalf("%v", err)
	}
}
