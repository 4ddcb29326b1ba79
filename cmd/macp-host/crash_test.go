package main

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host"
	"github.com/macp-host/macp-host/internal/testcli"
	"github.com/macp-host/macp-host/internal/testenv"
)

func TestSIGKILLNeverRepeatsOrLosesAnEffect(t *testing.T) {
	t.Parallel()
	const messages = 2000
	p := testcli.New(t)
	// The rate limit keeps the plugin from finishing between two kills on a fast machine.
	p.Write("macp.yaml", "plugins: {entries: {counter: {limits: {batch: 16, writesPerSecond: 90}}}}")
	p.Serve("--yes", counter(t)).Stop(syscall.SIGKILL)
	fill(t, p.DB(), messages)

	file := testenv.OpenSQL(t, p.DB())
	count := func() int {
		n, _ := strconv.Atoi(file.Value(`SELECT value_json FROM macp_host_state WHERE key = 'count'`))
		return n
	}
	var confirmed []string
	random, kills := rand.New(rand.NewPCG(1, 2)), 0
	for count() < messages {
		target := min(messages, count()+20+random.IntN(60))
		s := p.Serve("--yes", counter(t))
		var sender sync.WaitGroup
		sender.Go(func() {
			for status, body := 200, ""; status == 200; {
				status, body = s.Op("other", "send_direct", direct("sink", "x"))
				if status == 200 {
					confirmed = append(confirmed, testcli.Decode[abi.SendResult](t, body).MessageID)
				}
			}
		})
		testenv.Until(t, "the count has gone on", func() bool { return count() >= target })
		s.Stop(syscall.SIGKILL)
		sender.Wait()
		if count() < messages {
			kills++
		}
	}
	t.Logf("%d kills while it was counting, %d sends confirmed beside it", kills, len(confirmed))
	assert.GreaterOrEqual(t, kills, 20)

	p.Serve("--yes", counter(t))
	assert.Equal(t, messages, count())
	var want []string
	for i := range messages {
		want = append(want, fmt.Sprintf("%d m%d", i+1, i))
	}
	assert.Equal(t, want, file.Rows(`SELECT content FROM messages WHERE destination_agent_id = 'asker' ORDER BY sequence_number`),
		"each reply once, in order")
	assert.Equal(t, fmt.Sprint("acknowledged|", messages),
		file.Value(`SELECT state, count(*) FROM messages WHERE destination_agent_id = 'counter' GROUP BY 1`))
	assert.Empty(t, file.Rows(`SELECT 1 FROM macp_host_dead_letters UNION SELECT 1 FROM macp_host_retries`), "a crash is not an attempt")
	confirmedIDs := `["` + strings.Join(confirmed, `","`) + `"]`
	found := file.Value(`SELECT count(*) FROM messages WHERE message_id IN (SELECT value FROM json_each(?))`, confirmedIDs)
	assert.Equal(t, fmt.Sprint(len(confirmed)), found, "every confirmed send is there")
	assert.Equal(t, "ok", file.Value(`PRAGMA integrity_check`))
	assert.Empty(t, file.Rows(`PRAGMA foreign_key_check`))
}

// fill queues messages for the counter while no host is serving.
func fill(t *testing.T, db string, messages int) {
	h, err := host.Open(t.Context(), host.Options{DB: db, Durability: "normal"})
	require.NoError(t, err)
	defer h.Close()
	_, err = h.Register(t.Context(), "sink", abi.RegisterInput{MaxPendingMessages: 1_000_000})
	require.NoError(t, err)
	asker, err := h.Register(t.Context(), "asker", abi.RegisterInput{MaxPendingMessages: int64(messages)})
	require.NoError(t, err)
	for i := range messages {
		input := abi.SendDirectInput{DestinationAgentID: "counter", Draft: abi.Draft{Content: fmt.Sprint("m", i)}}
		_, err := asker.SendDirect(t.Context(), input)
		require.NoError(t, err)
	}
}

func TestSIGTERMFinishesOrAbandonsAndLosesNothing(t *testing.T) {
	t.Parallel()
	p := testcli.New(t)
	s := p.Serve("--yes", "--shutdown-grace", "1m", counter(t))
	waiting := make(chan int)
	go func() {
		status, _ := s.Op("waiter", "poll", `{"waitMs":60000}`)
		waiting <- status
	}()
	testenv.Until(t, "the poll waits", func() bool { return strings.Contains(p.OK("agents", "list"), "waiter") })
	p.OK("send", "counter", "500ms")
	s.Printed.Await(t, "sleeping for 500ms")
	assert.Zero(t, s.Stop(syscall.SIGTERM))
	assert.Equal(t, 503, <-waiting)
	file := testenv.OpenSQL(t, p.DB())
	const allMessages = `SELECT content, state FROM messages ORDER BY rowid`
	assert.Equal(t, "500ms|acknowledged 1 500ms|queued", file.Value(allMessages))

	for range 2 {
		s = p.Serve("--yes", "--shutdown-grace", "10ms", counter(t))
		if len(file.Rows(allMessages)) == 2 {
			p.OK("send", "counter", "1h")
		}
		s.Printed.Await(t, "sleeping for 1h")
		assert.Zero(t, s.Stop(syscall.SIGTERM))
		assert.Equal(t, "500ms|acknowledged 1 500ms|queued 1h|surfaced", file.Value(allMessages))
		assert.Empty(t, file.Rows(`SELECT * FROM macp_host_retries`))
	}
}

func TestFullDiskIsAnErrorAndNeverALostSend(t *testing.T) {
	t.Parallel()
	testenv.Need(t, "sh")
	p := testcli.New(t)
	p.OK("call", "register", `{"maxPendingMessages":100000}`, "--as", "sink")
	// Past this size, the system refuses each write to a file.
	s := p.Start("sh", "-c", `ulimit -f 2048 && exec "$0" serve`, testcli.Binary)
	s.Printed.Await(t, "msg=ready")
	var confirmed []string
	for refusals := 0; refusals < 3; {
		require.Less(t, len(confirmed), 1000, "the limit does not bite")
		if status, body := s.Op("ann", "send_direct", direct("sink", strings.Repeat("x", 20_000))); status == 200 {
			confirmed = append(confirmed, testcli.Decode[abi.SendResult](t, body).MessageID)
		} else {
			refusals++
			require.Equal(t, 503, status, body)
			assert.Contains(t, body, "MACP_ERR_UNAVAILABLE")
		}
	}
	s.Stop(syscall.SIGKILL)
	file := testenv.OpenSQL(t, p.DB())
	require.NotEmpty(t, confirmed)
	assert.Equal(t, confirmed, file.Rows(`SELECT message_id FROM messages ORDER BY rowid`))
	assert.Equal(t, "ok", file.Value(`PRAGMA integrity_check`))
}
