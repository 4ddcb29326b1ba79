package cluster_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/agent/scheduler"
	"github.com/macp-host/macp-host/host/internal/app"
	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/host/internal/ops"
	"github.com/macp-host/macp-host/host/internal/plugin/catalog"
	"github.com/macp-host/macp-host/host/internal/plugin/lifecycle"
	"github.com/macp-host/macp-host/host/internal/plugin/testguest"
	"github.com/macp-host/macp-host/internal/shape"
	"github.com/macp-host/macp-host/internal/testenv"
	"github.com/macp-host/macp-host/internal/testpg"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type object = map[string]any

type bus struct {
	*testing.T
	url string
	sql testenv.SQL
}

func TestCluster(t *testing.T) {
	t.Parallel()
	server, n := testpg.New(t), 0
	for name, test := range map[string]func(bus){
		"AgentsSpreadAndMoveWithTheirState":        agentsSpreadAndMoveWithTheirState,
		"OutcomeIsFencedByItsLease":                outcomeIsFencedByItsLease,
		"ToolsAndHooksWorkFromAnyHost":             toolsAndHooksWorkFromAnyHost,
		"HookHoldsWhileAnyHostHasIt":               hookHoldsWhileAnyHostHasIt,
		"VersionThatCannotStartIsLeftToOthers":     versionThatCannotStartIsLeftToOthers,
		"BusyAgentDelaysNoOtherAtShutdown":         busyAgentDelaysNoOtherAtShutdown,
		"FailureOnOneHostEndsNoSession":            failureOnOneHostEndsNoSession,
		"AgentThatDeregistersIsStoppedOnEveryHost": agentThatDeregistersIsStoppedOnEveryHost,
	} {
		n++
		url := fmt.Sprint(server.URL(), "&search_path=bus", n)
		t.Run(name, func(t *testing.T) { test(bus{t, url, testenv.OpenSQL(t, url)}) })
	}
}

type host struct {
	bus
	*app.Host
	log *testenv.Log
}

func (b bus) host() host {
	h := host{bus: b, log: testenv.NewLog(b)}
	var err error
	timing := scheduler.Timing{Retry: 10 * time.Millisecond}
	h.Host, err = app.Open(b.Context(), app.Options{URL: b.url, Log: h.log.Logger(), Timing: timing})
	require.NoError(b, err)
	b.Cleanup(func() { require.NoError(b, h.Close()) })
	h.Start()
	return h
}

func (h host) candidate(guest string, entry config.Entry) lifecycle.Candidate {
	plugin, err := catalog.Read(testguest.Wasm(h, guest))
	return lifecycle.Candidate{ID: guest, Plugin: plugin, Err: err, Entry: entry, Approved: true}
}

func (h host) with(guest string, entry config.Entry) host {
	require.NoError(h, h.Plugins.Load(h.Context(), h.candidate(guest, entry)))
	return h
}

func (h host) try(as, op string, input object) (any, error) {
	request, err := ops.Parse(op, shape.Encode(input))
	require.NoError(h, err)
	return h.Ops.Do(h.Context(), h.Ops.Operator(as), request)
}

func (h host) do(as, op string, input object) any {
	h.Helper()
	result, err := h.try(as, op, input)
	require.NoError(h, err)
	return result
}

func (h host) next(as string) string {
	deliveries := h.do(as, "poll", object{"waitMs": 60_000, "maxMessages": 1}).(abi.PollResult).Deliveries
	require.Len(h, deliveries, 1)
	h.do(as, "ack", object{"deliveryId": deliveries[0].DeliveryID})
	return deliveries[0].Content
}

func (h host) ask(to, content string) string {
	h.Helper()
	h.do("ann", "send_direct", object{"destinationAgentId": to, "content": content})
	return h.next("ann")
}

func (h host) count(state lifecycle.State) int {
	return len(slices.DeleteFunc(h.Plugins.Agents(), func(p lifecycle.AgentStatus) bool { return p.State != state }))
}

// awaitOffers waits until each host knows what the others offer.
func awaitOffers(agentID string, hosts ...host) {
	for _, h := range hosts {
		testenv.Until(h, "the host has seen the offer", func() bool { return h.Cluster.RunsElsewhere(agentID) })
	}
}

func agentsSpreadAndMoveWithTheirState(b bus) {
	const agents = 40
	entry := config.Entry{Replicas: agents}
	first, plain := b.host().with("counter", entry), b.host()
	askAll := func(count int) {
		for i := 0; i < agents; i += 5 {
			assert.Equal(b, fmt.Sprint(count, " x"), plain.ask(fmt.Sprint("counter-", i+1), "x"))
		}
	}
	assert.Equal(b, agents, first.count("running"))
	askAll(1)

	second := b.host().with("counter", entry)
	testenv.Until(b, "they share the agents", func() bool {
		here, there := first.count("running"), second.count("running")
		return here >= 5 && there >= 5 && here+there == agents && second.count("standby") == here
	})
	askAll(2)

	require.NoError(b, first.Close())
	assert.Equal(b, "1", b.sql.Value(`SELECT count(*) FROM macp_cluster_hosts`), "its leases need not lapse")
	askAll(3)
}

func outcomeIsFencedByItsLease(b bus) {
	h := b.host().with("counter", config.Entry{})
	h.do("ann", "send_direct", object{"destinationAgentId": "counter", "content": "500ms"})
	h.log.Await(b, "sleeping for 500ms")
	// As if it had been paused. It cannot find out, since its heartbeat now waits.
	b.sql.Run(`INSERT INTO macp_cluster_hosts VALUES ('other', 0, 'infinity')`)
	eviction, err := testenv.OpenSQL(b, b.url).BeginTx(b.Context(), nil)
	require.NoError(b, err)
	_, err = eviction.ExecContext(b.Context(), `DELETE FROM macp_cluster_hosts`)
	require.NoError(b, err)
	b.sql.Run(`UPDATE macp_cluster_leases SET host_id = 'other'`)
	h.log.Await(b, `this host has lost the lease of \"counter\"`)
	assert.Equal(b, "surfaced", b.sql.Value(`SELECT state FROM messages UNION ALL SELECT key FROM macp_host_state`))

	require.NoError(b, eviction.Commit())
	h.log.Await(b, "it joins again")
	assert.Equal(b, "1 500ms", h.next("ann"))
	assert.Equal(b, "2 x", h.ask("counter", "x"))
}

func toolsAndHooksWorkFromAnyHost(b bus) {
	hosts := []host{b.host().with("extender", config.Entry{}), b.host().with("extender", config.Entry{}), b.host()}
	awaitOffers("extender", hosts...)
	hosts[0].do("watched", "register", nil)
	total := 0
	add := func(h host, n int) (string, error) {
		result, err := h.try("ann", "call_tool", object{"name": "add", "arguments": object{"n": n}})
		called, _ := result.(abi.CallToolResult)
		return string(called.Result), err
	}
	for i, h := range hosts {
		assert.Len(b, h.do("ann", "list_tools", nil).(abi.ListToolsResult).Tools, 2)
		got, err := add(h, 99)
		require.NoError(b, err)
		total += 100
		assert.Equal(b, fmt.Sprint(total), got, "a hook changes the argument, and one agent keeps the total")
		_, err = add(h, 13)
		require.ErrorContains(b, err, "unlucky for ann and extender.add")
		_, err = add(h, -1)
		require.ErrorIs(b, err, abi.ErrToolFailed)

		_, err = h.try("ann", "send_direct", object{"destinationAgentId": "watched", "content": "cancel"})
		require.ErrorIs(b, err, abi.ErrForbidden)
		h.do("ann", "send_direct", object{"destinationAgentId": "watched", "content": fmt.Sprint("from ", i)})
		assert.Equal(b, fmt.Sprint("from ", i, "+"), h.next("watched"))
		testenv.Until(b, "an observer sees it once", func() bool {
			return strings.Count(hosts[0].log.String()+hosts[1].log.String(), fmt.Sprint("saw ann send_direct from ", i)) == 1
		})
	}

	for i, h := range hosts[:2] {
		require.NoError(b, h.Close())
		if got, err := add(hosts[2], 1); i == 0 {
			require.NoError(b, err, "the call follows the agent")
			assert.Equal(b, fmt.Sprint(total+1), got)
		} else {
			require.Error(b, err)
		}
	}
	assert.Empty(b, b.sql.Rows(`SELECT call_id FROM macp_cluster_calls`))
}

func hookHoldsWhileAnyHostHasIt(b bus) {
	plain, changing := b.host(), b.host()
	plain.do("watched", "register", nil)
	forbidden := func(h host) error {
		_, err := h.try("ann", "send_direct", object{"destinationAgentId": "watched", "content": "cancel"})
		return err
	}
	steady := b.host()
	finish, err := steady.Plugins.Admit(b.Context(), steady.candidate("extender", config.Entry{}))
	require.NoError(b, err)
	testenv.Until(b, "it knows of the hook that is loading", func() bool { return plain.Cluster.Hooks(abi.HookMessageSending) != nil })
	waited := make(chan error)
	go func() { waited <- forbidden(plain) }()
	require.NoError(b, finish())
	require.Error(b, <-waited)

	awaitOffers("extender", plain, changing)
	for range 3 {
		changing.with("extender", config.Entry{})
		awaitOffers("extender", steady)
		require.NoError(b, changing.Plugins.Remove(b.Context(), "extender", nil, false))
		for range 4 {
			require.ErrorIs(b, forbidden(plain), abi.ErrForbidden)
			require.ErrorIs(b, forbidden(changing), abi.ErrForbidden)
		}
	}
}

func versionThatCannotStartIsLeftToOthers(b bus) {
	healthy, faulty := b.host().with("extender", config.Entry{}), b.host()
	awaitOffers("extender", faulty)
	crashing := faulty.candidate("extender", config.Entry{Config: []byte(`{"crash":true}`)})
	require.ErrorContains(b, faulty.Plugins.Load(b.Context(), crashing), "told to crash", "its hooks would run on the standby")

	crashing.Plugin.Manifest.Hooks = nil
	require.NoError(b, faulty.Plugins.Load(b.Context(), crashing))
	require.NoError(b, healthy.Close())
	faulty.do("ann", "send_direct", object{"destinationAgentId": "extender", "content": "x"})
	faulty.log.Await(b, "is left to other hosts")
	testenv.Until(b, "its status has the reason", func() bool {
		return strings.Contains(faulty.Plugins.Agents()[0].Reason, "did not start on this host")
	})
	b.host().with("extender", config.Entry{})
	assert.Equal(b, "1 x +", faulty.next("ann"))
	assert.NotContains(b, faulty.log.String(), "a delivery failed")
}

func busyAgentDelaysNoOtherAtShutdown(b bus) {
	entry := config.Entry{Replicas: 12}
	leaving, staying := b.host().with("extender", entry), b.host().with("extender", entry)
	testenv.Until(b, "they have settled", func() bool {
		return leaving.count("running") < 12 && leaving.count("running")+staying.count("running") == 12
	})
	if leaving.count("running") < staying.count("running") {
		leaving, staying = staying, leaving
	}
	leaving.do("ann", "register", nil)
	plugins := leaving.Plugins.Agents()
	busy := plugins[slices.IndexFunc(plugins, func(p lifecycle.AgentStatus) bool { return p.State == "running" })].AgentID
	staying.do("ann", "send_direct", object{"destinationAgentId": busy, "content": "gate"})
	testenv.Until(b, "it is at the gate", func() bool { return leaving.log.Count("at the gate")+staying.log.Count("at the gate") > 0 })
	closed := make(chan error)
	go func() { closed <- leaving.Close() }()
	testenv.Until(b, "the others have moved", func() bool { return staying.count("running") >= 11 })
	assert.Zero(b, leaving.log.Count("abandoned"))
	staying.do("ann", "send_direct", object{"destinationAgentId": busy, "content": "go on", "priority": "interrupt"})
	assert.Equal(b, "1 gate +", staying.next("ann"))
	require.NoError(b, <-closed)
}

func failureOnOneHostEndsNoSession(b bus) {
	healthy, other := b.host().with("counter", config.Entry{}), b.host()
	awaitOffers("counter", other)
	broken := other.candidate("counter", config.Entry{})
	broken.Plugin.Code = []byte("no module")
	require.Error(b, other.Plugins.Load(b.Context(), broken))
	assert.Equal(b, "1 x", other.ask("counter", "x"))

	require.NoError(b, other.Plugins.Remove(b.Context(), "counter", nil, true))
	require.ErrorContains(b, other.Plugins.EndAgent(b.Context(), "counter"), "another host has loaded")
	assert.Equal(b, "2 x", other.ask("counter", "x"))

	require.NoError(b, healthy.Plugins.EndAgent(b.Context(), "counter"))
	_, err := other.try("ann", "send_direct", object{"destinationAgentId": "counter", "content": "x"})
	require.ErrorIs(b, err, abi.ErrDestinationUnknown)
}

func agentThatDeregistersIsStoppedOnEveryHost(b bus) {
	hosts := []host{b.host().with("counter", config.Entry{}), b.host().with("counter", config.Entry{})}
	awaitOffers("counter", hosts...)
	for i, h := range hosts {
		assert.Equal(b, fmt.Sprint(2*i+1, " leave"), h.ask("counter", "leave"))
		testenv.Until(b, "it is stopped on both", func() bool {
			return hosts[0].count("stopped")+hosts[1].count("stopped") == 2 && b.sql.Rows(`SELECT name FROM macp_cluster_leases`) == nil
		})
		require.NoError(b, h.Plugins.EnableAgent(b.Context(), "counter"))
		assert.Equal(b, fmt.Sprint(2*i+2, " x"), h.ask("counter", "x"))
	}
}

func TestDatabaseOutageCostsNoAttempt(t *testing.T) {
	t.Parallel()
	server := testpg.New(t)
	h := bus{T: t, url: server.URL()}.host().with("counter", config.Entry{Limits: abi.Limits{MaxAttempts: 1}})
	h.do("ann", "send_direct", object{"destinationAgentId": "counter", "content": "1s", "notifyOnFailure": true})
	h.log.Await(t, "sleeping for 1s")
	server.Crash()
	h.log.Await(t, "holding the outcome") // which is the error of its state_get
	require.NoError(t, server.Start())
	testenv.Until(t, "it has connected again", func() bool { return h.Maintenance.Ping(t.Context()) == nil })
	assert.Equal(t, "1 1s", h.next("ann"))
}
