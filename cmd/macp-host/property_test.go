//go:build unix

package main

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"slices"
	"strconv"
	"strings"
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

// deskConfig has two agents, and the first delegates to the second.
const deskConfig = `
plugins:
  entries:
    desk:
      plugin: llm-agent
      config: {url: ORIGIN/v1, model: desk, tools: [send_direct]}
      permissions: {http: [ORIGIN], direct: [expert]}
      limits: {concurrency: 4}
    expert:
      plugin: llm-agent
      config: {url: ORIGIN/v1, model: expert}
      permissions: {http: [ORIGIN]}
`

// mark is all that a message says: its conversation, its number, and what the model is to do about it.
type mark struct {
	sender, name string
	number       int
	action       string
}

func (m mark) String() string {
	return fmt.Sprintf("[%s/%s %d %s]", m.sender, m.name, m.number, m.action)
}
func (m mark) conversation() string { return m.sender + "/" + m.name }

var markPattern = regexp.MustCompile(`\[(\w+)/(\w*) (\d+) (\w+)]`)

func marksIn(text string) (marks []mark) {
	for _, found := range markPattern.FindAllStringSubmatch(text, -1) {
		number, _ := strconv.Atoi(found[3])
		marks = append(marks, mark{found[1], found[2], number, found[4]})
	}
	return marks
}

// actOnMark is a model that does what the last message of its prompt says.
func actOnMark(r mockmodel.Request) mockmodel.Turn {
	marks := marksIn(r.Last())
	if len(marks) == 0 { // a tool's result
		return mockmodel.Turn{Text: "Delegated."}
	}
	m := marks[0]
	switch {
	case r.Model == "expert":
		m.action = "advice"
		return mockmodel.Turn{Text: m.String()}
	case m.action == "delegate":
		input := marshal(fields{"destinationAgentId": "expert", "content": m.String()})
		return mockmodel.Turn{Calls: []mockmodel.Call{{Name: "send_direct", Arguments: input}}}
	case m.action == "fail":
		return mockmodel.Turn{Status: 400}
	case m.action == "stall":
		return mockmodel.Turn{Stall: true}
	}
	thought := make(chan struct{})
	time.AfterFunc(time.Duration(m.number%4)*10*time.Millisecond, func() { close(thought) })
	return mockmodel.Turn{Text: "Answered.", After: thought}
}

// crowd is a run of the property test.
type crowd struct {
	*testcli.Process
	random *rand.Rand
	model  *mockmodel.Server
	sent   []sentMark
}

type sentMark struct {
	mark
	id       string
	priority abi.Priority
}

var (
	crowdSenders = []string{"ann", "bob"}
	crowdNames   = []string{"", "x", "y"}
)

func TestRandomConversationsStayApartInOrderAndAllEnd(t *testing.T) {
	t.Parallel()
	for seed := range uint64(3) {
		t.Run(fmt.Sprint("Seed", seed), func(t *testing.T) {
			t.Parallel()
			runCrowd(testcli.New(t), seed, 4)
		})
	}
	t.Run("PostgreSQL", func(t *testing.T) {
		t.Parallel()
		runCrowd(onPostgreSQL(testcli.New(t), testpg.New(t).URL()), 3, 1) // a kill costs a lease's time
	})
}

func runCrowd(p *testcli.Project, seed uint64, kills int) {
	const steps = 160
	c := &crowd{random: rand.New(rand.NewPCG(seed, 18)), model: mockmodel.New(p).Configure(mockmodel.Options{Answer: actOnMark})}
	p.Write("macp.yaml", strings.ReplaceAll(deskConfig, "ORIGIN", c.model.Origin))
	c.Process = p.Serve()
	for step := 1; step <= steps; step++ {
		c.step()
		if step%(steps/kills) == steps/kills/2 {
			c.Stop(syscall.SIGKILL)
			c.Process = p.Serve()
		}
		if step%16 == 0 {
			c.cancelStalled()
		}
	}
	c.cancelStalled()
	c.awaitIdle()
	for _, sender := range crowdSenders {
		for _, name := range crowdNames {
			c.send(mark{sender: sender, name: name, action: "last"}, abi.Advisory)
		}
	}
	c.awaitIdle()
	c.checkPrompts()
	c.checkEndings()
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func (c *crowd) step() {
	if len(c.sent) > 3 && c.random.IntN(10) == 0 {
		c.cancel(pick(c.random, c.sent[len(c.sent)-3:]...))
		return
	}
	action := pick(c.random, "answer", "answer", "answer", "answer", "delegate", "delegate", "fail", "stall")
	c.send(mark{sender: pick(c.random, crowdSenders...), name: pick(c.random, crowdNames...), action: action},
		pick(c.random, abi.Info, abi.Advisory, abi.Advisory, abi.Advisory, abi.Steering, abi.Interrupt))
}

func (c *crowd) send(m mark, priority abi.Priority) {
	m.number = len(c.sent)
	if m.action == "stall" { // one that had joined another turn could not be cancelled on its own
		priority = min(priority, abi.Advisory)
	}
	id := c.As(m.sender).Send("desk", abi.Draft{Conversation: m.name, Content: m.String(), Priority: &priority})
	c.sent = append(c.sent, sentMark{m, id, priority})
}

func (c *crowd) cancel(m sentMark) { c.As(m.sender).Call("cancel", abi.CancelInput{MessageID: m.id}) }

func (c *crowd) cancelStalled() {
	for _, m := range c.sent[max(0, len(c.sent)-16):] {
		if m.action == "stall" {
			c.cancel(m)
		}
	}
}

func (c *crowd) awaitIdle() {
	idle := func() bool {
		agents := testcli.Decode[abi.ListAgentsResult](c, c.As("ann").Call("list_agents", fields{})).Agents
		return !slices.ContainsFunc(agents, func(a abi.Peer) bool {
			return (a.AgentID == "desk" || a.AgentID == "expert") && a.PendingDeliveries > 0
		})
	}
	testenv.Until(c.T, "both agents are idle", idle)
}

// checkPrompts wants each prompt to have the text of one conversation, and its questions in the order of their sending.
func (c *crowd) checkPrompts() {
	models := map[string]bool{}
	for _, r := range c.model.Requests() {
		models[r.Model] = true
		all := marksIn(r.Body)
		for _, m := range all {
			require.Equal(c, all[0].conversation(), m.conversation(), r.Body)
		}
		var numbers []int
		for _, message := range r.Messages {
			if marks := marksIn(string(message.Content)); message.Role == "user" && len(marks) == 1 && marks[0].action != "advice" {
				numbers = append(numbers, marks[0].number)
			}
		}
		// A turn that comes again after a kill may delegate again, and by then see fewer or more urgent messages.
		require.True(c, r.Model == "expert" || slices.IsSorted(numbers), "%v in %s", numbers, r.Body)
	}
	assert.Len(c, models, 2)
}

// checkEndings wants each message to have ended in one way, and each conversation to remember all that was answered.
func (c *crowd) checkEndings() {
	replies := map[string][]abi.Delivery{}
	for _, sender := range crowdSenders {
		polled := c.As(sender).Call("poll", abi.PollInput{MaxMessages: 1000, ApplyBudgetPruning: new(false)})
		for _, d := range testcli.Decode[abi.PollResult](c, polled).Deliveries {
			replies[d.ReplyTo] = append(replies[d.ReplyTo], d)
		}
	}
	lastPrompts := map[string]string{}
	for _, r := range c.model.Requests() {
		lastPrompts[marksIn(r.Body)[0].conversation()] = r.Body
	}
	endings := map[string]int{}
	lastAnswers := map[string]int64{}
	for _, m := range c.sent {
		require.LessOrEqual(c, len(replies[m.id]), 1, m)
		ending := "joined"
		for _, reply := range replies[m.id] {
			assert.Equal(c, m.name, reply.Conversation, m)
			ending = reply.Type
			if reply.From.AgentID == "desk" {
				ending = "answered"
				assert.Greater(c, reply.SequenceNumber, lastAnswers[m.conversation()], m)
				lastAnswers[m.conversation()] = reply.SequenceNumber
			}
		}
		endings[ending]++
		assert.True(c, ending != "joined" || m.priority >= abi.Steering, "%v has no ending", m)
		if ending == "joined" || ending == "answered" {
			assert.Contains(c, lastPrompts[m.conversation()], m.String())
		}
	}
	c.Log(endings)
	for _, ending := range []string{"answered", abi.TypeFailed, abi.TypeCancelled} {
		assert.Positive(c, endings[ending], ending)
	}
}
