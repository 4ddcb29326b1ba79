package httpapi

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"slices"
	"strings"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/ops"
)

// route answers the request of an authenticated caller.
type route func(r *http.Request, caller bus.Caller) (any, error)

// forOperator refuses every caller but the operator.
func forOperator(handle func(*http.Request) (any, error)) route {
	return func(r *http.Request, caller bus.Caller) (any, error) {
		if !caller.IsOperator() {
			return nil, abi.Errorf(abi.ErrForbidden, "this route needs the operator's token; an agent's is for POST /v1/ops/{op} and /mcp")
		}
		return handle(r)
	}
}

// requireToken serves a route to the operator and to agents with a token.
func (a API) requireToken(handle route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		caller, ok := a.authenticate(w, r)
		if !ok {
			return
		}
		result, err := handle(r, caller)
		if err != nil {
			refuse(w, err)
			return
		}
		respond(w, http.StatusOK, result)
	}
}

func bearer(r *http.Request) string {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return token
	}
	return ""
}

// authenticate identifies the caller by its token. If that fails, it writes the refusal
// and returns the zero Caller, which may do nothing.
func (a API) authenticate(w http.ResponseWriter, r *http.Request) (caller bus.Caller, ok bool) {
	caller, ok = a.authenticateAny(w, r)
	if ok && caller.Kind == bus.TokenCaller && caller.Token.MetricsOnly {
		refuse(w, abi.Errorf(abi.ErrForbidden, "the token is only for GET /metrics"))
		return bus.Caller{}, false
	}
	return caller, ok
}

// authenticateAny is like authenticate, but also accepts a token that is only for metrics.
func (a API) authenticateAny(w http.ResponseWriter, r *http.Request) (caller bus.Caller, ok bool) {
	token := bearer(r)
	if a.isOperatorToken(token) {
		return bus.Operator(""), true
	}
	agent, err := a.Tokens.Authenticate(r.Context(), token)
	if err != nil {
		refuse(w, err)
		return bus.Caller{}, false
	}
	if agent == nil {
		w.Header().Set("WWW-Authenticate", "Bearer")
		refusal := abi.Errorf(abi.ErrForbidden, "the header Authorization: Bearer TOKEN is missing, wrong or out of date")
		respond(w, http.StatusUnauthorized, Refusal{refusal})
		return bus.Caller{}, false
	}
	return *agent, true
}

// actor returns the caller for an operation: the token's agent, or the operator acting as the agent named in agentHeader.
func (a API) actor(r *http.Request, caller bus.Caller) (bus.Caller, error) {
	named := r.Header.Get(agentHeader)
	switch caller.Kind {
	case bus.OperatorCaller:
		if named == "" {
			return bus.Caller{}, abi.Errorf(abi.ErrInvalid, "the header %s must name the agent to act as", agentHeader)
		}
		return a.Ops.Operator(named), nil
	case bus.TokenCaller:
		if named != "" && named != caller.AgentID {
			refusal := abi.Errorf(abi.ErrForbidden, "the token is for %q, and cannot act as %.256q", caller.AgentID, named)
			a.Ops.Note(caller, ops.Request{}, nil, refusal)
			return bus.Caller{}, refusal
		}
		return caller, nil
	default:
		return bus.Caller{}, abi.Errorf(abi.ErrForbidden, "the request is not authenticated")
	}
}

// mayReadMetrics allows the operator, a metrics token, and an agent that may list the other agents anyway.
func mayReadMetrics(caller bus.Caller) bool {
	if caller.Kind == bus.TokenCaller {
		return caller.Token.MetricsOnly || slices.Contains(ops.Granted(caller.Grant), "list_agents")
	}
	return caller.IsOperator()
}

func (a API) isOperatorToken(token string) bool {
	return matches(token, a.Token) || matches(token, a.LocalToken) || a.Console != nil && a.Console.Admits(token)
}

// matches compares tokens in constant time. An empty token matches nothing.
func matches(token, known string) bool {
	given, want := sha256.Sum256([]byte(token)), sha256.Sum256([]byte(known))
	return token != "" && subtle.ConstantTimeCompare(given[:], want[:]) == 1
}
