package bus_test

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
)

// model is the protocol in its plainest form. It knows a delivery by its
// recipient and its content, which is unique to a message.
type model struct {
	now      int
	limit    map[string]int // of the agents with an active session
	channels map[string]map[string]bool
	messages []*delivery
	audits   map[string]int
}

type delivery struct {
	to, content, state    string
	priority, sentAt, ttl int
}

func (l *delivery) pending() bool { return l.state == "queued" || l.state == "surfaced" }

func (m *model) live(to string) (live []*delivery) {
	for _, l := range m.messages {
		if l.to == to && l.pending() && l.sentAt+l.ttl >= m.now {
			live = append(live, l)
		}
	}
	return live
}

func (m *model) setSession(id string, limit int) {
	for _, members := range m.channels {
		delete(members, id)
	}
	m.limit[id] = limit
	if limit == 0 {
		delete(m.limit, id)
	}
}

// send returns who gets it and who rejects it.
func (m *model) send(recipients []string, l delivery, evict bool) (got, full []string, code abi.Code) {
	var victims []*delivery
	for _, to := range recipients {
		live := m.live(to)
		unread := slices.DeleteFunc(slices.Clone(live), func(o *delivery) bool { return o.state != "queued" || o.priority > l.priority })
		switch {
		case len(live) < m.limit[to]:
			got = append(got, to)
		case evict && len(unread) > 0:
			got = append(got, to)
			victims = append(victims, slices.MinFunc(unread, func(a, b *delivery) int { return a.priority - b.priority }))
		default:
			full = append(full, to)
		}
	}
	m.audits["message.reject"] += len(full)
	if full != nil && (got == nil || !evict) {
		return nil, nil, abi.ErrQueueFullRejectIncoming
	}
	for _, victim := range victims {
		victim.state = "dropped"
		m.audits["message.drop"]++
	}
	for _, to := range got {
		m.messages = append(m.messages, &delivery{to, l.content, "queued", l.priority, m.now, l.ttl})
		m.audits["message.send"]++
	}
	return got, full, ""
}

func (m *model) poll(id string, minPriority, most, budget int) (got []string, expired, oversized int) {
	for _, l := range m.messages {
		if l.to == id && l.pending() && l.sentAt+l.ttl < m.now {
			l.state = "expired"
			expired++
		}
	}
	m.audits["message.expire"] += expired
	live := slices.DeleteFunc(m.live(id), func(l *delivery) bool {
		if l.priority >= minPriority && l.priority < 3 && len(l.content) > budget {
			oversized++
			return true
		}
		return l.priority < minPriority
	})
	slices.SortStableFunc(live, func(a, b *delivery) int { return b.priority - a.priority })
	live = live[:min(len(live), most)]

	// With no tags, priority outweighs freshness.
	used := func(l *delivery) float64 { return float64(m.now-l.sentAt) / float64(l.ttl) }
	fits := map[*delivery]bool{}
	for _, l := range slices.SortedStableFunc(slices.Values(live), func(a, b *delivery) int {
		return cmp.Or(b.priority-a.priority, cmp.Compare(used(a), used(b)))
	}) {
		fits[l] = l.priority == 3 || len(l.content) <= budget
		if fits[l] {
			budget -= len(l.content)
		}
	}
	got = []string{}
	for _, l := range live {
		if fits[l] {
			l.state = "surfaced"
			got = append(got, l.content)
		} else {
			m.audits["message.prune"]++
		}
	}
	return got, expired, oversized
}

// machine runs each operation on the model and on one of two hosts that share
// the file, so that their caches are tested too.
type machine struct {
	model
	hosts    [2]*world
	sessions map[string]string
	sent     int
}

var (
	anyAgent   = rapid.SampledFrom([]string{"a", "b", "c"})
	anyChannel = rapid.SampledFrom([]string{"x", "y"})
)

func (m *machine) as(t *rapid.T, id string) agent {
	host := rapid.SampledFrom([]int{0, 0, 0, 0, 1}).Draw(t, "host")
	return agent{m.hosts[host], bus.Caller{Kind: bus.OperatorCaller, AgentID: id, SessionID: m.sessions[id]}}
}

// expect runs an operation, and reports whether the model lets it succeed.
func expect[Result any](t *rapid.T, a agent, want abi.Code, op string, input object) (Result, bool) {
	result, err := a.try(op, input)
	var got abi.Code
	if !errors.As(err, &got) {
		require.NoError(t, err)
	}
	require.Equal(t, want, got, "%s %v", op, input)
	out, _ := result.(Result)
	return out, want == ""
}

// firstCode returns the code of the first check that failed.
func firstCode(earlier, later abi.Code) abi.Code {
	if earlier != "" {
		return earlier
	}
	return later
}

func (m *machine) unlessActive(id string, code abi.Code) abi.Code {
	if m.limit[id] > 0 {
		return ""
	}
	return code
}

func (m *machine) register(t *rapid.T, id string) {
	a, limit := m.as(t, id), rapid.IntRange(1, 4).Draw(t, "limit")
	a.NewSession = true
	result, _ := expect[abi.RegisterResult](t, a, "", "register", object{"maxPendingMessages": limit})
	m.sessions[id] = result.SessionID
	m.setSession(id, limit)
}

func (m *machine) session(t *rapid.T) {
	id := anyAgent.Draw(t, "agent")
	if rapid.IntRange(0, 3).Draw(t, "kind") < 3 {
		m.register(t, id)
		return
	}
	expect[any](t, m.as(t, id), "", "deregister", nil)
	m.setSession(id, 0)
}

func (m *machine) membership(t *rapid.T) {
	id, channel := anyAgent.Draw(t, "agent"), anyChannel.Draw(t, "channel")
	op := rapid.SampledFrom([]string{"join_channel", "join_channel", "join_channel", "leave_channel"}).Draw(t, "op")
	if _, ok := expect[any](t, m.as(t, id), m.unlessActive(id, abi.ErrSessionUnknown), op, object{"channelId": channel}); !ok {
		return
	}
	switch {
	case op == "leave_channel":
		delete(m.channels[channel], id)
	case m.channels[channel] == nil:
		m.channels[channel] = map[string]bool{id: true}
	default:
		m.channels[channel][id] = true
	}
}

func (m *machine) sendOne(t *rapid.T) {
	m.sent++
	from, evict := anyAgent.Draw(t, "from"), rapid.IntRange(0, 3).Draw(t, "evict") < 3
	// The TTLs are prime, so that no two deliveries are equally fresh by chance.
	l := delivery{
		content:  fmt.Sprint(m.sent, strings.Repeat(".", rapid.IntRange(0, 12).Draw(t, "size"))),
		priority: rapid.IntRange(0, 3).Draw(t, "priority"), ttl: rapid.SampledFrom([]int{2, 5, 997}).Draw(t, "ttl"),
	}
	input := object{"content": l.content, "priority": l.priority, "ttlSeconds": l.ttl, "ifFull": "reject"}
	if evict {
		input["ifFull"] = "evict"
	}
	op, code := "send_direct", m.unlessActive(from, abi.ErrSenderNotActive)
	var recipients, got, full []string
	if rapid.Bool().Draw(t, "direct") {
		recipients = []string{anyAgent.Draw(t, "to")}
		input["destinationAgentId"] = recipients[0]
		code = firstCode(code, m.unlessActive(recipients[0], abi.ErrDestinationUnknown))
	} else {
		channel := anyChannel.Draw(t, "channel")
		op = "send_channel"
		input["channelId"] = channel
		recipients = slices.DeleteFunc(slices.Sorted(maps.Keys(m.channels[channel])), func(id string) bool { return id == from })
		if m.channels[channel] == nil {
			code = firstCode(code, abi.ErrChannelNotFound)
		} else if !m.channels[channel][from] {
			code = firstCode(code, abi.ErrSenderNotMember)
		}
	}
	if code == "" {
		got, full, code = m.send(recipients, l, evict)
	}
	result, _ := expect[abi.SendResult](t, m.as(t, from), code, op, input)
	require.Equal(t, got, result.RecipientAgentIDs)
	require.Equal(t, full, result.RejectedAgentIDs)
}

func (m *machine) pollOne(t *rapid.T) {
	id, minPriority := anyAgent.Draw(t, "agent"), rapid.IntRange(0, 2).Draw(t, "minPriority")
	most, budget := rapid.IntRange(1, 4).Draw(t, "most"), rapid.IntRange(1, 30).Draw(t, "budget")
	result, ok := expect[abi.PollResult](t, m.as(t, id), m.unlessActive(id, abi.ErrSessionUnknown), "poll",
		object{"minPriority": minPriority, "maxMessages": most, "budgetBytes": budget})
	if ok {
		got, expired, oversized := m.poll(id, minPriority, most, budget)
		require.Equal(t, got, contents(result))
		require.Len(t, result.ExpiredDeliveryIDs, expired)
		require.Len(t, result.Oversized, oversized)
	}
}

func (m *machine) ackOne(t *rapid.T) {
	if len(m.messages) == 0 {
		t.Skip()
	}
	l := m.messages[len(m.messages)-1-rapid.IntRange(0, len(m.messages)-1).Draw(t, "delivery")]
	id := rapid.SampledFrom([]string{l.to, l.to, "a"}).Draw(t, "agent")
	code := m.unlessActive(id, abi.ErrSessionUnknown)
	if id != l.to {
		code = firstCode(code, abi.ErrDeliveryNotFound)
	} else if l.state == "expired" || l.state == "dropped" {
		code = firstCode(code, abi.ErrDeliveryNotAckable)
	}
	deliveryID := m.hosts[0].sql.Value(`SELECT delivery_id FROM messages WHERE destination_agent_id = ? AND content = ?`, l.to, l.content)
	if _, ok := expect[any](t, m.as(t, id), code, "ack", object{"deliveryId": deliveryID}); ok && l.pending() {
		l.state = "acknowledged"
		m.audits["message.ack"]++
	}
}

func (m *machine) wait(t *rapid.T) {
	seconds := rapid.IntRange(1, 3).Draw(t, "seconds")
	m.now += seconds
	for _, host := range m.hosts {
		host.advance(time.Duration(seconds) * time.Second)
	}
}

// check holds the file to the model after every step.
func (m *machine) check(t *rapid.T) {
	var rows, audits []string
	sequences := map[string]int{}
	for _, l := range m.messages {
		sequences[l.to]++
		rows = append(rows, fmt.Sprintf("%s|%d|%s|%s", l.to, sequences[l.to], l.content, l.state))
	}
	for _, event := range slices.Sorted(maps.Keys(m.audits)) {
		if m.audits[event] > 0 {
			audits = append(audits, fmt.Sprint(event, "|", m.audits[event]))
		}
	}
	file := m.hosts[0].sql
	require.Equal(t, rows, file.Rows(`SELECT destination_agent_id, sequence_number, content, state FROM messages ORDER BY rowid`))
	require.Equal(t, audits,
		file.Rows(`SELECT event_type, count(*) FROM audit_log WHERE event_type LIKE 'message.%' GROUP BY 1 ORDER BY 1`))
}

func TestRandomOperationsAgreeWithTheModel(t *testing.T) {
	t.Parallel()
	seen := map[string]int{}
	rapid.Check(t, func(rt *rapid.T) {
		path := filepath.Join(t.TempDir(), "bus.db")
		m := &machine{
			model:    model{limit: map[string]int{}, channels: map[string]map[string]bool{}, audits: map[string]int{}},
			hosts:    [2]*world{openWorld(t, path), openWorld(t, path)},
			sessions: map[string]string{},
		}
		for _, host := range m.hosts {
			defer host.close()
		}
		for _, id := range []string{"a", "b", "c"} {
			m.register(rt, id)
		}
		for range 3 { // rapid's own runs are too short to fill a queue often
			rt.Repeat(map[string]func(*rapid.T){
				"session": m.session, "membership": m.membership, "wait": m.wait, "": m.check,
				"send": m.sendOne, "send too": m.sendOne, "send more": m.sendOne, "poll": m.pollOne, "ack": m.ackOne,
			})
		}
		for event, n := range m.audits {
			seen[event] += n
		}
	})
	for _, event := range []string{"send", "ack", "drop", "reject", "expire", "prune"} {
		require.Greater(t, seen["message."+event], 10, "the sequences hardly ever reach message.%s", event)
	}
}
