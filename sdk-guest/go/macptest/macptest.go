// Package macptest runs a plugin's handlers in an ordinary Go test, with no
// Wasm and no host:
//
//	h := macptest.New(t, macptest.Options{})
//	result := h.Deliver(macp.Message{Content: "hello"})
//	if result.Err != nil || result.Sent[0].Content != "HELLO" { … }
//
// It keeps state and timers between calls, and records what is sent. It does
// not check grants or limits. A plugin's handlers are global, so its tests
// cannot run in parallel.
package macptest

import (
	"cmp"
	"encoding/json"
	"errors"
	"io/fs"
	"net/http"
	"testing"
	"time"

	"github.com/macp-host/macp-host/sdk-guest/go/internal/link"
	"github.com/macp-host/macp-host/sdk-guest/go/macp"
)

// Options is what the operator would give the plugin.
type Options struct {
	// AgentID is "plugin" by default.
	AgentID string
	// Config goes through encoding/json.
	Config any
	Env    map[string]string
	// HTTP answers the plugin's requests, whatever their origin.
	HTTP http.Handler
	// Folders holds the roots of list_files and read_file, by name.
	Folders map[string]fs.FS
	// Stubs answers operations by name, in place of the built-in state, timers
	// and sends. A direct call with no answer fails the test.
	Stubs map[string]func(input json.RawMessage) (result any, err error)
}

// Host stands in for macp-host.
type Host struct {
	t       testing.TB
	options Options
	state   map[string]json.RawMessage
	timers  map[string]macp.ScheduleInput
	runs    map[string]*Run
	sent    []Sent
	// responses holds those that are yet to be read.
	responses map[string]macp.HTTPReadResult
	// task is that of the notice in hand.
	task *macp.Task
}

// Sent is a message from the plugin, to an agent or to a channel.
type Sent struct {
	AgentID   string `json:"destinationAgentId"`
	ChannelID string `json:"channelId"`
	macp.Draft
}

// Result is what came of one handler.
type Result struct {
	// Err has the text of the handler's error.
	Err error
	// Permanent reports that Err came from macp.Permanent.
	Permanent bool
	// RetryAfter is set if a message's handler returned macp.RetryAfter.
	RetryAfter *time.Duration
	// Sent holds its direct sends, and then, if it succeeded, those of its Context.
	Sent []Sent
	// Effects holds all that its Context did, if it succeeded.
	Effects []Effect
}

// Effect is an operation that a handler left to commit.
type Effect struct {
	Op       string
	Input    json.RawMessage
	Optional bool
}

// Inputs decodes the inputs of a result's effects of one operation.
func Inputs[T any](t testing.TB, result Result, op string) (inputs []T) {
	t.Helper()
	for _, e := range result.Effects {
		if e.Op == op {
			inputs = append(inputs, parse[T](&Host{t: t}, e.Input))
		}
	}
	return inputs
}

// New starts the plugin, and fails the test if its OnStart does.
func New(t testing.TB, options Options) *Host {
	t.Helper()
	options.AgentID = cmp.Or(options.AgentID, "plugin")
	h := &Host{t: t, options: options, state: map[string]json.RawMessage{}, timers: map[string]macp.ScheduleInput{}, runs: map[string]*Run{}}
	previous := link.Import
	link.Import = h.answer
	t.Cleanup(func() { link.Import = previous })
	if err := h.call("on_start", map[string]any{"agentId": options.AgentID, "config": options.Config, "env": options.Env}, &struct{}{}); err != nil {
		t.Fatalf("OnStart: %v", err)
	}
	return h
}

// Deliver hands the plugin a message. Ids left empty are made up, and the
// sender is "tester" unless one is given.
func (h *Host) Deliver(m macp.Message) Result {
	h.t.Helper()
	m.DeliveryID = cmp.Or(m.DeliveryID, macp.NewID())
	m.MessageID = cmp.Or(m.MessageID, macp.NewID())
	m.From.AgentID = cmp.Or(m.From.AgentID, "tester")
	m.DestinationAgentID, m.Attempt = h.options.AgentID, max(m.Attempt, 1)
	var out struct {
		Outcomes [1]struct {
			Effects      []Effect
			Error        *string
			Permanent    bool
			RetryAfterMs *int64
		}
	}
	err := h.call("on_messages", map[string]any{"deliveries": []macp.Message{m}}, &out)
	outcome := out.Outcomes[0]
	if outcome.Error != nil {
		err = errors.New(*outcome.Error)
	}
	result := h.finish(outcome.Effects, err)
	if result.Permanent = outcome.Permanent; outcome.RetryAfterMs != nil {
		result.RetryAfter = new(time.Duration(*outcome.RetryAfterMs) * time.Millisecond)
	}
	return result
}

// Notify hands the plugin a notice, as a watch would. If it is of a task, the
// plugin's start_task succeeds.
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
	m.Content, h.task = string(content), n.Task
	defer func() { h.task = nil }()
	return h.Deliver(m)
}

// Assign hands a pending task to the plugin's OnTask. An id left empty is made up.
func (h *Host) Assign(task macp.Task) Result {
	h.t.Helper()
	task.TaskID, task.Status = cmp.Or(task.TaskID, macp.NewID()), macp.TaskPending
	return h.Notify(macp.Notice{Op: "dispatch_task", AgentID: "tester", Task: &task})
}

// Fire fires a timer now: one that the plugin has set, or one of its manifest.
func (h *Host) Fire(name string) Result {
	h.t.Helper()
	timer, set := h.timers[name]
	delete(h.timers, name)
	var out struct{ Effects []Effect }
	err := h.call("on_timer", map[string]any{"name": name, "data": timer.Data}, &out)
	result := h.finish(out.Effects, err)
	if _, replaced := h.timers[name]; result.Err != nil && set && !replaced {
		h.timers[name] = timer
	}
	return result
}

// State decodes a key's value into v, and reports whether there is one.
func (h *Host) State(key string, v any) bool {
	h.t.Helper()
	value, found := h.state[key]
	if found {
		h.must(json.Unmarshal(value, v))
	}
	return found
}

// Timer reports whether a timer is set, and for how long.
func (h *Host) Timer(name string) (after time.Duration, set bool) {
	timer, set := h.timers[name]
	return time.Duration(timer.AfterMs) * time.Millisecond, set
}

func (h *Host) call(export string, in, out any) error {
	h.t.Helper()
	h.sent, h.responses = nil, map[string]macp.HTTPReadResult{}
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
		h.t.Fatal(err)
	}
}
