package scheduler_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/agent/journal"
	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/host/internal/runtime"
	"github.com/macp-host/macp-host/host/internal/runtime/testruntime"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/host/internal/store/teststore"
	"github.com/macp-host/macp-host/internal/testenv"
)

var later = abi.Outcome{RetryAfterMs: new(int64(0))}

func TestCrashReplaysEveryFinishedCall(t *testing.T) {
	t.Parallel()
	d := newDurable(t)
	play := func(turn *Turn) []string {
		seen := []string{d.fetch(turn, "GET /order "+stamp(turn))}
		require.NoError(t, turn.Sources().Sleep(t.Context(), 3*time.Millisecond))
		seen = append(seen, d.fetch(turn, "POST /pay "+stamp(turn)))
		seen = append(seen, call[abi.SendResult](t, turn, "send_direct", message("bob", "paid")).MessageID)
		return append(seen, d.fetch(turn, "POST /pay twice"), d.fetch(turn, "POST /pay twice"))
	}
	first := play(d.begin("ann", "", "refund"))
	sent := d.requests()
	require.Len(t, sent, 4)

	d.crash()
	turn := d.turn("refund")
	assert.Equal(t, first, play(turn))
	assert.Equal(t, "200 /pay 4", d.fetch(turn, "POST /pay twice"), "a third is a new call")
	turn.Commit(turn.Reply("done"))
	d.hears("ann", "done")
	d.hasSeen(append(sent, "POST /pay twice")...)
	assert.Equal(t, "1", d.pending("bob"))

	other := d.begin("ann", "", "another")
	_, random, _ := strings.Cut(stamp(other), "-")
	assert.NotContains(t, sent[0], random)
}

func TestReadThatOnlyANewInstanceMakesChangesNoRequest(t *testing.T) {
	t.Parallel()
	d := newDurable(t)
	play := func(turn *Turn, hasCache bool) []string {
		if !hasCache {
			id := d.start(turn, "GET /settings")
			for ready := false; !ready; {
				ready = len(call[abi.WaitResult](t, turn, "wait", object{"requestIds": []string{id}, "timeoutMs": 1}).ReadyRequestIDs) > 0
			}
			assert.Equal(t, "200 /settings 1", finish(turn, id))
		}
		return []string{d.fetch(turn, "GET /order "+stamp(turn)), d.fetch(turn, "POST /pay "+stamp(turn))}
	}
	first := play(d.begin("ann", "", "go"), true)
	for range 2 {
		d.crash()
		assert.Equal(t, first, play(d.turn("go"), false))
	}
	assert.Len(t, d.requests(), 3)
}

func TestParallelResultsAreReplayedInTheirOrder(t *testing.T) {
	t.Parallel()
	d := newDurable(t)
	d.answers("/slow", held)
	play := func(turn *Turn, requests ...string) (order []string) {
		open := map[string]string{}
		for _, request := range requests {
			open[d.start(turn, request)] = request
		}
		for len(open) > 0 {
			var ids []string
			for id := range open {
				ids = append(ids, id)
			}
			for _, id := range call[abi.WaitResult](t, turn, "wait", object{"requestIds": ids, "timeoutMs": 25}).ReadyRequestIDs {
				order = append(order, finish(turn, id)+" at "+stamp(turn))
				delete(open, id)
				if len(order) == 1 && turn.Attempt == 1 && requests[0] == "GET /slow" {
					close(d.gate)
				}
			}
		}
		d.fetch(turn, "POST /pay")
		return order
	}
	first := play(d.begin("ann", "", "go"), "GET /slow", "GET /fast")
	d.crash()
	assert.Equal(t, first, play(d.turn("go"), "GET /fast", "GET /slow"))
	assert.Len(t, d.requests(), 3)
}

func TestUrgentMailAndACancelledRequestAreReplayed(t *testing.T) {
	t.Parallel()
	d := newDurable(t)
	d.answers("/slow", held)
	play := func(turn *Turn) []string {
		slow := d.start(turn, "GET /slow")
		input := object{"requestIds": []string{slow}, "minPriority": 2, "timeoutMs": 60_000}
		require.Equal(t, abi.WaitResult{Mail: true}, call[abi.WaitResult](t, turn, "wait", input))
		call[abi.Empty](t, turn, "http_cancel", object{"requestId": slow})
		mail := call[abi.PollResult](t, turn, "poll", nil).Deliveries[0]
		call[abi.AckResult](t, turn, "ack", object{"deliveryId": mail.DeliveryID})
		assert.Empty(t, call[abi.PollResult](t, turn, "poll", nil).Deliveries)
		return []string{mail.Content, d.fetch(turn, "POST /pay "+stamp(turn))}
	}
	turn := d.begin("ann", "", "go")
	played := make(chan []string)
	go func() { played <- play(turn) }()
	d.await("GET /slow")
	d.write("ann", "", "only 20", urgent)
	require.Equal(t, []string{"only 20", "200 /pay 1"}, <-played)
	d.crash()
	assert.Equal(t, []string{"only 20", "200 /pay 1"}, play(d.turn("go")))
	assert.Len(t, d.requests(), 2)
}

func TestWhatARetryReplays(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		statuses map[string][]int
		requests []string
		outcome  abi.Outcome
		// again is what the shop gets from the next attempt, which makes the same requests.
		again []string
	}{
		"after a failed request, all successful calls": {
			map[string][]int{"/last": {429}}, []string{"GET /a", "POST /pay", "GET /b", "GET /last"}, fail("429", false),
			[]string{"GET /last"},
		},
		"after a dropped read too": {
			map[string][]int{"/last": {dropped}}, []string{"POST /pay", "GET /b", "GET /last"}, fail("reset", false), []string{"GET /last"},
		},
		"a refused write is sent again": {
			map[string][]int{"/pay": {503}}, []string{"GET /a", "POST /pay"}, fail("503", false), []string{"POST /pay"},
		},
		"after another failure, up to the last write": {
			nil, []string{"GET /a", "POST /pay", "GET /b"}, fail("bad answer", false), []string{"GET /b"},
		},
		"after RetryAfter, the same": {nil, []string{"GET /a", "POST /pay", "GET /b"}, later, []string{"GET /b"}},
		"a 404 is not a failed request": {
			map[string][]int{"/b": {404}}, []string{"GET /a", "GET /b"}, fail("404", false), []string{"GET /a", "GET /b"},
		},
		"one of several recipients that has failed": {
			map[string][]int{"/a": {500}}, []string{"POST /a", "POST /b"}, fail("a failed", false), []string{"POST /a"},
		},
		"a failure that the guest has made up for": {
			map[string][]int{"/pay": {500}}, []string{"POST /pay id-1", "POST /pay id-2"}, fail("a bug", false), nil,
		},
		"a handled failure, when a later request fails": {
			map[string][]int{"/a": {500}, "/last": {500}}, []string{"POST /a", "POST /pay", "GET /last"}, later, []string{"GET /last"},
		},
		"a fallback, after which the guest went on": {
			map[string][]int{"/a": {503}}, []string{"POST /a", "POST /b", "GET /status"}, fail("not ready", false), []string{"GET /status"},
		},
		"a fallback, before RetryAfter": {map[string][]int{"/a": {503}}, []string{"POST /a", "POST /b"}, later, nil},
		"RetryAfter after a failed request keeps only the model's answers": {
			map[string][]int{"/last": {503}}, []string{`POST /v1/embeddings {"model":"m"}`, "GET /status", "GET /last"}, later,
			[]string{"GET /status", "GET /last"},
		},
		"a login, after a 401": {
			map[string][]int{"/pay": {401}}, []string{"POST /search/login", "POST /hold", "POST /pay"}, fail("401", false),
			[]string{"POST /search/login", "POST /pay"},
		},
		"a token that has expired": {
			nil, []string{"POST /token?0 grant_type=client_credentials", "POST /pay"}, later,
			[]string{"POST /token grant_type=client_credentials"},
		},
		"a repeatable request is a read": {nil, []string{"POST /search/x"}, later, []string{"POST /search/x"}},
		"a model call is a read": {
			nil, []string{`POST /v1/embeddings {"model":"m"}`}, later, []string{`POST /v1/embeddings {"model":"m"}`},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := newDurable(t, func(e *config.Entry) { e.Repeatable = []string{"POST http://*/search/*"} })
			for path, statuses := range c.statuses {
				d.answers(path, statuses...)
			}
			turn := d.begin("ann", "", "go")
			for _, request := range c.requests {
				d.fetch(turn, request)
			}
			turn.End(c.outcome)
			turn = d.turn("go")
			for _, request := range c.requests {
				d.fetch(turn, request)
			}
			assert.Equal(t, fmt.Sprint(c.again), fmt.Sprint(d.requests()[len(c.requests):]))
			turn.Commit(turn.Reply("done"))
			d.hears("ann", "done")
		})
	}
}

func TestClockRepeatsAfterAFailureAndDoesNotStayBehind(t *testing.T) {
	t.Parallel()
	d := newDurable(t)
	var stamps []string
	d.write("ann", "", "go")
	for _, outcome := range []abi.Outcome{fail("once", false), fail("twice", false), later, {}} {
		turn := d.turn("go")
		stamps = append(stamps, stamp(turn))
		turn.End(outcome)
	}
	assert.Equal(t, stamps[0], stamps[1])
	assert.NotEqual(t, stamps[1], stamps[2])
	assert.NotEqual(t, stamps[2], stamps[3])
}

func TestClockMovesForAGuestThatSpinsOrComputes(t *testing.T) {
	t.Parallel()
	d := newDurable(t)
	sources := d.begin("ann", "", "go").Sources()
	began := sources.Monotonic(0)
	for readings := 0; sources.Monotonic(0)-began < 5*time.Millisecond; readings++ {
		require.Less(t, readings, 10_000)
	}
	before := sources.Wall(0)
	assert.True(t, sources.Wall(0).After(before))
	testenv.Until(t, "the real clock is ahead", func() bool { return time.Since(before) > 20*time.Millisecond })
	assert.Less(t, sources.Wall(0).Sub(before), time.Millisecond)
	assert.Greater(t, sources.Wall(time.Second).Sub(before), 19*time.Millisecond)
}

func TestWriteWithNoResultIsInDoubt(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		decision journal.Decision
		response string
		payments int
	}{
		"resend":            {journal.Decision{Resend: true}, "200 /pay 2", 2},
		"assume":            {journal.Decision{AssumeSent: true}, "200 {}", 1},
		"assume a response": {journal.Decision{AssumeSent: true, Response: []byte("paid")}, "200 paid", 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			d := newDurable(t)
			d.answers("/pay", held)
			turn := d.begin("ann", "", "refund")
			d.fetch(turn, "GET /order")
			payment := "POST /pay " + stamp(turn)
			d.start(turn, payment)
			d.await(payment)
			d.crash()
			play := func() (*Turn, string) {
				turn := d.turn("refund")
				assert.Equal(t, "200 /order 1", d.fetch(turn, "GET /order"))
				return turn, d.fetch(turn, "POST /pay "+stamp(turn))
			}
			turn, _ = play()
			turn.Commit(turn.Reply("a guest that goes on is ignored"))
			failure := d.stops("in_doubt")
			assert.Contains(t, failure.Error, "POST "+d.URL+strings.TrimPrefix(payment, "POST "))
			_, err := d.retry(failure.DeliveryID)
			require.ErrorContains(t, err, "--resend or --assume-sent")

			d.decide(failure, c.decision)
			turn, response := play()
			assert.Equal(t, c.response, response)
			turn.Commit(turn.Reply("done"))
			d.hears("ann", "done")
			assert.Len(t, d.requests(), 1+c.payments)
		})
	}
}

func TestIdempotentWriteIsSentAgainWithItsKey(t *testing.T) {
	t.Parallel()
	d := newDurable(t)
	d.answers("/pay", dropped, http.StatusConflict)
	d.answers("/address", dropped)
	d.write("ann", "", "go")
	for i := range 3 {
		turn := d.turn("go")
		put := d.start(turn, "PUT /address here")
		d.await("PUT /address here")
		d.fetch(turn, fmt.Sprint("POST /pay 50 key-", i))
		finish(turn, put)
		turn.End(later)
	}
	d.turn("go")
	const put, post = "PUT /address here", "POST /pay 50 key-0"
	assert.ElementsMatch(t, []string{put, put, post, post, post}, d.requests())
}

func TestGuestCannotRepeatAWriteThatTimedOut(t *testing.T) {
	t.Parallel()
	d := newDurable(t)
	d.answers("/pay", dropped)
	turn := d.begin("ann", "", "go")
	require.Contains(t, d.fetch(turn, "POST /pay id-1"), "the request failed")
	assert.Equal(t, "200 /alert 1", d.fetch(turn, "POST /alert"))
	d.fetch(turn, "POST /pay id-2")
	turn.Commit()
	failure := d.stops("in_doubt")
	assert.Contains(t, failure.Error, "/pay id-1")

	d.decide(failure, journal.Decision{AssumeSent: true})
	assert.Equal(t, "200 {}", d.fetch(d.turn("go"), "POST /pay id-1"))
	d.hasSeen("POST /pay id-1", "POST /alert")
}

func TestDecisionComesBeforeTheGuestsOwnTimeout(t *testing.T) {
	t.Parallel()
	for want, decision := range map[string]journal.Decision{"200 /pay 2": {Resend: true}, "200 {}": {AssumeSent: true}} {
		d := newDurable(t)
		d.answers("/pay", held)
		payTwice := func(turn *Turn) string {
			id := d.start(turn, "POST /pay")
			d.await("POST /pay")
			wait := object{"requestIds": []string{id}, "timeoutMs": 500}
			if len(call[abi.WaitResult](t, turn, "wait", wait).ReadyRequestIDs) > 0 {
				return finish(turn, id)
			}
			call[abi.Empty](t, turn, "http_cancel", object{"requestId": id})
			return d.fetch(turn, "POST /pay")
		}
		turn := d.begin("ann", "", "go")
		payTwice(turn)
		turn.Commit()
		d.decide(d.stops("in_doubt"), decision)
		assert.Equal(t, want, payTwice(d.turn("go")))
	}
}

func TestStatusAfterARedirectIsTheWritesOwnUnlessItBecameAGet(t *testing.T) {
	t.Parallel()
	for status, want := range map[int]string{307: "200 /pay 2", 303: "may or may not have taken effect"} {
		d := newDurable(t)
		d.answers("/pay", status)
		d.answers("/moved", 429)
		turn := d.begin("ann", "", "go")
		require.Equal(t, "429 /moved 1", d.fetch(turn, "POST /pay"))
		turn.End(later)
		assert.Contains(t, d.fetch(d.turn("go"), "POST /pay"), want)
	}
}

func TestWriteWithNoResultThatTheGuestIgnoresGoesIntoTheHistory(t *testing.T) {
	t.Parallel()
	d := newDurable(t)
	d.answers("/pay", dropped)
	turn := d.begin("ann", "", "go")
	d.fetch(turn, "POST /pay")
	turn.Commit(remember("go", "it has failed"))
	assert.Regexp(t, `POST \S+/pay → no result`, history(t, d.begin("ann", "", "again"), 1000)[2])
}

func TestTurnThatOnlyReplaysIsReported(t *testing.T) {
	t.Parallel()
	d := newDurable(t)
	d.write("ann", "", "go")
	for range 2 {
		turn := d.turn("go")
		d.fetch(turn, "POST /status")
		turn.End(later)
	}
	d.log.Await(t, "name that write under repeatable")
	d.given.Repeatable = []string{"POST */status"}
	d.crash()
	assert.Equal(t, "200 /status 2", d.fetch(d.turn("go"), "POST /status"))
}

func TestWriteThatReachedNoServerIsNotInDoubt(t *testing.T) {
	t.Parallel()
	d := newDurable(t)
	gone := d.Server
	gone.Close()
	turn := d.begin("ann", "", "go")
	require.Contains(t, d.fetch(turn, "POST /pay"), "the request failed")
	turn.End(later)
	assert.Contains(t, d.fetch(d.turn("go"), "POST /pay"), "the request failed")
}

func TestFailureLetsAnOpenWriteFinish(t *testing.T) {
	t.Parallel()
	d := newDurable(t)
	d.answers("/pay", held)
	turn := d.begin("ann", "", "go")
	d.start(turn, "POST /pay")
	d.await("POST /pay")
	turn.End(fail("a parallel tool has failed", false))
	<-turn.Ended()
	close(d.gate)
	assert.Equal(t, "200 /pay 1", d.fetch(d.turn("go"), "POST /pay"))
}

func TestChangedCodeFinishesOrDiverges(t *testing.T) {
	t.Parallel()
	upgraded := func(t *testing.T) (*durable, *Turn) {
		d := newDurable(t)
		d.fetch(d.begin("ann", "", "go"), "POST /pay 50")
		d.crash()
		return d, d.turn("go")
	}
	t.Run("a new read, and a new write beside the recorded one", func(t *testing.T) {
		t.Parallel()
		d, turn := upgraded(t)
		d.fetch(turn, "GET /new")
		mail := d.start(turn, "POST /mail")
		assert.Empty(t, call[abi.WaitResult](t, turn, "wait", object{"requestIds": []string{mail}, "timeoutMs": 30}).ReadyRequestIDs)
		d.hasSeen("POST /pay 50", "GET /new")
		assert.Equal(t, "200 /pay 1", d.fetch(turn, "POST /pay 50"))
		assert.Equal(t, "200 /mail 1", finish(turn, mail))
	})
	t.Run("a write that is left out goes into the history", func(t *testing.T) {
		t.Parallel()
		d, turn := upgraded(t)
		turn.Commit(remember("go", "nothing to do"))
		assert.Regexp(t, `note: .*\n- POST \S+/pay 50 → 200 OK`, history(t, d.begin("ann", "", "well?"), 1000)[2])
	})
	t.Run("an operation in place of the write", func(t *testing.T) {
		t.Parallel()
		d, turn := upgraded(t)
		_, err := turn.Do("send_direct", message("bob", "pay 50"))
		require.Error(t, err)
		turn.Commit()
		d.stops("diverged")
		assert.Equal(t, "0", d.pending("bob"))
	})
	t.Run("a held write that the guest does not wait for", func(t *testing.T) {
		t.Parallel()
		d, turn := upgraded(t)
		d.start(turn, "POST /pay 50.00")
		turn.Commit(turn.Reply("paid"))
		d.stops("diverged")
	})
	for want, decision := range map[string]journal.Decision{"200 /pay 2": {Resend: true}, "200 /pay 1": {AssumeSent: true}} {
		t.Run("a changed write, and then "+want, func(t *testing.T) {
			t.Parallel()
			d, turn := upgraded(t)
			d.fetch(turn, "POST /pay 50.00")
			turn.Commit()
			failure := d.stops("diverged")
			assert.Regexp(t, `/pay 50.00, .*/pay 50;`, failure.Error)
			d.hasSeen("POST /pay 50")
			d.decide(failure, decision)
			turn = d.turn("go")
			assert.Equal(t, want, d.fetch(turn, "POST /pay 50.00"))
			assert.Equal(t, "200 /mail 1", d.fetch(turn, "POST /mail"))
		})
	}
}

func TestConflictReadsStateAgainAndReplaysRequests(t *testing.T) {
	t.Parallel()
	d := newDurable(t)
	count := func(turn *Turn) (n int) {
		require.NoError(t, json.Unmarshal(call[abi.StateGetResult](t, turn, "state_get", object{"key": "n"}).Value, &n))
		return n
	}
	setCount := func(n int) abi.Effect { return effect("state_set", object{"key": "n", "value": n}) }
	slow := d.begin("ann", "slow", "slow")
	count(slow)
	d.fetch(slow, "POST /pay")
	slow.End(abi.Outcome{RetryAfterMs: new(int64(0))})
	slow = d.turn("slow")

	fast := d.begin("ann", "fast", "fast")
	fast.Commit(setCount(count(fast)+1), fast.Reply("first"))
	d.hears("ann", "first")
	require.Zero(t, count(slow), "the read is replayed")
	d.fetch(slow, "POST /pay")
	slow.Commit(setCount(1))

	slow = d.turn("slow")
	assert.Equal(t, 1, count(slow))
	assert.Equal(t, "200 /pay 1", d.fetch(slow, "POST /pay"))
	slow.Commit(setCount(2), slow.Reply("second"))
	d.hears("ann", "second")
	assert.Equal(t, 2, count(d.begin("ann", "", "look")))
}

func TestIdempotencyKeysRepeatOnlyWithinATurn(t *testing.T) {
	t.Parallel()
	d := newDurable(t)
	keys := func(turn *Turn) (all []string) {
		for _, name := range []string{"", "", "pay", "pay"} {
			all = append(all, call[abi.IdempotencyKeyResult](t, turn, "idempotency_key", object{"name": name}).Key)
		}
		return all
	}
	turn := d.begin("ann", "", "go")
	first := keys(turn)
	assert.NotEqual(t, first[0], first[1])
	assert.Equal(t, first[2], first[3])
	turn.End(later)
	turn = d.turn("go")
	assert.Equal(t, first, keys(turn))
	turn.Commit()
	assert.NotContains(t, first, keys(d.begin("ann", "", "next"))[2])
}

func TestJournalPastItsLimitsFailsAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	for limit, limits := range map[string]abi.Limits{"journalSteps": {JournalSteps: 3}, "journalMB": {JournalMB: 1}} {
		t.Run(limit, func(t *testing.T) {
			t.Parallel()
			d := newDurable(t, func(e *config.Entry) { e.Limits = limits })
			d.write("ann", "", "go")
			for range 2 {
				turn := d.turn("go")
				d.fetch(turn, "POST /pay")
				for i := range 3 {
					_, _ = turn.Do("state_set", object{"key": fmt.Sprint(i), "value": strings.Repeat("x", 600_000)})
				}
				d.fetch(turn, "POST /more")
				turn.Commit()
				failure := d.stops("failed")
				assert.Contains(t, failure.Error, "limits."+limit)
				d.decide(failure, journal.Decision{})
			}
			d.hasSeen("POST /pay")
		})
	}
}

func TestWriteIsNotSentIfItsIntentCannotBeStored(t *testing.T) {
	t.Parallel()
	teststore.OnlyFile(t, "a trigger")
	d := newDurable(t)
	turn := d.begin("ann", "", "go")
	_, err := d.sql.Exec(`CREATE TRIGGER refuse BEFORE INSERT ON macp_host_journal_steps BEGIN SELECT RAISE(FAIL, 'no room'); END`)
	require.NoError(t, err)
	assert.Contains(t, d.fetch(turn, "POST /pay"), "error")
	assert.Empty(t, d.requests())
}

func TestJournalCanBeTurnedOff(t *testing.T) {
	t.Parallel()
	d := newDurable(t, func(e *config.Entry) { e.Journal = new(false) })
	d.fetch(d.begin("ann", "", "go"), "POST /pay")
	d.crash()
	turn := d.turn("go")
	assert.Equal(t, "200 /pay 2", d.fetch(turn, "POST /pay"))
	_, err := turn.Do("ask", object{"agentId": "bob", "content": "ok?"})
	require.ErrorIs(t, err, abi.ErrWrongState)
	assert.Empty(t, d.journals())
}

// withLedger adds a plugin whose tool runs pay.
func (d *durable) withLedger(pay func(fetch func(request string) string) abi.ToolOutput) {
	onTool := func(ctx context.Context, _ abi.ToolCall, host runtime.Operations) (abi.ToolOutput, error) {
		return pay(func(request string) string { return d.fetch(testruntime.Direct(ctx, host), request) }), nil
	}
	d.pool.controlled("ledger", abi.StartOutput{}, d.entry(), exports{abi.ExportTool: testruntime.Handle(onTool)})
}

func callLedger(turn *Turn) string {
	result, err := turn.Do("call_tool", object{"name": "ledger.work"})
	if err != nil {
		return "error: " + err.Error()
	}
	encoded, _ := json.Marshal(result)
	return string(encoded)
}

func TestToolIsNotRepeatedWithItsCaller(t *testing.T) {
	t.Parallel()
	t.Run("its result commits with its effects", func(t *testing.T) {
		t.Parallel()
		d := newDurable(t)
		pay := func(func(string) string) abi.ToolOutput {
			return abi.ToolOutput{Result: []byte("50"), Effects: []abi.Effect{effect("send_direct", message("bob", "paid"))}}
		}
		d.withLedger(pay)
		require.JSONEq(t, `{"result":50}`, callLedger(d.begin("ann", "", "go")))
		d.crash() // the caller has stored only its intent
		d.withLedger(pay)
		turn := d.turn("go")
		assert.JSONEq(t, `{"result":50}`, callLedger(turn))
		assert.Equal(t, "1", d.pending("bob"))
		turn.Commit(turn.Reply("done"))
		d.hears("ann", "done")
		for _, j := range d.journals() {
			assert.Equal(t, store.TurnDone, j.Status+j.Key)
		}
	})
	t.Run("it resumes after a failure", func(t *testing.T) {
		t.Parallel()
		d := newDurable(t)
		d.answers("/receipt", 500, 500)
		d.withLedger(func(fetch func(string) string) abi.ToolOutput {
			fetch("POST /pay")
			if response := fetch("GET /receipt"); strings.HasPrefix(response, "500") {
				return abi.ToolOutput{Error: &response}
			}
			return abi.ToolOutput{}
		})
		turn := d.begin("ann", "", "go")
		require.Contains(t, callLedger(turn), "500 /receipt 1")
		turn.End(fail("the tool has failed", false))
		turn = d.turn("go")
		require.Contains(t, callLedger(turn), "500 /receipt 2")
		assert.JSONEq(t, `{"result":null}`, callLedger(turn), "as a model would, the guest calls it again")
		d.hasSeen("POST /pay", "GET /receipt", "GET /receipt", "GET /receipt")
	})
	t.Run("a write that gets no response stops the caller", func(t *testing.T) {
		t.Parallel()
		d := newDurable(t)
		d.answers("/pay", dropped)
		d.withLedger(func(fetch func(string) string) abi.ToolOutput {
			return abi.ToolOutput{Error: new(fetch("POST /pay 50"))}
		})
		turn := d.begin("ann", "", "go")
		callLedger(turn)
		turn.Commit()
		assert.Regexp(t, `^tool work: POST \S+/pay 50 may have arrived`, d.stops("in_doubt").Error)
	})
	t.Run("its doubt stops the caller", func(t *testing.T) {
		t.Parallel()
		d := newDurable(t)
		d.answers("/pay", held)
		pay := func(fetch func(string) string) abi.ToolOutput {
			result, _ := json.Marshal(fetch("POST /pay"))
			return abi.ToolOutput{Result: result}
		}
		d.withLedger(pay)
		go callLedger(d.begin("ann", "", "go"))
		d.await("POST /pay")
		d.crash()
		d.withLedger(pay)
		turn := d.turn("go")
		callLedger(turn)
		turn.Commit()
		d.decide(d.stops("in_doubt"), journal.Decision{AssumeSent: true})
		assert.JSONEq(t, `{"result":"200 {}"}`, callLedger(d.turn("go")))
		d.hasSeen("POST /pay")
	})
}

func TestTimerDoesNotRepeatItsWrite(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	r := newPoolRig(t)
	firings := 0
	onTimer := func(ctx context.Context, _ abi.TimerInput, host runtime.Operations) (abi.TimerOutput, error) {
		turn := testruntime.Direct(ctx, host)
		paid := s.fetch(turn, "POST /pay")
		firings++
		if firings == 1 {
			return abi.TimerOutput{RetryAfterMs: new(int64(0))}, nil
		}
		asked, err := turn.Do("ask", object{"agentId": "bob", "content": "ok?"})
		if err != nil {
			return abi.TimerOutput{}, err
		}
		answer := answerTo(turn, asked.(abi.AskResult).RequestID)
		return abi.TimerOutput{Effects: []abi.Effect{effect("send_direct", message("ann", paid+" "+answer))}}, nil
	}
	p := r.controlled("p", abi.StartOutput{}, s.entry(), exports{abi.ExportTimer: testruntime.Handle(onTimer)})
	p.begin("ann", "", "go").Commit(effect("schedule", object{"name": "pay", "afterMs": 0}))
	question := r.next("bob")
	r.awaitStatus("", store.TurnWaiting)
	r.reply("bob", question, "yes")
	r.hears("ann", "200 /pay 1 yes")
	s.hasSeen("POST /pay")
}

func TestJournalsAreKeptWithinTheirBounds(t *testing.T) {
	t.Parallel()
	d := newDurable(t)
	run := func(conversation string, outcome abi.Outcome) {
		turn := d.begin("ann", conversation, conversation)
		d.fetch(turn, "POST /pay "+strings.Repeat("x", 10_000))
		turn.End(outcome)
		d.settled("p")
	}
	kept := func() (names []string) {
		for _, j := range d.journals() {
			names = append(names, j.Conversation.Parts().Name)
		}
		return names
	}
	prune := func(before time.Time, maxBytes int64) {
		_, err := d.Ops.Bus.PruneJournals(t.Context(), before, maxBytes)
		require.NoError(t, err)
	}
	run("dead", fail("for good", true))
	run("erased", fail("for good", true))
	for _, name := range []string{"a", "b", "c"} {
		run(name, abi.Outcome{})
	}
	_, err := d.Ops.Bus.DeleteConversation(t.Context(), "p", store.ConversationOf(abi.Conversation{From: "ann", Name: "erased"}))
	require.NoError(t, err)
	require.NoError(t, d.Ops.Bus.FinishAbandonedJournals(t.Context()))
	prune(time.Time{}, math.MaxInt64)
	assert.Equal(t, []string{"dead", "a", "b", "c"}, kept())
	prune(time.Time{}, 29_000)
	assert.Equal(t, []string{"dead", "b", "c"}, kept())
	prune(time.Now().Add(time.Second), math.MaxInt64)
	assert.Equal(t, []string{"dead"}, kept())

	d.options.Turns.Keep = new(config.DurationOrZero(0))
	d.crash()
	run("dropped at its commit", abi.Outcome{})
	require.NoError(t, d.DeadLetters.Drop(t.Context(), d.deadLetters()[0].DeliveryID))
	assert.Empty(t, kept())
	for _, table := range []string{"macp_host_journal_steps", "macp_host_journal_payloads"} {
		assert.Equal(t, "0", d.sql.Value(`SELECT count(*) FROM `+table))
	}
}

func TestWriteThatWaitsForTheRateIsNotInDoubt(t *testing.T) {
	t.Parallel()
	d := newDurable(t, func(e *config.Entry) { e.Limits.HTTPPerMinute = 1 })
	turn := d.begin("ann", "", "go")
	d.fetch(turn, "GET /order")
	go d.fetch(turn, "POST /pay")
	d.log.Await(t, "limits.httpPerMinute")
	assert.Equal(t, "1", d.sql.Value(`SELECT count(*) FROM macp_host_journal_steps`))
	d.crash()
	turn = d.turn("go")
	d.fetch(turn, "GET /order")
	assert.Equal(t, "200 /pay 1", d.fetch(turn, "POST /pay"))
}

func TestUnfinishedJournalsOfAnAgentAreBounded(t *testing.T) {
	t.Parallel()
	d := newDurable(t, func(e *config.Entry) { e.Limits.JournalMB = 1 })
	for range 3 {
		turn := d.begin("ann", "", "go")
		d.fetch(turn, "POST /pay "+strings.Repeat("x", 5_600_000))
		turn.End(fail("for good", true))
		d.failure()
	}
	d.write("ann", "", "one too many")
	failure := d.stops("failed")
	require.Contains(t, failure.Error, "16 times limits.journalMB")
	require.NoError(t, d.DeadLetters.Drop(t.Context(), d.deadLetters()[0].DeliveryID))
	d.decide(failure, journal.Decision{})
	d.turn("one too many")
}

func TestTimerThatIsInDoubtStopsUntilTheOperatorDecides(t *testing.T) {
	t.Parallel()
	s := newShop(t)
	r := newPoolRig(t)
	s.answers("/pay", dropped, dropped)
	onTimer := func(ctx context.Context, _ abi.TimerInput, host runtime.Operations) (abi.TimerOutput, error) {
		paid := s.fetch(testruntime.Direct(ctx, host), "POST /pay")
		if strings.HasPrefix(paid, "error") {
			return abi.TimerOutput{}, errors.New(paid)
		}
		return abi.TimerOutput{Effects: []abi.Effect{effect("send_direct", message("ann", paid))}}, nil
	}
	p := r.controlled("p", abi.StartOutput{}, s.entry(), exports{abi.ExportTimer: testruntime.Handle(onTimer)})
	stop := func() abi.Failure {
		p.begin("ann", "", "go").Commit(effect("schedule", object{"name": "payroll", "afterMs": 0}))
		testenv.Until(t, "there is a dead letter", func() bool { return len(r.deadLetters()) == 1 })
		return r.deadLetters()[0].Failure
	}
	failure := stop()
	assert.Regexp(t, `^in_doubt timer payroll: POST \S+/pay may have arrived`, failure.Reason+" "+failure.Error)
	r.decide(failure, journal.Decision{AssumeSent: true})
	r.hears("ann", "200 {}")

	require.NoError(t, r.DeadLetters.Drop(t.Context(), stop().DeliveryID))
	assert.Equal(t, "0", r.sql.Value(`SELECT count(*) FROM macp_host_timers`))
	s.hasSeen("POST /pay", "POST /pay")
}

func TestToolThatIsRepeatableIsCalledAgain(t *testing.T) {
	t.Parallel()
	d := newDurable(t, func(e *config.Entry) { e.Repeatable = []string{"call_tool ledger.*"} })
	d.withLedger(func(fetch func(string) string) abi.ToolOutput {
		fetch("POST /status")
		return abi.ToolOutput{}
	})
	d.write("ann", "", "go")
	for range 2 {
		turn := d.turn("go")
		callLedger(turn)
		turn.End(later)
	}
	d.hasSeen("POST /status", "POST /status")
}
