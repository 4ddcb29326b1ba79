package httpapi

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
)

func TestOnlyAnExplicitOperatorHasTheOperatorsRights(t *testing.T) {
	t.Parallel()
	api := API{Token: "secret"}
	r := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil)
	r.Header.Set(agentHeader, "ann")
	operatorRoute := forOperator(func(*http.Request) (any, error) { return abi.Empty{}, nil })

	missing, ok := api.authenticate(httptest.NewRecorder(), r)
	require.False(t, ok)
	assert.Zero(t, missing)
	for _, caller := range []bus.Caller{missing, {Kind: bus.PluginCaller}, {Kind: bus.TriggerCaller}} {
		_, err := operatorRoute(r, caller)
		assert.ErrorIs(t, err, abi.ErrForbidden)
		_, err = api.actor(r, caller)
		assert.ErrorIs(t, err, abi.ErrForbidden)
		assert.False(t, mayReadMetrics(caller))
	}

	r.Header.Set("Authorization", "Bearer secret")
	operator, ok := api.authenticate(httptest.NewRecorder(), r)
	require.True(t, ok)
	_, err := operatorRoute(r, operator)
	assert.NoError(t, err)
	actor, err := api.actor(r, operator)
	assert.NoError(t, err)
	assert.Equal(t, bus.Operator("ann"), actor)
	assert.True(t, mayReadMetrics(operator))
}
