package httpapi

import (
	"math"
	"net/http"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/agent/journal"
	"github.com/macp-host/macp-host/host/internal/ops/admin"
	"github.com/macp-host/macp-host/host/internal/store"
)

// The bodies of the operator's routes.
type (
	// Agents answers GET /v1/agents.
	Agents struct {
		Agents []admin.AgentInfo `json:"agents"`
	}
	// DeadLetters answers GET /v1/dead-letters.
	DeadLetters struct {
		DeadLetters []admin.DeadLetter `json:"deadLetters"`
	}
	// Audit answers GET /v1/agents/{id}/audit.
	Audit struct {
		Entries []admin.AuditEntry `json:"entries"`
	}
	// Tokens answers GET /v1/tokens.
	Tokens struct {
		Tokens []admin.TokenInfo `json:"tokens"`
	}
	// PruneRequest is the body of POST /v1/prune.
	PruneRequest struct {
		OlderThanMs int64 `json:"olderThanMs" check:"required,min=1,max=3155760000000"`
	}
	// Retried answers a retry, with the id of the new delivery.
	Retried struct {
		DeliveryID string `json:"deliveryId"`
	}
)

// The most items that one response holds.
const (
	MaxDeadLetters  = 1000
	MaxAuditEntries = 100_000
)

func (a API) agents(r *http.Request) (any, error) {
	agents, err := a.Reports.Agents(r.Context())
	return Agents{agents}, err
}

func (a API) endAgent(r *http.Request) (any, error) {
	return abi.Empty{}, a.Plugins.EndAgent(r.Context(), r.PathValue("id"))
}

func (a API) deliveries(r *http.Request) (any, error) {
	q := queryOf(r)
	cursor := q.number("cursor", 0, -math.MaxInt32, math.MaxInt64)
	waitMs := q.number("waitMs", 0, 0, maxWaitMs)
	if q.err != nil {
		return nil, q.err
	}
	return a.Reports.Tail(r.Context(), cursor, time.Duration(waitMs)*time.Millisecond)
}

func (a API) deadLetters(r *http.Request) (any, error) {
	q := queryOf(r)
	limit := q.number("limit", 100, 1, MaxDeadLetters)
	if q.err != nil {
		return nil, q.err
	}
	letters, err := a.DeadLetters.List(r.Context(), q.Get("agent"), int(limit))
	return DeadLetters{letters}, err
}

func (a API) retryDeadLetter(r *http.Request) (any, error) {
	decision, err := decodeBody[journal.Decision](r, abi.MaxPayloadBytes)
	if err != nil {
		return nil, err
	}
	id, err := a.Turns.RetryDeadLetter(r.Context(), r.PathValue("id"), decision)
	return Retried{id}, err
}

func (a API) dropDeadLetter(r *http.Request) (any, error) {
	return abi.Empty{}, a.DeadLetters.Drop(r.Context(), r.PathValue("id"))
}

func (a API) audit(r *http.Request) (any, error) {
	q := queryOf(r)
	limit := q.number("limit", 100, 1, MaxAuditEntries)
	if q.err != nil {
		return nil, q.err
	}
	entries, err := a.Reports.Audit(r.Context(), store.AuditQuery{AgentID: r.PathValue("id"), Kind: q.Get("kind"), Limit: int(limit)})
	return Audit{entries}, err
}

func (a API) tokens(r *http.Request) (any, error) {
	tokens, err := a.Tokens.List(r.Context())
	return Tokens{tokens}, err
}

func (a API) createToken(r *http.Request) (any, error) {
	request, err := decodeBody[admin.TokenRequest](r, abi.MaxPayloadBytes)
	if err != nil {
		return nil, err
	}
	return a.Tokens.Create(r.Context(), request)
}

func (a API) prune(r *http.Request) (any, error) {
	request, err := decodeBody[PruneRequest](r, smallBody)
	if err != nil {
		return nil, err
	}
	return a.Maintenance.Prune(r.Context(), time.Duration(request.OlderThanMs)*time.Millisecond)
}

func (a API) metrics(w http.ResponseWriter, r *http.Request) {
	caller, ok := a.authenticateAny(w, r)
	if !ok {
		return
	}
	if !mayReadMetrics(caller) {
		refuse(w, abi.Errorf(abi.ErrForbidden,
			"this route needs the operator's token, or one made with: macp-host tokens create NAME --metrics"))
		return
	}
	a.Metrics.ServeHTTP(w, r)
}

func (a API) revokeToken(r *http.Request) (any, error) {
	return abi.Empty{}, a.Tokens.Revoke(r.Context(), r.PathValue("id"))
}
