package store

import (
	"cmp"
	"crypto/sha256"
	"time"

	"github.com/macp-host/macp-host/abi"
)

// Tokens holds the tokens of agents.
type Tokens interface {
	Put(Token)
	ByHash(hash []byte) (*Token, error)
	// List returns all tokens, ordered by agent and then by age.
	List() ([]Token, error)
	Delete(tokenID string)
}

// HashToken returns the hash that is stored in place of a token or a seat's key.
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
	// MetricsOnly marks a token that is valid only for /metrics, and acts as no agent.
	MetricsOnly bool
	CreatedAt   time.Time
	// ExpiresAt is zero for a token that never expires.
	ExpiresAt time.Time
}

// Live reports whether the token exists and has not expired. The token may be nil.
func (k *Token) Live(now time.Time) bool {
	return k != nil && (k.ExpiresAt.IsZero() || now.Before(k.ExpiresAt))
}

// TokenLimits is the part of abi.Limits that applies to a token. A limit that is not set has a plugin's default.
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

// WithDefaults returns the limits with every unset field at its default.
func (l TokenLimits) WithDefaults() TokenLimits {
	return TokenLimits{
		WritesPerSecond: cmp.Or(l.WritesPerSecond, new(DefaultWritesPerSecond)),
		SendMBPerHour:   cmp.Or(l.SendMBPerHour, new(DefaultSendMBPerHour)),
		StateMB:         cmp.Or(l.StateMB, DefaultStateMB),
	}
}
