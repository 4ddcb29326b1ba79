package adapters_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/internal/mockmodel"
	"github.com/macp-host/macp-host/internal/testcli"
	"github.com/macp-host/macp-host/internal/testenv"
	"github.com/macp-host/macp-host/internal/testpg"
)

// refunder is an agent of testdata/durability. Its turn asks the model, looks up an order and pays
// at the same time, and asks the model again. The reply has the payment's id.
type refunder struct {
	name, plugin string
}

func (f framework) isDurable(t *testing.T) {
	p := testcli.New(t)
	p.Dir = f.dir
	for from, to := range map[string]string{f.name + ".js": "index.js", "shop.js": "shop.js"} {
		source, err := os.ReadFile(filepath.Join("testdata/durability", from))
		require.NoError(t, err)
		p.Write(to, string(source))
	}
	p.Write("macp.plugin.json", `{"id": "helper"}`)
	p.OK("plugins", "build", ".")
	refunder{f.name, filepath.Join(f.dir, "plugin.wasm")}.isDurable(t)
}

var builtGoRefunder sync.Once

func goRefunder(t *testing.T) string {
	path := filepath.Join(testcli.Scratch, "refunder.wasm")
	builtGoRefunder.Do(func() {
		testcli.New(t).OK("plugins", "build", testenv.Path(t, "plugins/adapters/testdata/durability/go"), "-o", path)
	})
	return path
}

func TestDurabilityWithNoFramework(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"go", "llm-agent"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			refunder{name, goRefunder(t)}.isDurable(t)
		})
	}
}

func (r refunder) isDurable(t *testing.T) {
	// These two mostly wait for backoffs, so they run beside the others.
	var waiting sync.WaitGroup
	defer waiting.Wait()
	waiting.Go(func() { t.Run("Three429sAfterThePayment", func(t *testing.T) { r.newDesk(t).meets429s() }) })
	waiting.Go(func() { t.Run("OutOfRequestsAfterThePayment", func(t *testing.T) { r.newDesk(t).runsOutOfRequests() }) })
	t.Run("KilledOnANewInstance", func(t *testing.T) {
		d := r.newDesk(t)
		d.serve()
		d.recoversFromEveryKill("lookup")
	})
	t.Run("KilledOnAWarmInstance", func(t *testing.T) {
		d := r.newDesk(t)
		d.config = "stream: true"
		d.serve()
		d.Next(d.Send("helper", abi.Draft{Conversation: "earlier", Content: "Refund another order."}))
		d.recoversFromEveryKill("payment")
	})
	t.Run("Upgraded", func(t *testing.T) { r.newDesk(t).isUpgraded() })
}

// desk is a project in which a refunder runs as "helper", and the test plays "ann".
type desk struct {
	refunder
	testcli.Agent
	project *testcli.Project
	shop    *shop
	// config and limits are added to the entry, and tone is a part of the prompt.
	config, limits, tone string
}

func (r refunder) newDesk(t *testing.T) *desk {
	plan, answerFormat := turn{Calls: []mockmodel.Call{{Name: "lookup", Arguments: "{}"}, {Name: "pay", Arguments: "{}"}}}, "%s"
	switch r.name {
	case "kaiban":
		plan, answerFormat = framework{name: r.name}.calls(mockmodel.Call{Name: "refund", Arguments: "{}"}), `{"finalAnswer": %q}`
	case "llm-agent":
		plan.Calls = []mockmodel.Call{remember, {Name: "till__refund", Arguments: "{}"}}
	}
	return &desk{refunder: r, project: testcli.New(t), shop: newShop(t, plan, answerFormat), tone: "Hello."}
}

const (
	refunderEntry = `helper: {config: {url: MODEL/v1, shop: SHOP, tone: TONE, CONFIG},
  permissions: {http: [MODEL, SHOP]}, limits: {LIMITS}}`
	// llm-agent has no requests of its own but those to the model, so the Go plugin makes them as its tool.
	llmAgentEntries = `till: {plugin: helper, config: {shop: SHOP, CONFIG}, permissions: {http: [SHOP]}},
  helper: {plugin: llm-agent, config: {url: MODEL/v1, model: small, instructions: TONE, tools: [set_memory, till.refund]},
    permissions: {http: [MODEL], tools: [till.refund], workspace: {memory: write}}, limits: {LIMITS}}`
)

func (d *desk) serve() {
	entries := refunderEntry
	if d.name == "llm-agent" {
		entries = llmAgentEntries
	}
	fill := strings.NewReplacer("MODEL", d.shop.model.Origin, "SHOP", d.shop.url, "TONE", d.tone, "CONFIG", d.config, "LIMITS", d.limits)
	d.project.Write("macp.yaml", "plugins: {entries: {"+fill.Replace(entries)+"}}")
	d.Agent = d.project.Serve("--yes", d.plugin).As("ann")
	require.Contains(d, d.Printed.String(), "failed=0")
}

func (d *desk) requestRefund() (messageID string) {
	return d.Send("helper", abi.Draft{Content: refundRequest})
}

// onlyReply takes the reply to a message, and checks that there is no other.
func (d *desk) onlyReply(messageID string) string {
	reply := d.Next(messageID).Content
	assert.Empty(d, testcli.Decode[abi.PollResult](d, d.Call("poll", fields{})).Deliveries)
	return reply
}

func (d *desk) assertPaidOnce(reply string, payments []arrival) {
	d.Helper()
	if assert.Len(d, payments, 1, reply) {
		assert.Equal(d, "receipt-"+payments[0].paymentID, reply)
	}
}

// recordTurn runs one turn to its end, in which the slow request of the two is answered after the other's result is stored.
func (d *desk) recordTurn(slow string) (messageID string, points []killPoint) {
	since := time.Now().UnixMilli()
	release := pinLog(d.T, d.DB())
	defer release()
	db := testenv.OpenSQL(d, d.DB())
	defer db.Close()
	ready, answerSlow := context.WithCancel(d.Context())
	defer answerSlow()
	d.shop.reset(shopState{slow: slow, ready: func() { <-ready.Done() }, logPath: d.DB() + "-wal"})

	messageID = d.requestRefund()
	testenv.Until(d, "one request has ended and the other has not", func() bool {
		k := killPoint{steps: db.Value(selectSteps, since)}
		return k.count("lookup")+k.count("payment") == 1 && k.count(slow+"?") == 1
	})
	answerSlow()
	testenv.Until(d, "the turn has ended", func() bool {
		return db.Value(`SELECT status FROM macp_host_journals WHERE message_id = ? AND parent_id IS NULL`, messageID) == "done"
	})
	d.Stop(syscall.SIGKILL)
	return messageID, readKillPoints(d.T, d.DB(), since)
}

func (d *desk) recoversFromEveryKill(slow string) {
	messageID, points := d.recordTurn(slow)
	recorded := d.shop.seen("payment")
	require.Len(d, recorded, 1)
	require.GreaterOrEqual(d, len(points), 8, "four requests have two writes each, of which a few may share a commit")
	for i, point := range points {
		// The payment has arrived by this point if the next commit was not complete then.
		paid := slices.DeleteFunc(slices.Clone(recorded), func(a arrival) bool { return i+1 < len(points) && a.logBytes > len(point.log) })
		d.Logf("killed at %q", point.steps)
		point.restore(d.T, d.DB())
		d.shop.reset(shopState{})
		d.serve()
		reply := d.onlyReply(messageID)
		d.Stop(syscall.SIGKILL)

		if point.count("payment?") > 0 {
			assert.Contains(d, reply, `"reason":"in_doubt"`)
			assert.Empty(d, d.shop.seen("payment"))
			assert.Empty(d, d.shop.seen("model"))
			continue
		}
		d.assertPaidOnce(reply, append(paid, d.shop.seen("payment")...))
		assert.Len(d, d.shop.seen("model"), 2-point.count("model"))
		assert.Len(d, d.shop.seen("lookup"), 1-point.count("lookup"))
	}
}

func (d *desk) meets429s() {
	d.shop.reset(shopState{afterPayment: slices.Repeat([]turn{{Status: 429}}, 3)})
	d.serve()
	d.assertPaidOnce(d.onlyReply(d.requestRefund()), d.shop.seen("payment"))
	assert.Len(d, d.shop.seen("model"), 2+3)
}

func (d *desk) runsOutOfRequests() {
	switch d.name {
	case "llm-agent":
		d.limits = "httpPerDay: 1"
	case "ai-sdk": // it also reads its settings
		d.limits = "httpPerDay: 4"
	default:
		d.limits = "httpPerDay: 3"
	}
	d.serve()
	messageID := d.requestRefund()
	db := testenv.OpenSQL(d, d.DB())
	testenv.Until(d, "the turn is put off", func() bool {
		return db.Value(`SELECT status FROM macp_host_journals WHERE parent_id IS NULL`) == "retrying"
	})
	require.Len(d, d.shop.seen("payment"), 1)
	d.Stop(syscall.SIGTERM)
	d.limits = ""
	d.serve()
	d.assertPaidOnce(d.onlyReply(messageID), d.shop.seen("payment"))
	assert.Len(d, d.shop.seen("model"), 2)
}

// isUpgraded resumes a turn that has paid with a plugin that behaves differently. Its config stands in for new code.
func (d *desk) isUpgraded() {
	d.serve()
	messageID, points := d.recordTurn("lookup")
	paid := d.shop.seen("payment")
	point := points[slices.IndexFunc(points, func(k killPoint) bool { return k.count("payment") == 1 })]
	resume := func(config, tone string) (reply string) {
		d.config, d.tone = config, tone
		point.restore(d.T, d.DB())
		d.shop.reset(shopState{})
		d.serve()
		defer d.Stop(syscall.SIGKILL)
		reply = d.onlyReply(messageID)
		assert.Empty(d, d.shop.seen("payment"), reply)
		return reply
	}
	d.assertPaidOnce(resume("version: 2", "Hello."), paid)
	assert.Contains(d, resume("currency: EUR", "Hello."), `"reason":"diverged"`)
	// A new prompt is sent afresh, and the payment that follows may then have another time and id.
	assert.Regexp(d, fmt.Sprintf(`^receipt-%s$|"reason":"diverged"`, paid[0].paymentID), resume("", "Goodbye."))
}

func TestAnotherHostFinishesATurnThatHasPaid(t *testing.T) {
	t.Parallel()
	url := testpg.New(t).URL()
	first := refunder{"go", goRefunder(t)}.newDesk(t)
	second := *first
	second.project = testcli.New(t)
	for _, d := range []*desk{first, &second} {
		d.project.Env = append(d.project.Env, "MACP_DB_PATH="+url, "MACP_API_KEY=one-key-for-all-hosts")
	}
	first.shop.reset(shopState{afterPayment: []turn{{Stall: true}}})
	first.serve()
	paid := first.requestRefund()
	first.shop.model.Await(1)
	payments := first.shop.seen("payment")

	arrived := make(chan struct{})
	first.shop.reset(shopState{slow: "payment", ready: func() {
		close(arrived)
		<-t.Context().Done()
	}})
	paying := first.Send("helper", abi.Draft{Conversation: "another", Content: refundRequest})
	<-arrived
	first.shop.reset(shopState{})
	second.serve()
	first.Stop(syscall.SIGKILL)

	assert.Contains(t, second.Next(paying).Content, `"reason":"in_doubt"`)
	second.assertPaidOnce(second.onlyReply(paid), append(payments, second.shop.seen("payment")...))
	assert.Len(t, second.shop.seen("model"), 1, "only the call that had no answer")
}
