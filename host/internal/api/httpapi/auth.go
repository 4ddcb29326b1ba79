package httpapi

import (
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"strings"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/ops"
)

// route answers a request. Agent is nil for the operator.
type route func(r *http.Request, agent *bus.Caller) (any, error)

// forOperator keeps agents' tokens from a route.
func forOperator(handle func(*http.Request) (any, error)) route {
	return func(r *http.Request, agent *bus.Caller) (any, error) {
		if agent != nil {
			return nil, abi.Errorf(abi.ErrForbidden, "this route needs the operator's token; an agent's is for POST /v1/ops/{op} and /mcp")
		}
		return handle(r)
	}
}

// guard serves a route to those who have a token.
func (a API) guard(handle route) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		agent, ok := a.authenticate(w, r)
		if !ok {
			return
		}
		if result, err := handle(r, agent); err != nil {
			refuse(w, err)
		} else {
			respond(w, http.StatusOK, result)
		}
	}
}

func bearer(r *http.Request) string {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return token
	}
	return ""
}

// authenticate returns nil for the operator. Unless ok, it has answered.
func (a API) authenticate(w http.ResponseWriter, r *http.Request) (agent *bus.Caller, ok bool) {
	agent, ok = a.authenticateAny(w, r)
	if ok && agent != nil && agent.Token.MetricsOnly {
		refuse(w, abi.Errorf(abi.ErrForbidden, "the token is for GET /metrics alone"))
		return nil, false
	}
	return agent, ok
}

// authenticateAny also accepts a token for metrics.
func (a API) authenticateAny(w http.ResponseWriter, r *http.Request) (agent *bus.Caller, ok bool) {
	token := bearer(r)
	if a.isOperators(token) {
		return nil, true
	}
	agent, err := a.Tokens.Authenticate(r.Context(), token)
	if err != nil {
		refuse(w, err)
	} else if agent == nil {
		w.Header().Set("WWW-Authenticate", "Bearer")
		respond(w, http.StatusUnauthorized, Refusal{abi.Errorf(abi.ErrForbidden, "the header Authorization: Bearer TOKEN is missing, wrong or out of date")})
	}
	return agent, agent != nil && err == nil
}

// actor is the token's agent, or the one that the operator names.
func (a API) actor(r *http.Request, agent *bus.Caller) (bus.Caller, error) {
	switch named := r.Header.Get(agentHeader); {
	case agent == nil && named == "":
		return bus.Caller{}, abi.Errorf(abi.ErrInvalid, "the header %s must name the agent to act as", agentHeader)
	case agent == nil:
		return a.Ops.Operator(named), nil
	case named != "" && named != agent.AgentID:
		refusal := abi.Errorf(abi.ErrForbidden, "the token is for %q, and cannot act as %.256q", agent.AgentID, named)
		a.Ops.Note(*agent, ops.Request{}, nil, refusal)
		return bus.Caller{}, refusal
	}
	return *agent, nil
}

func (a API) isOperators(token string) bool {
	return matches(token, a.Token) || matches(token, a.LocalToken) || a.Console != nil && a.Console.Admits(token)
}

func matches(token, known string) bool {
	given, want := sha256.Sum256([]byte(token)), sha256.Sum256([]byte(known))
	return token != "" && subtle.ConstantTimeCompare(given[:], want[:]) == 1
}
