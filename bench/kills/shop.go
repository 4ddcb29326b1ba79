package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"net/http"
	"regexp"
	"sync/atomic"
	"time"

	"github.com/macp-host/macp-host/bench/internal/harness"
)

// maxDelay bounds the random time that the shop takes to answer.
const maxDelay = 40 * time.Millisecond

var (
	orderPattern   = regexp.MustCompile(`order-\d+`)
	receiptPattern = regexp.MustCompile(`receipt-[\w-]+`)
)

// shop stands in for a model, and for an API with orders and payments. It tells the ledger of each request.
type shop struct {
	ledger                *ledger
	requests, connections atomic.Int64
}

func (s *shop) routes() http.Handler {
	routes := http.NewServeMux()
	for pattern, answer := range map[string]func(order string, body []byte) string{
		"POST /v1/chat/completions": s.complete,
		"GET /orders":               s.lookUp,
		"POST /payments":            s.pay,
	} {
		routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			body, err := io.ReadAll(r.Body)
			if err != nil {
				return
			}
			s.requests.Add(1)
			text := answer(orderPattern.FindString(r.URL.RawQuery+string(body)), body)
			time.Sleep(rand.N(maxDelay))
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, text)
		})
	}
	return routes
}

// complete first asks for the order's refund, and then quotes the receipt.
func (s *shop) complete(order string, prompt []byte) string {
	call := func(name string) string {
		const format = `{"id":"call_%d","type":"function","function":{"name":%q,"arguments":"{\"order\":\"%s\"}"}}`
		return fmt.Sprintf(format, rand.Uint32(), name, order)
	}
	receipt := receiptPattern.Find(prompt)
	stage, message := planning, fmt.Sprintf(`"content":%q`, order)
	switch {
	case receipt != nil:
		stage, message = answering, fmt.Sprintf(`"content":%q`, receipt)
	case bytes.Contains(prompt, []byte("go__refund")):
		message += `,"tool_calls":[` + call("go__refund") + `]`
	case bytes.Contains(prompt, []byte(`"tools"`)):
		message += `,"tool_calls":[` + call("lookup") + `,` + call("pay") + `]`
	}
	return fmt.Sprintf(`{"id":%q,"object":"chat.completion","model":"mock",
		"choices":[{"index":0,"finish_reason":"stop","message":{"role":"assistant",%s}}]}`, s.ledger.noteModelCall(order, stage), message)
}

func (s *shop) lookUp(order string, _ []byte) string {
	s.ledger.noteLookup(order)
	return `"delivered"`
}

func (s *shop) pay(order string, body []byte) string {
	var payment struct{ ID string }
	_ = json.Unmarshal(body, &payment) // the reply then has no receipt
	s.ledger.notePayment(order, "receipt-"+payment.ID)
	return fmt.Sprintf(`"receipt-%s"`, payment.ID)
}

func (s *shop) trackConnection(_ net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		s.connections.Add(1)
	case http.StateClosed:
		s.connections.Add(-1)
	default:
	}
}

// awaitQuiet returns once the ledger has every request that a dead host has sent.
func (s *shop) awaitQuiet(ctx context.Context, url string) error {
	// Connections are accepted in order, so after this request all of the host's have been counted.
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	request.Close = true
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	response.Body.Close()
	for deadline := time.Now().Add(harness.StallTimeout); s.connections.Load() > 0; time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			return errors.New("the shop still has a connection to a dead host")
		}
	}
	return nil
}
