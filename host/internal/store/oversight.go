package store

import (
	"cmp"
	"crypto/sha256"
	"time"

	"github.com/macp-host/macp-host/abi"
)

// Usage holds what plugins and tokens have used of their storage and their daily requests.
type Usage interface {
	// StoredBytes sums an agent's charges, and its values and timers with
	// their names and RowBytes for each.
	StoredBytes(agentID string) (int64, error)
	// Charge is 0 for an item that has none.
	Charge(agentID, item string) (int64, error)
	PutCharge(agentID, item string, bytes int64)
	// Requests counts an agent's HTTP requests on a day, which is known only until the next.
	Requests(agentID string, day int64) (int, error)
	PutRequests(agentID string, day int64, count int)
}

// AuditEntries holds what plugins and tokens did and were refused.
type AuditEntries interface {
	// Add stores one. If its key is there, the counts are added and all but FirstAt is replaced.
	Add(AuditEntry)
	// List lists up to q.Limit of them, the latest first.
	List(q AuditQuery) ([]AuditEntry, error)
}

// Tokens holds the tokens of agents.
type Tokens interface {
	Put(Token)
	ByHash(hash []byte) (*Token, error)
	// List lists them by agent, then age.
	List() ([]Token, error)
	Delete(tokenID string)
}

// RowBytes is what a row counts for, beside its content.
const RowBytes = 128

// AuditEntry is a line of the record.
type AuditEntry struct {
	// Key is the same for repeats.
	Key     [16]byte
	AgentID string
	// Digest is that of the plugin's module.
	Digest                     string
	Turn                       TurnID
	Kind, Op, Subject, Outcome string
	Count                      int64
	FirstAt, LastAt            time.Time
}

// TurnID names a plugin's turn by what it handles: deliveries, a timer, a tool call or the events of a run.
type TurnID struct {
	// DeliveryID is the first of Batch deliveries.
	DeliveryID         string
	Batch              int
	Timer, Tool, RunID string
}

// AuditQuery selects from an agent's record. An empty kind matches all.
type AuditQuery struct {
	AgentID, Kind string
	Limit         int
}

// HashToken is what is kept of a token or of a seat's key.
func HashToken(secret string) []byte {
	sum := sha256.Sum256([]byte(secret))
	return sum[:]
}

// Token lets its holder act as an agent, under a grant.
type Token struct {
	ID          string
	Hash        []byte
	AgentID     string
	Grant       abi.Permissions
	ProfileSlug string
	Limits      TokenLimits
	// MetricsOnly marks a token that is good for /metrics alone, and acts as no agent.
	MetricsOnly bool
	CreatedAt   time.Time
	// ExpiresAt is zero for never.
	ExpiresAt time.Time
}

// TokenLimits is the part of abi.Limits that applies to a token. What is not set has a plugin's default.
type TokenLimits struct {
	WritesPerSecond *int `json:"writesPerSecond,omitzero" check:"min=0,max=1000000000"`
	SendMBPerHour   *int `json:"sendMBPerHour,omitzero" check:"min=0,max=1000000000"`
	StateMB         int  `json:"stateMB,omitzero" check:"min=1,max=1048576"`
}

// The limits that plugins and tokens have by default.
const (
	DefaultWritesPerSecond = 1000
	DefaultSendMBPerHour   = 256
	DefaultStateMB         = 64
)

// WithDefaults has every field set.
func (l TokenLimits) WithDefaults() TokenLimits {
	return TokenLimits{
		WritesPerSecond: cmp.Or(l.WritesPerSecond, new(DefaultWritesPerSecond)),
		SendMBPerHour:   cmp.Or(l.SendMBPerHour, new(DefaultSendMBPerHour)),
		StateMB:         cmp.Or(l.StateMB, DefaultStateMB),
	}
}

// Live reports whether there is such a token, and it has not expired.
func (k *Token) Live(now time.Time) bool {
	return k != nil && (k.ExpiresAt.IsZero() || now.Before(k.ExpiresAt))
}
