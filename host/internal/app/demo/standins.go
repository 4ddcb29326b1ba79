package demo

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
)

// standIns are a model and a bank on loopback. They count every request, and the bank pays as often as it is asked.
type standIns struct {
	model, bank *httptest.Server
	progress    io.Writer

	modelCalls, payments, checks atomic.Int64
	// checking is closed when the agent first checks its payment. The bank never answers that request.
	checking chan struct{}
}

func startStandIns(progress io.Writer) *standIns {
	s := &standIns{progress: progress, checking: make(chan struct{})}
	s.model = httptest.NewServer(http.HandlerFunc(s.complete))
	bank := http.NewServeMux()
	bank.HandleFunc("POST /refunds", s.pay)
	bank.HandleFunc("GET /refunds/{id}", s.check)
	s.bank = httptest.NewServer(bank)
	return s
}

func (s *standIns) close() {
	s.model.Close()
	s.bank.Close()
}

func (s *standIns) complete(w http.ResponseWriter, r *http.Request) {
	prompt, _ := io.ReadAll(r.Body)
	answer, doing := "We have refunded $50.", "writes the reply"
	if bytes.Contains(prompt, []byte("How much")) {
		answer, doing = "$50", "decides to refund $50"
	}
	narrate(s.progress, "model", "call %d: %s", s.modelCalls.Add(1), doing)
	fmt.Fprintf(w, `{"choices":[{"message":{"role":"assistant","content":%q},"finish_reason":"stop"}]}`, answer)
}

func (s *standIns) pay(w http.ResponseWriter, _ *http.Request) {
	count := s.payments.Add(1)
	narrate(s.progress, "bank", "payment %d: pays $50", count)
	fmt.Fprint(w, count)
}

func (s *standIns) check(w http.ResponseWriter, r *http.Request) {
	if s.checks.Add(1) == 1 {
		close(s.checking)
		<-r.Context().Done()
		return
	}
	fmt.Fprint(w, "paid")
}

func narrate(progress io.Writer, who, format string, args ...any) {
	fmt.Fprintf(progress, "  %-9s %s\n", who, fmt.Sprintf(format, args...))
}
