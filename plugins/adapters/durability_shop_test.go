package adapters_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"sync"
	"testing"

	"github.com/macp-host/macp-host/internal/mockmodel"
)

const refundRequest = "Refund my order."

// shop is all that a refund agent sees of the outside: a model, and an API with orders and payments.
type shop struct {
	model *mockmodel.Server
	url   string

	mu sync.Mutex
	shopState
}

// shopState is what a test sets, and what the shop has seen since.
type shopState struct {
	// slow names the request that is answered only once ready returns: "lookup" or "payment".
	slow  string
	ready func()
	// afterPayment has the model's next answers to a prompt with a receipt, before it gives the final one.
	afterPayment []turn
	// logPath is the host's write-ahead log, whose size is noted with each request.
	logPath  string
	arrivals []arrival
}

// arrival is a request of the kind "model", "lookup" or "payment".
type arrival struct {
	kind, paymentID string
	logBytes        int
}

var receiptPattern = regexp.MustCompile(`receipt-[\w-]+`)

// newShop starts a shop whose model first answers with plan, and then quotes the receipt in a text of the given format.
func newShop(t *testing.T, plan turn, answerFormat string) *shop {
	s := new(shop)
	s.model = mockmodel.New(t).Configure(mockmodel.Options{Answer: func(r mockmodel.Request) turn {
		s.note("model", "")
		receipt := receiptPattern.FindString(r.Body)
		s.mu.Lock()
		defer s.mu.Unlock()
		switch {
		case receipt == "":
			return plan
		case len(s.afterPayment) == 0:
			return turn{Text: fmt.Sprintf(answerFormat, receipt)}
		}
		next := s.afterPayment[0]
		s.afterPayment = s.afterPayment[1:]
		return next
	}})
	api := http.NewServeMux()
	api.HandleFunc("GET /orders", func(w http.ResponseWriter, _ *http.Request) {
		s.note("lookup", "")
		fmt.Fprint(w, "delivered")
	})
	api.HandleFunc("POST /payments", func(w http.ResponseWriter, r *http.Request) {
		var payment struct{ ID string }
		_ = json.NewDecoder(r.Body).Decode(&payment) // the test then misses the id
		s.note("payment", payment.ID)
		fmt.Fprint(w, "receipt-", payment.ID)
	})
	server := httptest.NewServer(api)
	t.Cleanup(server.Close)
	s.url = server.URL
	return s
}

func (s *shop) note(kind, paymentID string) {
	s.mu.Lock()
	a := arrival{kind: kind, paymentID: paymentID}
	if log, err := os.Stat(s.logPath); err == nil {
		a.logBytes = int(log.Size())
	}
	s.arrivals = append(s.arrivals, a)
	state := s.shopState
	s.mu.Unlock()
	if kind == state.slow {
		state.ready()
	}
}

func (s *shop) reset(state shopState) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.shopState = state
}

// seen returns the requests of one kind since the last reset.
func (s *shop) seen(kind string) []arrival {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.arrivals), func(a arrival) bool { return a.kind != kind })
}
