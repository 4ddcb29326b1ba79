package scheduler_test

import (
	"cmp"
	"encoding/json"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/agent/journal"
	"github.com/macp-host/macp-host/host/internal/agent/scheduler"
	"github.com/macp-host/macp-host/host/internal/app"
	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/host/internal/ops"
	"github.com/macp-host/macp-host/host/internal/ops/admin"
	"github.com/macp-host/macp-host/host/internal/plugin/catalog"
	"github.com/macp-host/macp-host/host/internal/plugin/lifecycle"
	"github.com/macp-host/macp-host/host/internal/plugin/testguest"
	"github.com/macp-host/macp-host/host/internal/plugin/testguest/script"
	"github.com/macp-host/macp-host/host/internal/store/teststore"
	"github.com/macp-host/macp-host/internal/pgurl"
	"github.com/macp-host/macp-host/internal/shape"
	"github.com/macp-host/macp-host/internal/testenv"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestOnPostgreSQL(t *testing.T) { teststore.Again(t) }

type (
	object  = map[string]any
	Script  = script.Script
	Outcome = script.Outcome
	Op      = script.Op
)

// never is a wait that no test may depend on.
const never = time.Hour

// rig is a real host, with the agents "ann" and "witness". Plugins get no messages
// until Start, so what is sent before makes one batch.
type rig struct {
	*testing.T
	*app.Host
	options app.Options
	log     *testenv.Log
	sql     testenv.SQL
}

func newRig(t *testing.T, timing ...scheduler.Timing) *rig {
	r := &rig{T: t, log: testenv.NewLog(t)}
	db := teststore.Name(t)
	r.options = app.Options{DB: db, Log: r.log.Logger(), Grace: time.Millisecond, Timing: append(timing, scheduler.Timing{})[0]}
	if pgurl.IsURL(db) {
		// Stand-ins, for the test of what no read grant shows.
		dir := testenv.WriteFiles(t, t.TempDir(), map[string]string{"bus.db": "", "bus.db-wal": ""})
		r.options.DB = filepath.Join(dir, "bus.db")
		r.options.URL = db
	}
	r.options.Store.Relaxed = true
	r.options.Timing.Retry = cmp.Or(r.options.Timing.Retry, 5*time.Millisecond)
	r.options.Timing.Stall = cmp.Or(r.options.Timing.Stall, never)
	r.restart()
	t.Cleanup(func() { require.NoError(t, r.Close()) })
	r.sql = testenv.OpenSQL(t, db)
	r.do("ann", "register", nil)
	r.do(script.Witness, "register", object{"maxPendingMessages": 100_000})
	return r
}

// restart leaves a host with no plugins.
func (r *rig) restart() {
	r.Helper()
	if r.Host != nil {
		require.NoError(r, r.Close())
	}
	var err error
	r.Host, err = app.Open(r.Context(), r.options)
	require.NoError(r, err)
}

func (r *rig) load(id, path string, entry config.Entry) {
	r.Helper()
	plugin, err := catalog.Read(path)
	candidate := lifecycle.Candidate{ID: id, Plugin: plugin, Err: err, Entry: entry, Approved: true, NamedByOperator: true}
	require.NoError(r, r.Plugins.Load(r.Context(), candidate))
}

// puppet loads a puppet plugin that may write anywhere, and returns its report of on_start.
func (r *rig) puppet(id string, entries ...config.Entry) script.Report {
	r.Helper()
	entry := append(entries, config.Entry{})[0]
	entry.Permissions = cmp.Or(entry.Permissions, &abi.Permissions{Direct: []string{"*"}, Channels: []string{"*"}})
	r.load(id, testguest.Wasm(r, "puppet"), entry)
	started := r.report()
	require.Equal(r, "on_start", started.Call)
	return started
}

func limits(l abi.Limits) config.Entry { return config.Entry{Limits: l} }

func (r *rig) try(as, op string, input object) (any, error) {
	request, err := ops.Parse(op, shape.Encode(input))
	if err != nil {
		return nil, err
	}
	return r.Ops.Do(r.Context(), r.Ops.Operator(as), request)
}

func (r *rig) do(as, op string, input object) any {
	r.Helper()
	result, err := r.try(as, op, input)
	require.NoError(r, err)
	return result
}

func text(s Script) string {
	data, _ := json.Marshal(s)
	return string(data)
}

// tell sends a script from ann.
func (r *rig) tell(to string, s Script, extras ...object) abi.SendResult {
	r.Helper()
	return r.say(to, text(s), extras...)
}

func (r *rig) say(to, content string, extras ...object) abi.SendResult {
	r.Helper()
	return r.do("ann", "send_direct", message(to, content, extras...)).(abi.SendResult)
}

func message(to, content string, extras ...object) object {
	input := object{"destinationAgentId": to, "content": content}
	for key, value := range append(extras, nil)[0] {
		input[key] = value
	}
	return input
}

func (r *rig) openGate(id string) { r.say(id, "go", object{"priority": 3}) }

func send(to, content string, extras ...object) Op {
	return Op{Op: "send_direct", Input: message(to, content, extras...)}
}

func set(key string, value any) Op {
	return Op{Op: "state_set", Input: object{"key": key, "value": value}}
}

func does(name string, effects ...Op) Script {
	return Script{Name: name, Outcome: Outcome{Effects: effects}}
}

// answers is a script that sends ann its name.
func answers(name string) Script { return does(name, send("ann", name)) }

func fails(name, cause string) Script { return Script{Name: name, Outcome: Outcome{Error: cause}} }

func then(first, second Script) Script {
	first.Then = &second
	return first
}

// next waits for the agent's next delivery, and acknowledges it.
func (r *rig) next(as string) abi.Delivery {
	r.Helper()
	polled := r.do(as, "poll", object{"maxMessages": 1, "waitMs": 60_000, "applyBudgetPruning": false}).(abi.PollResult)
	require.NotEmpty(r, polled.Deliveries, "%s got no messages", as)
	r.do(as, "ack", object{"deliveryId": polled.Deliveries[0].DeliveryID})
	return polled.Deliveries[0]
}

func (r *rig) hears(as string, contents ...string) {
	r.Helper()
	for _, want := range contents {
		require.Equal(r, want, r.next(as).Content)
	}
}

func (r *rig) report() (report script.Report) {
	r.Helper()
	require.NoError(r, json.Unmarshal([]byte(r.next(script.Witness).Content), &report))
	return report
}

// calls expects these to be the puppets' next calls, and returns their reports.
func (r *rig) calls(want ...string) (reports []script.Report) {
	r.Helper()
	for _, call := range want {
		if !strings.HasPrefix(call, "on_") && call != "replies" {
			call = "on_messages " + call
		}
		reports = append(reports, r.report())
		require.Equal(r, call, reports[len(reports)-1].Call)
	}
	return reports
}

// failure waits for ann's next message, which must be a notice of failure.
func (r *rig) failure() (failure abi.Failure) {
	r.Helper()
	notice := r.next("ann")
	require.Equal(r, abi.HostAgentID+" "+abi.TypeFailed, notice.From.AgentID+" "+notice.Type, notice.Content)
	require.NoError(r, json.Unmarshal([]byte(notice.Content), &failure))
	return failure
}

var notify = object{"notifyOnFailure": true}

func (r *rig) deadLetters() []admin.DeadLetter {
	r.Helper()
	letters, err := r.DeadLetters.List(r.Context(), "", 1000)
	require.NoError(r, err)
	return letters
}

// settled waits until the agent has no pending messages.
func (r *rig) settled(id string) {
	r.Helper()
	testenv.Until(r, id+" has no messages", func() bool { return r.pending(id) == "0" })
}

func (r *rig) pending(id string) string {
	return r.sql.Value(`SELECT count(*) FROM messages WHERE destination_agent_id = ? AND state IN ('queued', 'surfaced')`, id)
}

func (r *rig) state() string {
	return r.sql.Value(`SELECT key, value_json FROM macp_host_state WHERE key NOT LIKE 'seen/%' ORDER BY key`)
}

func (r *rig) plugin(id string) lifecycle.AgentStatus {
	for _, p := range r.Plugins.Agents() {
		if p.AgentID == id {
			return p
		}
	}
	return lifecycle.AgentStatus{}
}

func (r *rig) awaitState(id string, state lifecycle.State) {
	r.Helper()
	testenv.Until(r, id+" is "+string(state), func() bool { return r.plugin(id).State == state })
}

func (r *rig) retry(deliveryID string) (string, error) {
	return r.Turns.RetryDeadLetter(r.Context(), deliveryID, journal.Decision{})
}
