package httpapi

import (
	"container/list"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/macp-host/macp-host/abi"
)

// bodyLimits bounds the bytes of request bodies that the host holds at one time.
type bodyLimits struct {
	total int64
	// perToken and webhooks are the parts of the total that one token, and all callers without one, may take.
	perToken, webhooks int64
}

var defaultBodyLimits = bodyLimits{total: 256 << 20, perToken: 128 << 20, webhooks: 32 << 20}

// noToken is the account of all webhooks together. No token has a space.
const noToken = "no token"

var errBudgetFull = abi.Errorf(abi.ErrUnavailable, "the host holds too many request bodies at the moment; try again")

// bodyBudget charges a body as it is read, and until its handler returns. So a length that
// is only declared costs nothing, and nor does a request that is refused for its token.
type bodyBudget struct {
	limits bodyLimits

	mu       sync.Mutex
	total    int64
	accounts map[string]int64
	// arriving has the unfinished bodies of webhooks, oldest first.
	arriving list.List
}

func newBodyBudget(limits bodyLimits) *bodyBudget {
	return &bodyBudget{limits: limits, accounts: map[string]int64{}}
}

type meteredBody struct {
	io.ReadCloser
	budget  *bodyBudget
	w       http.ResponseWriter
	r       *http.Request
	account string

	// bodyBudget.mu guards these.
	held    int64
	refused bool
	// arrival is the body's element in bodyBudget.arriving, if it has one.
	arrival *list.Element
}

func (b *bodyBudget) meter(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Body == http.NoBody {
			next.ServeHTTP(w, r)
			return
		}
		body := &meteredBody{ReadCloser: r.Body, budget: b, w: w, r: r, account: accountOf(r)}
		defer func() {
			b.mu.Lock()
			defer b.mu.Unlock()
			b.release(body)
		}()
		metered := *r
		metered.Body = body
		next.ServeHTTP(w, &metered)
	})
}

// accountOf is the request's token, however the header spells its scheme.
// Every route but a webhook's checks the token before it reads the body.
func accountOf(r *http.Request) string {
	words := strings.Fields(r.Header.Get("Authorization"))
	if isWebhook(r) || len(words) == 0 {
		return noToken
	}
	return words[len(words)-1]
}

func (m *meteredBody) Read(p []byte) (int, error) {
	n, err := m.ReadCloser.Read(p)
	if m.budget.charge(m, int64(n), err != nil) {
		return n, err
	}
	m.w.Header().Set("Retry-After", "1")
	m.w.Header().Set("Connection", "close") // otherwise net/http would wait for more of the body before it answers
	if !isWebhook(m.r) {
		logRefusal(m.r, "callers with a token", errBudgetFull)
	}
	return 0, errBudgetFull
}

// charge reports whether there is room for more bytes of a body.
func (b *bodyBudget) charge(body *meteredBody, bytes int64, finished bool) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if body.refused {
		return false
	}
	b.total += bytes
	b.accounts[body.account] += bytes
	body.held += bytes
	limit := b.limits.perToken
	if body.account == noToken {
		limit = b.limits.webhooks
		if body.arrival == nil {
			body.arrival = b.arriving.PushBack(body)
		}
	}
	// A real webhook arrives in a moment, and its sender may never try again. So stalled
	// webhooks make way for newer ones, and all webhooks for callers with a token.
	for !body.refused && (b.accounts[body.account] > limit || b.total > b.limits.total) {
		overOwnLimit := body.account != noToken && b.accounts[body.account] > limit
		if oldest := b.arriving.Front(); oldest != nil && !overOwnLimit {
			b.refuse(oldest.Value.(*meteredBody))
		} else {
			b.refuse(body)
		}
	}
	if finished {
		b.stopWaitingFor(body)
	}
	return !body.refused
}

// refuse ends a body, and wakes its handler if that is waiting for more of it.
func (b *bodyBudget) refuse(body *meteredBody) {
	body.refused = true
	if body.arrival != nil {
		_ = http.NewResponseController(body.w).SetReadDeadline(time.Now())
	}
	b.release(body)
}

func (b *bodyBudget) release(body *meteredBody) {
	b.stopWaitingFor(body)
	b.total -= body.held
	b.accounts[body.account] -= body.held
	body.held = 0
	if b.accounts[body.account] == 0 {
		delete(b.accounts, body.account)
	}
}

func (b *bodyBudget) stopWaitingFor(body *meteredBody) {
	if body.arrival != nil {
		b.arriving.Remove(body.arrival)
		body.arrival = nil
	}
}
