package main

import (
	"context"
	"encoding/base64"
	"fmt"
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/bench/internal/harness"
)

// backend plays the customers and the operator of one host. Any of its requests may meet the kill, and is then made again.
type backend struct {
	host   *harness.Host
	ledger *ledger
}

// start keeps so many conversations in progress, and does not return from stop until all of its requests have ended.
func (b backend) start(ctx context.Context, conversations int) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var jobs sync.WaitGroup
	for _, job := range []func(){
		func() { b.sendOrders(ctx, conversations) },
		func() { b.takeReplies(ctx) },
		func() { b.resolveDeadLetters(ctx) },
	} {
		jobs.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(20 * time.Millisecond) {
				job()
			}
		})
	}
	return func() {
		cancel()
		jobs.Wait()
	}
}

func (b backend) sendOrders(ctx context.Context, conversations int) {
	const format = `{"destinationAgentId":%q,"conversation":%q,"idempotencyKey":%[2]q,"content":"Refund %[2]s."}`
	for o := b.ledger.nextToSend(conversations); o != nil; o = b.ledger.nextToSend(conversations) {
		if b.host.Op(ctx, "send_direct", fmt.Sprintf(format, o.agent, o.name), nil) != nil {
			return
		}
		b.ledger.noteSent()
	}
}

func (b backend) takeReplies(ctx context.Context) {
	var polled abi.PollResult
	_ = b.host.Op(ctx, "poll", `{"waitMs":1000,"maxMessages":100,"applyBudgetPruning":false}`, &polled)
	for _, reply := range polled.Deliveries {
		if reply.Type != abi.TypeFailed { // the notice of a dead letter
			b.ledger.noteReply(reply)
		}
		_ = b.host.Op(ctx, "ack", fmt.Sprintf(`{"deliveryId":%q}`, reply.DeliveryID), nil)
	}
}

// resolveDeadLetters does what an operator would: it asks the shop whether a payment that is in doubt has arrived.
func (b backend) resolveDeadLetters(ctx context.Context) {
	var list struct {
		DeadLetters []struct {
			abi.Failure
			Delivery abi.Delivery
		}
	}
	_ = b.host.Do(ctx, http.MethodGet, "/v1/dead-letters", "", &list)
	for _, letter := range list.DeadLetters {
		path := "/v1/dead-letters/" + letter.DeliveryID
		receipt := b.ledger.noteDeadLetter(orderPattern.FindString(letter.Delivery.Content), letter.Failure)
		switch {
		case letter.Reason != inDoubt:
			_ = b.host.Do(ctx, http.MethodDelete, path, "", nil)
		case receipt == "":
			_ = b.host.Do(ctx, http.MethodPost, path+"/retry", `{"resend":true}`, nil)
		default:
			response := base64.StdEncoding.EncodeToString([]byte(strconv.Quote(receipt)))
			_ = b.host.Do(ctx, http.MethodPost, path+"/retry", fmt.Sprintf(`{"assumeSent":true,"responseBase64":%q}`, response), nil)
		}
	}
}
