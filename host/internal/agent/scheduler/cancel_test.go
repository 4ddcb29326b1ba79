package scheduler_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/host/internal/ops"
	"github.com/macp-host/macp-host/host/internal/runtime"
)

// cancel cancels a pending message of ann's, and wants her to hear of it.
func (r *rig) cancel(messageID string) abi.Delivery {
	r.Helper()
	require.Len(r, r.do("ann", "cancel", object{"messageId": messageID}).(abi.CancelResult).CancelledDeliveryIDs, 1)
	notice := r.next("ann")
	require.Equal(r, abi.TypeCancelled+" "+messageID, notice.Type+" "+notice.ReplyTo)
	return notice
}

func TestCancelledTurnNeverStartsOrStops(t *testing.T) {
	t.Parallel()
	for _, concurrent := range []bool{true, false} {
		r := newPoolRig(t)
		p := r.controlled("p", abi.StartOutput{Concurrent: concurrent}, config.Entry{})
		running := p.begin("ann", "x", "running")
		queued := p.write("ann", "x", "queued")

		stranger := bus.Caller{Kind: bus.PluginCaller, AgentID: "bob", Grant: new(abi.Permissions)}
		_, err := ops.Typed[abi.CancelResult](t.Context(), r.Ops, stranger, "cancel", abi.CancelInput{MessageID: queued})
		require.ErrorIs(t, err, abi.ErrNotFound)

		assert.Equal(t, "x", r.cancel(queued).Conversation)
		r.cancel(running.MessageID)
		<-running.Ended()
		assert.Empty(t, r.do("ann", "cancel", object{"messageId": queued}).(abi.CancelResult).CancelledDeliveryIDs)
		p.begin("ann", "x", "the next").Commit()
		r.settled("p")

		r.restart() // which looks for deliveries that were lost
		r.Start()
		r.concurrent("p").startsNothingElse()
		assert.Empty(t, r.deadLetters())
	}
}

func TestCancelReachesWhatATurnWaitsFor(t *testing.T) {
	t.Parallel()
	r := newPoolRig(t)
	began, stopped := make(chan struct{}), make(chan struct{})
	onTool := func(ctx context.Context, _ []byte, _ runtime.Operations) (any, error) {
		close(began)
		<-ctx.Done()
		close(stopped)
		return nil, ctx.Err()
	}
	helper := r.controlled("helper", abi.StartOutput{Concurrent: true}, config.Entry{}, exports{abi.ExportTool: onTool})
	turn := r.concurrent("p").begin("ann", "x", "hi")
	asked := call[abi.SendResult](t, turn, "send_direct", message("helper", "a question"))
	delegated := helper.turn("a question")
	assert.Empty(t, call[abi.PollResult](t, turn, "poll", object{"replyTo": asked.MessageID}).Deliveries)
	go func() { _, _ = turn.Do("call_tool", object{"name": "helper.work"}) }()
	<-began

	r.cancel(turn.MessageID)
	<-stopped
	<-delegated.Ended()
}

func TestTurnThatEndsAfterAWriteLeavesANote(t *testing.T) {
	t.Parallel()
	shop := newMock(t)
	r := newPoolRig(t)
	p := r.concurrent("p", config.Entry{Permissions: &abi.Permissions{HTTP: []string{shop.URL}}})
	request := func(turn *Turn, method, path string) {
		started := call[abi.HTTPStartResult](t, turn, "http_start",
			object{"method": method, "url": shop.URL + path, "bodyBase64": []byte("50")})
		for path != "/hold" && !call[abi.HTTPReadResult](t, turn, "http_read", object{"requestId": started.RequestID}).Done {
			call[abi.WaitResult](t, turn, "wait", object{"requestIds": []string{started.RequestID}, "timeoutMs": 1000})
		}
	}

	turn := p.begin("ann", "failed", "refund me")
	request(turn, "POST", "/refunds")
	turn.End(fail("once", false))
	turn = p.turn("refund me")
	request(turn, "GET", "/orders")
	turn.End(fail("for good", true))
	assert.Equal(t, "for good", r.failure().Error, "its sender hears of it without having asked to")
	shown := history(t, p.begin("ann", "failed", "well?"), 10_000)
	require.Len(t, shown, 2)
	assert.Equal(t, "user: refund me", shown[0])
	assert.Regexp(t, `^note: .* failed.*\n- POST \S+/refunds 50 → 200 OK$`, shown[1])

	turn = p.begin("ann", "cancelled", "refund me")
	request(turn, "POST", "/hold")
	shop.heard.Await(t, "/hold")
	r.cancel(turn.MessageID)
	shop.heard.Await(t, "cancelled /hold")
	assert.Regexp(t, `was cancelled.*\n- POST \S+/hold 50 → no result`, history(t, p.begin("ann", "cancelled", "well?"), 10_000)[1])

	turn = p.begin("ann", "read", "look")
	request(turn, "GET", "/orders")
	r.cancel(turn.MessageID)
	assert.Empty(t, history(t, p.begin("ann", "read", "well?"), 10_000))
}
