package httpapi

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestBudgetRefusesStalledWebhooksFirst(t *testing.T) {
	t.Parallel()
	budget := newBodyBudget(bodyLimits{total: 100, perToken: 60, webhooks: 30})
	begin := func(account string) *meteredBody { return &meteredBody{account: account, w: httptest.NewRecorder()} }

	finished, stalled, fresh := begin(noToken), begin(noToken), begin(noToken)
	assert.True(t, budget.charge(finished, 10, true))
	assert.True(t, budget.charge(stalled, 20, false))
	assert.True(t, budget.charge(fresh, 15, false))
	assert.False(t, budget.charge(stalled, 0, true), "the oldest unfinished webhook made way")
	assert.False(t, finished.refused)

	assert.True(t, budget.charge(begin("ann"), 60, true))
	assert.False(t, budget.charge(begin("ann"), 1, true), "one token has only its part")
	assert.False(t, fresh.refused)
	assert.True(t, budget.charge(begin("bob"), 30, false))
	assert.True(t, fresh.refused, "webhooks make way for a token")
	assert.False(t, budget.charge(begin("cy"), 1, false), "the total holds")
	assert.False(t, budget.charge(begin(noToken), 1, false))
	assert.Equal(t, map[string]int64{noToken: 10, "ann": 60, "bob": 30}, budget.accounts)
}

func TestBodyIsChargedForWhatWasReadUntilItsHandlerReturns(t *testing.T) {
	t.Parallel()
	budget := newBodyBudget(defaultBodyLimits)
	for path, account := range map[string]string{"/v1/webhooks/a": noToken, "/runs": "key"} {
		r := httptest.NewRequestWithContext(t.Context(), http.MethodPost, path, strings.NewReader("three"))
		r.ContentLength = 1 << 20
		r.Header.Set("Authorization", "bEARER  key")
		budget.meter(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			assert.Zero(t, budget.total)
			_, err := r.Body.Read(make([]byte, 3))
			assert.NoError(t, err)
			assert.Equal(t, map[string]int64{account: 3}, budget.accounts)
		})).ServeHTTP(httptest.NewRecorder(), r)
		assert.Zero(t, budget.total)
		assert.Empty(t, budget.accounts)
		assert.Zero(t, budget.arriving.Len())
	}
}
