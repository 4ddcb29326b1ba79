package store

import (
	"encoding/json"

	"github.com/macp-host/macp-host/internal/shape"
)

// The protocol's defaults for settings that a session leaves out.
const (
	DefaultMaxPending   = 200
	DefaultContextBytes = 16384
)

// Settings is what the three JSON columns of a session hold.
type Settings struct {
	Role            string
	InterestTags    []string
	MaxPending      int64
	MaxContextBytes int64
	// NoBudget reports that another program left MaxContextBytes to its default.
	NoBudget bool
}

// Columns encodes the settings in the protocol's form.
func (s Settings) Columns() (capabilities, interestTags, queuePreferences string) {
	capabilities = string(shape.Encode(struct {
		Role            string   `json:"role"`
		InjectionTiers  []string `json:"injection_tiers"`
		AckLevels       []string `json:"ack_levels"`
		MaxContextBytes int64    `json:"max_context_bytes"`
	}{
		Role:            s.Role,
		InjectionTiers:  []string{"tier1_polling"},
		AckLevels:       []string{"received", "queued", "processed"},
		MaxContextBytes: s.MaxContextBytes,
	}))
	interestTags = string(shape.Encode(s.InterestTags))
	queuePreferences = string(shape.Encode(map[string]int64{"max_pending_messages": s.MaxPending}))
	return capabilities, interestTags, queuePreferences
}

// ParseSettings decodes the columns, which any program may have written. A setting that
// is missing or malformed takes its default.
func ParseSettings(capabilities, interestTags, queuePreferences string) Settings {
	var fields struct {
		Role            string      `json:"role"`
		MaxContextBytes json.Number `json:"max_context_bytes"`
		MaxPending      json.Number `json:"max_pending_messages"`
	}
	var s Settings
	_ = json.Unmarshal([]byte(capabilities), &fields)
	_ = json.Unmarshal([]byte(queuePreferences), &fields)
	_ = json.Unmarshal([]byte(interestTags), &s.InterestTags)
	s.Role = fields.Role
	s.MaxPending = wholeNumberOr(fields.MaxPending, DefaultMaxPending)
	s.MaxContextBytes = wholeNumberOr(fields.MaxContextBytes, 0)
	if s.MaxContextBytes <= 0 {
		s.MaxContextBytes = DefaultContextBytes
		s.NoBudget = true
	}
	return s
}

// wholeNumberOr truncates n and clamps it to the range 0 to 2^53. It returns fallback if n is not a number.
func wholeNumberOr(n json.Number, fallback int64) int64 {
	f, err := n.Float64()
	if err != nil {
		return fallback
	}
	return int64(max(0, min(f, 1<<53)))
}
