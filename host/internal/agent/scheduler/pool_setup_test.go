package scheduler_test

import (
	"cmp"
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/agent/scheduler"
	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/host/internal/plugin/catalog"
	"github.com/macp-host/macp-host/host/internal/plugin/lifecycle"
	"github.com/macp-host/macp-host/host/internal/runtime"
	"github.com/macp-host/macp-host/host/internal/runtime/testruntime"
	"github.com/macp-host/macp-host/internal/testenv"
)

type Turn = testruntime.Turn

var effect = testruntime.Effect

// poolRig is a started rig whose plugins are controlled guests.
type poolRig struct {
	*rig
	guests testruntime.Runtime
}

func newPoolRig(t *testing.T, timing ...scheduler.Timing) poolRig {
	r := poolRig{newRig(t, timing...), testruntime.Runtime{}}
	r.options.Runtimes = map[string]runtime.Runtime{testruntime.Name: r.guests}
	r.options.Timing.Idle = cmp.Or(r.options.Timing.Idle, never) // dropping an instance would make up for a missed wake-up
	r.restart()
	r.Start()
	r.do("bob", "register", nil)
	return r
}

// controlled is a plugin whose turns the test plays.
type controlled struct {
	*rig
	*testruntime.Guest
	id    string
	turns chan *Turn
}

func (r poolRig) concurrent(id string, entries ...config.Entry) controlled {
	return r.controlled(id, abi.StartOutput{Concurrent: true}, append(entries, config.Entry{})[0])
}

func (r poolRig) controlled(id string, start abi.StartOutput, entry config.Entry, more ...exports) controlled {
	r.Helper()
	p := controlled{rig: r.rig, id: id, turns: make(chan *Turn)}
	p.Guest = testruntime.Controlled(start, p.turns)
	for export, handler := range append(more, nil)[0] {
		p.Exports[export] = handler
	}
	r.guests[id] = p.Guest
	manifest := abi.Manifest{ID: id}
	if p.Exports[abi.ExportTool] != nil {
		manifest.Tools = []abi.Tool{{Name: "work", Description: "Works", InputSchema: json.RawMessage(`{"type":"object"}`)}}
	}
	if entry.Permissions != nil && entry.Permissions.Workspace.Tasks != "" {
		manifest.Watches = []abi.WatchInput{{Kind: abi.WatchTasks, Status: "pending", Backlog: true, Priority: new(abi.Advisory)}}
	}
	entry.Permissions = cmp.Or(entry.Permissions, &abi.Permissions{Direct: []string{"*"}, Channels: []string{"*"}, Tools: []string{"*"}})
	plugin := catalog.Package{Manifest: manifest, Runtime: testruntime.Name, Code: []byte(id)}
	candidate := lifecycle.Candidate{ID: id, Plugin: plugin, Entry: entry, Approved: true, NamedByOperator: true}
	require.NoError(r, r.Plugins.Load(r.Context(), candidate))
	return p
}

// write sends the plugin a message in a conversation, and returns the message's id.
func (p controlled) write(from, conversation, content string, extras ...object) string {
	p.Helper()
	input := message(p.id, content, extras...)
	if conversation != "" {
		input["conversation"] = conversation
	}
	return p.do(from, "send_direct", input).(abi.SendResult).MessageID
}

func (p controlled) nextTurn() *Turn {
	p.Helper()
	select {
	case turn := <-p.turns:
		return turn
	case <-time.After(testenv.Timeout):
		require.FailNow(p, "no turn started")
		return nil
	}
}

// turn wants the next turn that starts to be that of a message.
func (p controlled) turn(content string) *Turn {
	p.Helper()
	turn := p.nextTurn()
	require.Equal(p, content, turn.Content)
	return turn
}

// begin writes a message, and wants its turn to be the next that starts.
func (p controlled) begin(from, conversation, content string, extras ...object) *Turn {
	p.Helper()
	p.write(from, conversation, content, extras...)
	return p.turn(content)
}

// startsNothingElse shows that no waiting message may start: a later one from a new conversation starts first, and ends.
func (p controlled) startsNothingElse() {
	p.Helper()
	for range 2 { // the second round would meet a turn that had started beside the first
		turn := p.begin("prober", "", "probe")
		turn.Commit(turn.Reply("probed"))
		p.hears("prober", "probed")
	}
}

// call makes a direct call that has to succeed.
func call[Result any](t testing.TB, turn *Turn, op string, input object) Result {
	t.Helper()
	result, err := turn.Do(op, input)
	require.NoError(t, err)
	return result.(Result)
}

// history returns the entries that a turn reads, as "role: text".
func history(t testing.TB, turn *Turn, maxBytes int) (lines []string) {
	t.Helper()
	for _, e := range call[abi.HistoryReadResult](t, turn, "history_read", object{"maxBytes": maxBytes}).Entries {
		lines = append(lines, e.Role+": "+e.Text)
	}
	return lines
}

// remember is the effect that appends a question and its answer.
func remember(question, answer string) abi.Effect {
	return effect("history_append", object{"entries": []object{{"role": "user", "text": question}, {"role": "assistant", "text": answer}}})
}

func fail(cause string, permanent bool) abi.Outcome {
	return abi.Outcome{Error: &cause, Permanent: permanent}
}

var (
	urgent    = object{"priority": 2}
	interrupt = object{"priority": 3}
)
