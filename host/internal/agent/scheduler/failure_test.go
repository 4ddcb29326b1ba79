package scheduler_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/agent/scheduler"
	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/host/internal/plugin/lifecycle"
	"github.com/macp-host/macp-host/internal/testenv"
)

func TestFailedCallDiscardsTheInstanceAndChargesOnlyTheGuilty(t *testing.T) {
	t.Parallel()
	for fault, says := range map[string]string{
		"trap":    "panic: told to",
		"exit":    "it exited",
		"fail":    "it returned 7",
		"garbage": "bad output: not valid JSON",
		"spin":    "time limit of 1s",
		"sleep":   "time limit of 1s",
		"hog":     "its 32 MB of memory",
	} {
		t.Run(fault, func(t *testing.T) {
			t.Parallel()
			r := newRig(t)
			l := abi.Limits{MaxAttempts: 1, MemoryMB: 32}
			if strings.HasPrefix(says, "time limit") {
				l.TimeoutMs = 1000
			}
			first := r.puppet("p", limits(l))
			r.tell("p", answers("a"))
			r.tell("p", Script{Name: "b", Do: fault}, notify)
			r.tell("p", answers("c"))
			r.Start()
			calls := r.calls("a#1 b#1 c#1", "on_start", "a#1", "b#1", "on_start", "c#1")
			assert.Len(t, map[uint64]bool{first.Instance: true, calls[2].Instance: true, calls[5].Instance: true}, 3)
			r.hears("ann", "a")
			assert.Contains(t, r.failure().Error, says)
			r.hears("ann", "c")
			assert.Len(t, r.deadLetters(), 1)
		})
	}
}

func TestCallWithNoOutcomeAtAllFails(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.puppet("p", limits(abi.Limits{MaxAttempts: 2}))
	r.Start()
	r.tell("p", Script{Name: "a", Do: "omit", Before: []Outcome{{DeliveryID: "another's"}}}, notify)
	r.calls("a#1", "on_start", "a#2")
	assert.Contains(t, r.failure().Error, "no outcome")
}

func TestRetriesBackOffAndEndInADeadLetter(t *testing.T) {
	t.Parallel()
	r := newRig(t, scheduler.Timing{Retry: 40 * time.Millisecond})
	r.puppet("p", limits(abi.Limits{MaxAttempts: 4}))
	r.Start()
	sent := r.tell("p", fails("a", "the model is down"), object{"notifyOnFailure": true, "ttlSeconds": 77})
	calls := r.calls("a#1", "a#2", "a#3", "a#4")
	for i, least := range []int64{39, 79, 159} {
		assert.GreaterOrEqual(t, calls[i+1].UnixMs-calls[i].UnixMs, least)
	}
	want := abi.Failure{AgentID: "p", DeliveryID: sent.DeliveryIDs[0], Reason: "failed", Error: "the model is down"}
	assert.Equal(t, want, r.failure())
	letter := r.deadLetters()[0]
	assert.Equal(t, want, letter.Failure)
	assert.Equal(t, "4 dropped", fmt.Sprint(letter.Attempts, " ", letter.Delivery.State))
	assert.Equal(t, sent.DeliveryIDs[0], r.sql.Value(`SELECT delivery_id FROM audit_log WHERE event_type = 'message.drop'`))
	assert.Empty(t, r.sql.Rows(`SELECT * FROM macp_host_retries`))

	again, err := r.retry(want.DeliveryID)
	require.NoError(t, err)
	r.calls("a#1")
	assert.Equal(t, sent.MessageID+"|77|1",
		r.sql.Value(`SELECT message_id, ttl_seconds, timestamp > ? FROM messages WHERE delivery_id = ?`, letter.Delivery.Timestamp, again))
	_, err = r.retry(want.DeliveryID)
	assert.ErrorIs(t, err, abi.ErrNotFound)
}

func TestPermanentErrorGoesStraightToDeadLetters(t *testing.T) {
	t.Parallel()
	r := newRig(t, scheduler.Timing{Retry: never, MaxRetry: never})
	r.puppet("p")
	r.Start()
	r.tell("p", Script{Outcome: Outcome{Error: "malformed", Permanent: true}}, notify)
	require.NoError(t, r.DeadLetters.Drop(t.Context(), r.failure().DeliveryID))
	assert.Empty(t, r.deadLetters())

	r.restart()
	r.calls("#1")
	r.puppet("p")
	r.Start()
	r.tell("p", answers("next"))
	r.hears("ann", "next")
	assert.Empty(t, r.deadLetters(), "a dropped dead letter is not found lost again")
}

func TestRetryAfterIsNotAFailure(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.puppet("p", limits(abi.Limits{MaxAttempts: 1}))
	r.Start()
	r.tell("p", then(Script{Name: "a", Outcome: Outcome{RetryAfterMs: 100}}, answers("a")))
	calls := r.calls("a#1", "a#1")
	assert.GreaterOrEqual(t, calls[1].UnixMs-calls[0].UnixMs, int64(99))
	r.hears("ann", "a")
}

func TestAttemptsSurviveARestartAndAnAbandonedCallIsNone(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.puppet("p")
	r.Start()
	r.tell("p", then(fails("a", "once"), then(Script{Do: "sleep", Calls: []Op{}}, answers("a"))))
	r.calls("a#1", "a#2", "replies")
	r.restart()
	r.puppet("p")
	r.Start()
	r.calls("a#2")
	r.hears("ann", "a")
}

func TestExpiredMessageBecomesADeadLetter(t *testing.T) {
	t.Parallel()
	r := newRig(t, scheduler.Timing{Retry: never, MaxRetry: never})
	r.puppet("p")
	r.Start()
	r.tell("p", fails("a", "once"), object{"ttlSeconds": 1, "notifyOnFailure": true})
	assert.Equal(t, "expired", r.failure().Reason)
	assert.Equal(t, "expired 1", fmt.Sprint(r.deadLetters()[0].Delivery.State, " ", r.deadLetters()[0].Attempts))
}

func TestDeliveryDoesNotExpireDuringItsCall(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.puppet("p")
	r.Start()
	s := answers("a")
	s.Gate = true
	id := r.tell("p", s).DeliveryIDs[0]
	r.calls("a#1")
	r.sql.Run(`UPDATE messages SET timestamp = '2020-01-01T00:00:00.000Z' WHERE delivery_id = ?`, id)
	r.openGate("p") // which the guest polls for, and a poll expires messages
	r.hears("ann", "a")
	assert.Empty(t, r.deadLetters())
}

func TestEvictedMessageBecomesADeadLetter(t *testing.T) {
	t.Parallel()
	r := newRig(t)
	r.puppet("p", config.Entry{Agent: abi.AgentSettings{MaxPendingMessages: 1}})
	evicted := r.say("p", "old", notify).DeliveryIDs[0]
	r.say("p", "new")
	failure := r.failure()
	assert.Equal(t, "evicted "+evicted, failure.Reason+" "+failure.DeliveryID)
}

func TestOutagePausesThePluginAndSparesItsMessages(t *testing.T) {
	t.Parallel()
	r := newRig(t, scheduler.Timing{Retry: 20 * time.Millisecond, MaxRetry: 160 * time.Millisecond})
	r.puppet("p", limits(abi.Limits{MaxAttempts: 2}))
	call := ""
	for i := range 13 {
		s := answers(fmt.Sprint(i))
		s.Needs = "provider"
		r.tell("p", s)
		call += fmt.Sprintf(" %d#1", i)
	}
	r.Start()
	calls := r.calls(call[1:], "12#1", "11#1", "10#1", "9#2", "8#2", "7#2", "6#2", "5#2", "4#2", "3#2", "2#2", "1#2", "0#2", "12#1")
	for i, least := range []int64{19, 39, 79, 159, 159} {
		assert.GreaterOrEqual(t, calls[i+1].UnixMs-calls[i].UnixMs, least)
	}
	assert.Equal(t, lifecycle.Paused, r.plugin("p").State)
	assert.Contains(t, r.plugin("p").Reason, "provider is down")
	assert.Equal(t, "10|1", r.sql.Value(`SELECT count(*), max(attempts) FROM macp_host_retries`))

	r.do("provider", "register", nil)
	r.settled("p")
	r.awaitState("p", "running")
	assert.Equal(t, "13", r.pending("ann"))
	assert.Empty(t, r.deadLetters())
}

func TestWhatDoesNotCountTowardAPause(t *testing.T) {
	t.Parallel()
	for name, s := range map[string]Script{
		"PermanentErrors": {Outcome: Outcome{Error: "no", Permanent: true}},
		"RefusedEffects":  does("", send("nobody", "x")),
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.puppet("p", limits(abi.Limits{MaxAttempts: 1}))
			for range 12 {
				r.tell("p", s)
			}
			r.Start()
			r.settled("p")
			assert.NotContains(t, r.log.String(), "paused")
		})
	}
	t.Run("OneDeliveryFailingOften", func(t *testing.T) {
		r := newRig(t, scheduler.Timing{Retry: 1, MaxRetry: 1})
		r.puppet("p", limits(abi.Limits{MaxAttempts: 12}))
		r.Start()
		r.tell("p", fails("a", "no"), notify)
		r.failure()
		assert.NotContains(t, r.log.String(), "paused")
	})
	t.Run("FailuresWithASuccessBetween", func(t *testing.T) {
		r := newRig(t)
		r.puppet("p", limits(abi.Limits{MaxAttempts: 1}))
		for i := range 19 {
			if s := fails("a", "no"); i == 9 {
				r.tell("p", Script{})
			} else {
				r.tell("p", s)
			}
		}
		r.Start()
		testenv.Until(t, "all 18 are dead letters", func() bool { return len(r.deadLetters()) == 18 })
		assert.NotContains(t, r.log.String(), "paused")
	})
}
