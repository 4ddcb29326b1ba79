//go:build unix

package main

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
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

const clusterKey = "one-key-for-all-hosts"

func onPostgreSQL(p *testcli.Project, url string) *testcli.Project {
	p.Env = append(p.Env, "MACP_DB_PATH="+url, "MACP_API_KEY="+clusterKey)
	return p
}

func readiness(s *testcli.Process) string {
	status, body := testcli.Request(s.Context(), http.DefaultClient, http.MethodGet, s.URL()+"/readyz", "", "", "")
	return fmt.Sprint(status, " ", testcli.Decode[struct{ Status string }](s, body).Status)
}

// clusterLoad sends to every counter through every host, and never tries a message again.
type clusterLoad struct {
	urls      [3]atomic.Value
	confirmed sync.Map
	count     atomic.Int64
}

func (l *clusterLoad) send(ctx context.Context, sender, counters int) {
	client := &http.Client{Timeout: time.Second}
	for n := 0; ctx.Err() == nil; n++ {
		content := fmt.Sprintf("m%d-%d", sender, n)
		url := l.urls[sender%3].Load().(string) + "/v1/ops/send_direct"
		input := fmt.Sprintf(`{"destinationAgentId":"counter-%d","content":%q}`, 1+(sender*7+n)%counters, content)
		status, _ := testcli.Request(ctx, client, http.MethodPost, url, clusterKey, fmt.Sprint("sender-", sender), input)
		if status == http.StatusOK {
			l.confirmed.Store(content, true)
			l.count.Add(1)
		}
		time.Sleep(20 * time.Millisecond) // its pace, which leaves two cores some room
	}
}

// Not parallel, since it has a promise of time to check, by the database's clock.
func TestThreeHostsCountExactlyOnceThroughAKillAPauseAndARestart(t *testing.T) {
	t.Parallel()
	const counters, senders = 50, 9
	server := testpg.New(t)
	db := testenv.OpenSQL(t, server.URL()+"&search_path=macp")
	var load clusterLoad
	var hosts [3]*testcli.Process
	serve := func(i int) {
		p := onPostgreSQL(testcli.New(t), server.URL())
		p.Write("macp.yaml", fmt.Sprintf("plugins: {entries: {counter: {replicas: %d}}}\n", counters))
		hosts[i] = p.Serve("--yes", counter(t))
		require.Contains(t, hosts[i].Printed.String(), "failed=0")
		load.urls[i].Store(hosts[i].URL())
	}
	leases := func(s *testcli.Process) string {
		return db.Value(`SELECT name FROM macp_cluster_leases WHERE host_id LIKE ?`, fmt.Sprintf("%%/%d/%%", s.Cmd.Process.Pid))
	}
	spread := func() {
		testenv.Until(t, "each host has its share", func() bool {
			return db.Value(`SELECT count(DISTINCT host_id), count(*) FROM macp_cluster_leases`) == fmt.Sprint("3|", counters)
		})
	}
	underLoad := func() {
		from := load.count.Load()
		testenv.Until(t, "sends are confirmed", func() bool { return load.count.Load() > from+300 })
	}
	// replaced returns when each agent of a host has answered a message that was sent after the signal.
	replaced := func(s *testcli.Process, signal syscall.Signal) {
		agents := strings.Fields(leases(s))
		require.NotEmpty(t, agents)
		require.NoError(t, s.Cmd.Process.Signal(signal))
		since := db.Value(`SELECT clock_timestamp()`)
		var took string
		testenv.Until(t, "its agents run elsewhere", func() bool {
			time.Sleep(100 * time.Millisecond)
			took = db.Value(`SELECT extract(epoch FROM max(first) - ?1::timestamptz)::float FROM (
				SELECT min(a.timestamp) AS first FROM messages m JOIN ack_states a USING (delivery_id)
				WHERE ack_level = 'processed' AND m.timestamp > ?1 AND destination_agent_id = ANY (string_to_array(?2, ' '))
				GROUP BY destination_agent_id
				) answered HAVING count(*) = ?3`, since, strings.Join(agents, " "), len(agents))
			return took != ""
		})
		t.Logf("%v: %d agents answered from other hosts within %s s", signal, len(agents), took)
		assert.Less(t, testcli.Decode[float64](t, took), 10.0)
		assert.Empty(t, leases(s))
	}

	for i := range hosts {
		serve(i)
	}
	spread()
	sending, stop := context.WithCancel(t.Context())
	var all sync.WaitGroup
	defer all.Wait()
	defer stop()
	for i := range senders {
		status, body := testcli.Request(t.Context(), http.DefaultClient, http.MethodPost, hosts[0].URL()+"/v1/ops/register", clusterKey,
			fmt.Sprint("sender-", i), `{"maxPendingMessages":100000}`)
		require.Equal(t, http.StatusOK, status, body)
		all.Go(func() { load.send(sending, i, counters) })
	}
	underLoad()

	replaced(hosts[0], syscall.SIGKILL)
	load.urls[0].Store(hosts[2].URL())
	serve(0)
	spread()
	underLoad()

	replaced(hosts[1], syscall.SIGSTOP)
	require.NoError(t, hosts[1].Cmd.Process.Signal(syscall.SIGCONT))
	hosts[1].Printed.Await(t, "has lost its leases")
	spread()
	underLoad()

	server.Crash()
	for _, h := range hosts {
		assert.Equal(t, "503 no database", readiness(h))
	}
	require.NoError(t, server.Start())
	db = testenv.OpenSQL(t, server.URL()+"&search_path=macp")
	for _, h := range hosts {
		testenv.Until(t, "it is ready again", func() bool { return readiness(h) == "200 ready" })
	}
	underLoad()
	stop()
	all.Wait()
	testenv.Until(t, "all messages are counted", func() bool {
		return db.Value(`SELECT count(*) FROM messages WHERE "to" LIKE 'counter-%' AND state <> 'acknowledged'`) == "0"
	})

	// An answer is the count so far, and the message.
	answers := map[string]int{}
	for _, answer := range db.Rows(`SELECT split_part(content, ' ', 2) FROM messages WHERE "to" LIKE 'sender-%'`) {
		answers[answer]++
	}
	load.confirmed.Range(func(content, _ any) bool { return assert.Equal(t, 1, answers[content.(string)], content) })
	stored := db.Rows(`SELECT "to", count(*), count(*), count(*), count(*) FROM messages WHERE "to" LIKE 'counter-%' GROUP BY 1 ORDER BY 1`)
	assert.Len(t, stored, counters)
	assert.Equal(t, stored, db.Rows(`
		SELECT from_json::json ->> 'agent_id' AS id, count(*),
			count(DISTINCT split_part(content, ' ', 1)), max(split_part(content, ' ', 1)::integer),
			(SELECT value_json FROM macp_host_state WHERE agent_id = min(m.from_json::json ->> 'agent_id'))
		FROM messages m WHERE "to" LIKE 'sender-%' GROUP BY 1 ORDER BY 1`))
	t.Logf("%d sends were confirmed, and %d counted", load.count.Load(), len(answers))
	for _, h := range hosts {
		assert.NotContains(t, h.Printed.String(), testpg.Password)
		assert.NotContains(t, h.Printed.String(), "a delivery failed", "an outage is not charged to any message")
	}
}

func TestCopyMovesABusThatThenGoesOnInPostgreSQL(t *testing.T) {
	t.Parallel()
	server, p := testpg.New(t), testcli.New(t)
	to := []string{"db", "copy", "--to", server.URL()}
	assert.Contains(t, p.Fails(1, to...), "there is no bus at")
	s := p.Serve("--yes", counter(t))
	assert.Equal(t, "1 x", s.As("ann").Ask("counter", "x"))
	assert.Contains(t, p.Fails(1, to...), "another host holds")
	s.Stop(syscall.SIGTERM)
	p.Stdin = "waits\x00"
	p.OK("send", "counter", "-", "--as", "ann")
	testenv.OpenSQL(t, p.DB()).Run(`CREATE TABLE notes (text TEXT)`)

	assert.Contains(t, p.Fails(2, "db", "copy", "--to", "postgres://macp:hunter2@db:port"), "must look like")
	assert.Regexp(t,
		`Copied \d+ rows, 3 of them deliveries, to postgres://macp@127.0.0.1:\d+/bus. .*\nLeft out, as not part of a bus: notes`,
		p.OK(to...))
	assert.Contains(t, p.Fails(1, to...), "it holds a bus already")

	onPostgreSQL(p, server.URL())
	s = p.Serve("--yes", counter(t))
	// From another folder, as from another machine.
	elsewhere := onPostgreSQL(testcli.New(t), server.URL())
	polled := testcli.Decode[abi.PollResult](t, elsewhere.OK("call", "poll", `{"waitMs":60000}`, "--as", "ann"))
	require.Len(t, polled.Deliveries, 1)
	assert.Equal(t, "2 waits\x00", polled.Deliveries[0].Content)
	assert.Equal(t, "3 y\n", elsewhere.OK("ask", "counter", "y"))
	for _, from := range []*testcli.Project{p, elsewhere} {
		want := fmt.Sprintf(`Bus: +postgres://macp@127.0.0.1:\d+/bus\nHost: +\S+/%d/(?s:.*)counter .* running \(on `, s.Cmd.Process.Pid)
		assert.Regexp(t, want, from.OK("status"))
	}
	assert.Contains(t, p.Fails(1, "db", "backup", "copy.db"), "use pg_dump")
	assert.Contains(t, elsewhere.Fails(1, "init"), "would write the database's password")

	server.Crash()
	for _, from := range []*testcli.Project{p, elsewhere} {
		refusal := from.Exec("send", "counter", "x")
		assert.Regexp(t, "cannot connect to PostgreSQL|PostgreSQL: .*MACP_ERR_UNAVAILABLE", refusal.Stderr)
		assert.NotContains(t, refusal.Stderr, testpg.Password)
	}
}

func TestWorkersOfARunMoveToAnotherHost(t *testing.T) {
	t.Parallel()
	p := onPostgreSQL(withCrew(t, reporter, "exit 0"), testpg.New(t).URL())
	first, second := p.Serve(crewFolders...), p.Serve(crewFolders...)
	run := plane{t, first.URL(), clusterKey}.launch()
	boss := takeReport(p, "boss")
	assert.Equal(t, first.URL(), boss.bootstrap.Runtime.BaseURL)
	plane{t, second.URL(), boss.bootstrap.Runtime.APIKey}.ok(run)

	first.Stop(syscall.SIGTERM)
	again := takeReport(p, "boss")
	assert.Equal(t, second.URL(), again.bootstrap.Runtime.BaseURL)
	plane{t, second.URL(), boss.bootstrap.Runtime.APIKey}.refuses("401 UNAUTHENTICATED", run)
	plane{t, second.URL(), clusterKey}.ok(run+"/cancel", "")
	again.awaitGone(t)
}

func TestTwoHostsShareAnAgentsConversationsAndOneTakesOver(t *testing.T) {
	t.Parallel()
	const customers = 24
	url, model := testpg.New(t).URL(), mockmodel.New(t)
	var hosts [2]*testcli.Process
	for i := range hosts {
		p := onPostgreSQL(testcli.New(t), url)
		p.Env = append(p.Env, fmt.Sprint("OPENAI_API_KEY=", modelKey, i)) // tells the model which host calls
		p.Write("macp.yaml", strings.ReplaceAll(llmAgentConfig, "ORIGIN", model.Origin))
		hosts[i] = p.Serve()
	}
	backend := hosts[0].As("backend")
	writeAll := func(text string) (ids []string) {
		for n := range customers {
			ids = append(ids, backend.Send("helper", abi.Draft{Conversation: fmt.Sprint(n), Content: fmt.Sprintf("%s of <%d>", text, n)}))
		}
		return ids
	}
	fromSecond := func(r mockmodel.Request) bool { return strings.HasSuffix(r.Authorization, "1") }

	model.Configure(mockmodel.Options{Answer: func(mockmodel.Request) mockmodel.Turn { return mockmodel.Turn{Text: "Noted."} }})
	testenv.Until(t, "both hosts take conversations", func() bool {
		from := len(model.Requests())
		for _, id := range writeAll("A greeting") {
			require.Equal(t, "Noted.", backend.Next(id).Content)
		}
		onFirst := len(slices.DeleteFunc(model.Requests()[from:], fromSecond))
		return onFirst > 0 && onFirst < customers
	})

	from := len(model.Requests())
	model.Configure(mockmodel.Options{Answer: func(r mockmodel.Request) mockmodel.Turn {
		return mockmodel.Turn{Text: "Done.", Stall: fromSecond(r)}
	}})
	ids := writeAll("A request")
	model.Await(from + customers - 1)
	hosts[1].Stop(syscall.SIGKILL)
	for _, id := range ids {
		assert.Equal(t, "Done.", backend.Next(id).Content)
	}
	requests := model.Requests()[from:]
	assert.Greater(t, len(requests), customers, "the second host's turns came again")
	for _, r := range requests {
		customer := regexp.MustCompile(`\d+>`).FindString(r.Last())
		assert.Contains(t, r.Messages[1].Content, "A greeting of <"+customer)
	}
	assert.Empty(t, testcli.Decode[abi.PollResult](t, backend.Call("poll", fields{})).Deliveries, "nothing was answered twice")
}
