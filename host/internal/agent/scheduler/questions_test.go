package scheduler_test

import (
	"encoding/json"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/agent/journal"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/host/internal/store/teststore"
)

func TestWaitingTurnHoldsNothingAndResumes(t *testing.T) {
	t.Parallel()
	d := newDurable(t, func(e *config.Entry) { e.Agent.MaxPendingMessages = 1 })
	play := func(turn *Turn) string {
		assert.Empty(t, history(t, turn, 1000))
		assert.Equal(t, "200 /reserve 1", d.fetch(turn, "POST /reserve "+stamp(turn)))
		return ask(t, turn, "bob", "Refund 50?")
	}
	turn := d.begin("ann", "", "refund")
	d.waits(turn, play(turn))
	assert.EqualValues(t, 1, d.Instances.Load(), "only the agent's own loop has an instance")
	question := d.next("bob")
	assert.Equal(t, "question Refund 50?", question.Type+" "+question.Content)
	d.crash()

	turn = d.begin("ann", "", "well?")
	read := call[abi.HistoryReadResult](t, turn, "history_read", nil)
	require.Len(t, read.Entries, 2)
	assert.Equal(t, "refund", read.Entries[0].Text)
	assert.Regexp(t, `(?s)waiting for bob to answer "Refund 50\?".*POST \S+/reserve`, read.Entries[1].Text)
	require.Len(t, read.Waiting, 1)
	assert.Equal(t, question.MessageID, read.Waiting[0].MessageID)

	d.reply("bob", question, "yes")
	d.startsNothingElse() // the conversation has one turn at a time
	turn.Commit(remember("well?", "wait"))
	turn = d.turn("refund")
	assert.Equal(t, "yes", answerTo(turn, play(turn)))
	turn.Commit(remember("refund", "done"), turn.Reply("done"))
	d.hears("ann", "done")
	shown := history(t, d.begin("ann", "", "next"), 1000)
	assert.Equal(t, []string{"user: well?", "assistant: wait", "user: refund", "assistant: done"}, shown)

	second := d.reply("bob", question, "no")
	notice := d.next("bob")
	assert.Equal(t, abi.TypeFailed+" "+second, notice.Type+" "+notice.ReplyTo)
	assert.Contains(t, notice.Content, "answered already")
}

func TestWaitingTurnsDoNotFillAQueueOrExpire(t *testing.T) {
	t.Parallel()
	r := newPoolRig(t)
	r.do("bob", "register", object{"maxPendingMessages": 1})
	entry := config.Entry{Agent: abi.AgentSettings{MaxPendingMessages: 1}}
	p := r.controlled("p", abi.StartOutput{}, entry) // not concurrent: its tools grant gives it a journal
	for i := range 3 {
		turn := p.begin("ann", "", fmt.Sprint(i), object{"ttlSeconds": 3, "ifFull": "reject"})
		r.waits(turn, ask(t, turn, "bob", fmt.Sprint(i, "?")))
	}
	require.NoError(t, r.Ops.Bus.Write(t.Context(), func(t *bus.Tx) error {
		t.Now = t.Now.Add(time.Minute)
		_, err := t.Expire("p")
		return err
	}))
	for i := range 3 {
		r.reply("bob", r.next("bob"), fmt.Sprint("yes ", i))
		turn := p.turn(fmt.Sprint(i))
		turn.Commit(turn.Reply(answerTo(turn, ask(t, turn, "bob", fmt.Sprint(i, "?")))))
		r.hears("ann", fmt.Sprint("yes ", i))
	}
}

func TestOnlyTheAskedAgentAnswersItsOwnQuestion(t *testing.T) {
	t.Parallel()
	d := newDurable(t)
	turn := d.begin("ann", "", "go")
	ask(t, turn, "bob", "wipe?")
	d.waits(turn, ask(t, turn, "bob", "mail?"))
	wipe, mail := d.next("bob"), d.next("bob")
	d.reply("ann", mail, "ann says yes")
	d.turn("ann says yes").Commit()

	d.reply("bob", mail, "yes to mail")
	turn = d.turn("go")
	assert.Equal(t, "yes to mail", answerTo(turn, ask(t, turn, "bob", "mail?")), "the order of the questions does not matter")
	d.waits(turn, ask(t, turn, "bob", "wipe?"))
	d.reply("bob", wipe, "no to wipe")
	turn = d.turn("go")
	assert.Equal(t, "no to wipe", answerTo(turn, ask(t, turn, "bob", "wipe?")))
}

func TestChangedQuestionNeverGetsTheOldAnswer(t *testing.T) {
	t.Parallel()
	for approvalOf, wantsDeadLetter := range map[string]bool{"": true, "refund": false} {
		d := newDurable(t)
		input := object{"agentId": "bob", "content": "Refund 50?", "approvalOf": approvalOf}
		turn := d.begin("ann", "", "go")
		d.waits(turn, call[abi.AskResult](t, turn, "ask", input).RequestID)
		d.reply("bob", d.next("bob"), "yes")
		input["content"] = "Refund 500?"
		turn = d.turn("go")
		asked, err := turn.Do("ask", input)
		if wantsDeadLetter {
			turn.Commit()
			d.stops("diverged")
			continue
		}
		require.NoError(t, err)
		d.waits(turn, asked.(abi.AskResult).RequestID)
		d.hears("bob", "Refund 500?")
	}
}

func TestSenderThatAnswersGetsTheReplyToItsAnswer(t *testing.T) {
	t.Parallel()
	r := newPoolRig(t)
	p := r.concurrent("p", config.Entry{Permissions: &abi.Permissions{}})
	for _, ending := range []string{"reply", "failure", "cancel"} {
		turn := p.begin("ann", "", ending)
		_, err := turn.Do("ask", object{"agentId": "bob", "content": "sure?"})
		require.ErrorIs(t, err, abi.ErrForbidden)
		r.waits(turn, ask(t, turn, "ann", "sure?"))
		question := r.next("ann")
		require.Equal(t, turn.MessageID, question.ReplyTo)
		answerID := r.reply("ann", question, "yes")
		turn = p.turn(ending)
		require.Equal(t, "yes", answerTo(turn, ask(t, turn, "ann", "sure?")))
		switch ending {
		case "reply":
			turn.Commit(turn.Reply("done"))
		case "failure":
			turn.End(fail("for good", true))
		case "cancel":
			r.do("ann", "cancel", object{"messageId": answerID})
			<-turn.Ended()
		}
		assert.Equal(t, answerID, r.next("ann").ReplyTo, ending)
	}
}

func TestQuestionWhoseTimeRunsOut(t *testing.T) {
	t.Parallel()
	d := newDurable(t)
	d.write("ann", "", "go")
	var answer string
	var turn *Turn
	for answer == "" || answer == "error: it waits for an answer" {
		turn = d.turn("go")
		answer = answerTo(turn, ask(t, turn, "bob", "ok?", 100*time.Millisecond))
		turn.End(fail(answer, false))
	}
	assert.Contains(t, answer, "bob gave no answer: the time ran out after 100ms (MACP_ERR_NO_ANSWER)")
	assert.Equal(t, answer, d.stops("failed").Error, "it is not asked again")
	assert.Equal(t, "0", d.pending("bob"), "the question is withdrawn")

	questionID := d.sql.Value(`SELECT message_id FROM macp_host_questions`)
	d.do("bob", "send_direct", message("p", "yes", object{"replyTo": questionID}))
	var failure abi.Failure
	require.NoError(t, json.Unmarshal([]byte(d.next("bob").Content), &failure))
	assert.Equal(t, "not_awaited", failure.Reason)
}

func TestTimerRunsWhileATurnWaits(t *testing.T) {
	t.Parallel()
	d := newDurable(t)
	play := func(turn *Turn) error {
		_, err := turn.Do("wait", object{"requestIds": []string{ask(t, turn, "bob", "ok?")}, "timeoutMs": 2000})
		return err
	}
	turn := d.begin("ann", "", "go")
	require.Error(t, play(turn))
	turn.Commit()
	turn = d.turn("go")
	require.NoError(t, play(turn))
	assert.GreaterOrEqual(t, turn.Sources().Monotonic(0), 2*time.Second)
	turn.Commit(turn.Reply("nobody answered"))
	d.hears("ann", "nobody answered")
	assert.Equal(t, "0", d.pending("bob"), "the question is withdrawn")
}

func TestTimerFiresBesideOneThatRepeats(t *testing.T) {
	t.Parallel()
	teststore.SkipRepeat(t)
	d := newDurable(t)
	d.write("ann", "", "go")
	for attempts := 1; ; attempts++ {
		turn := d.turn("go")
		wait := object{"requestIds": []string{ask(t, turn, "bob", "ok?")}, "timeoutMs": 500}
		var err error
		for err == nil && turn.Sources().Monotonic(0) < 3*time.Second {
			_, err = turn.Do("wait", wait)
		}
		turn.Commit()
		if err == nil {
			assert.Equal(t, 2, attempts)
			return
		}
	}
}

func TestEqualQuestionsKeepTheirOwnAnswers(t *testing.T) {
	t.Parallel()
	d := newDurable(t)
	turn := d.begin("ann", "", "go")
	first, second := ask(t, turn, "bob", "ok?"), ask(t, turn, "bob", "ok?")
	unread := d.do("bob", "poll", nil).(abi.PollResult).Deliveries
	d.do("operator", "cancel", object{"messageId": unread[0].MessageID})
	d.reply("bob", d.next("bob"), "yes to the second")
	require.Equal(t, "yes to the second", answerTo(turn, second))
	require.Contains(t, answerTo(turn, first), "cancelled")
	turn.End(later)

	turn = d.turn("go")
	first, second = ask(t, turn, "bob", "ok?"), ask(t, turn, "bob", "ok?")
	assert.Equal(t, "yes to the second", answerTo(turn, second))
	d.waits(turn, first)
}

func TestFailedDelegateFailsTheAskerAndOneRetryResumesBoth(t *testing.T) {
	t.Parallel()
	d := newDurable(t)
	ledger := d.pool.concurrent("ledger", d.entry())
	turn := d.begin("ann", "", "refund")
	d.waits(turn, ask(t, turn, "ledger", "pay 50"))
	delegated := ledger.turn("pay 50")
	d.fetch(delegated, "POST /pay")
	delegated.End(fail("no receipt", true))

	turn = d.turn("refund")
	turn.End(fail(answerTo(turn, ask(t, turn, "ledger", "pay 50")), false))
	failure := d.stops("failed")
	assert.Contains(t, failure.Error, "ledger gave no answer: no receipt")

	d.decide(failure, journal.Decision{})
	turn = d.turn("refund")
	d.waits(turn, ask(t, turn, "ledger", "pay 50"))
	delegated = ledger.turn("pay 50")
	delegated.Commit(delegated.Reply(d.fetch(delegated, "POST /pay")))
	turn = d.turn("refund")
	assert.Equal(t, "200 /pay 1", answerTo(turn, ask(t, turn, "ledger", "pay 50")))
}

func TestCancellingAWaitingTurnCancelsItsQuestion(t *testing.T) {
	t.Parallel()
	d := newDurable(t)
	helper := d.pool.concurrent("helper")
	for _, erase := range []bool{false, true} {
		turn := d.begin("ann", "", "go")
		d.waits(turn, ask(t, turn, "helper", "help"))
		delegated := helper.turn("help")
		if erase {
			_, err := d.Ops.Bus.DeleteConversation(t.Context(), "p", store.ConversationOf(abi.Conversation{From: "ann"}))
			require.NoError(t, err)
		} else {
			d.cancel(turn.MessageID)
		}
		<-delegated.Ended()
	}
	assert.Empty(t, d.journals())
	assert.Equal(t, "0", d.sql.Value(`SELECT count(*) FROM macp_host_questions WHERE content <> '' OR is_open`))
	assert.Empty(t, history(t, d.begin("ann", "", "well?"), 1000))
}

func TestWaitLetsAnOpenWriteFinish(t *testing.T) {
	t.Parallel()
	d := newDurable(t)
	d.answers("/pay", held)
	turn := d.begin("ann", "", "go")
	d.start(turn, "POST /pay")
	d.await("POST /pay")
	answerTo(turn, ask(t, turn, "bob", "ok?"))
	turn.Commit()
	<-turn.Ended()
	d.reply("bob", d.next("bob"), "yes") // before the turn has begun to wait
	close(d.gate)

	turn = d.turn("go")
	payment := d.start(turn, "POST /pay")
	assert.Equal(t, "yes", answerTo(turn, ask(t, turn, "bob", "ok?")))
	assert.Equal(t, "200 /pay 1", finish(turn, payment))
}

func TestRetentionKeepsAnOpenQuestion(t *testing.T) {
	t.Parallel()
	d := newDurable(t)
	turn := d.begin("ann", "", "go")
	d.waits(turn, ask(t, turn, "bob", "ok?"))
	question := d.next("bob")
	d.say("ann", "a later message")
	_, err := d.Maintenance.Prune(t.Context(), -time.Minute)
	require.NoError(t, err)
	d.reply("bob", question, "yes")
	turn = d.turn("go")
	assert.Equal(t, "yes", answerTo(turn, ask(t, turn, "bob", "ok?")))
}
