package store

import (
	"cmp"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/internal/shape"
)

// There are two audit tables. The protocol's audit log has an AuditEvent for each step of a
// session or a message. The host's own table has an AuditEntry for what a plugin or a token did.

// AuditEvent is a row of the protocol's audit log. Empty ids are stored as NULL.
type AuditEvent struct {
	Type       string
	MessageID  string
	DeliveryID string
	AgentID    string
	ChannelID  string
	// Code is empty for success.
	Code     abi.Code
	At       time.Time
	Metadata map[string]string
}

// Columns returns what the audit log stores for the code and the metadata.
func (e *AuditEvent) Columns() (code, metadata string) {
	code = cmp.Or(string(e.Code), "MACP_OK")
	if len(e.Metadata) == 0 {
		return code, "{}"
	}
	return code, string(shape.Encode(e.Metadata))
}

// AuditEntries holds what plugins and tokens did, and what they were refused.
type AuditEntries interface {
	// Add stores an entry. If an entry with the same key exists, the counts are added, and
	// the turn, the outcome and LastAt are replaced.
	Add(AuditEntry)
	// List returns up to q.Limit entries, the latest first.
	List(q AuditQuery) ([]AuditEntry, error)
}

// AuditEntry records one action of a plugin or a token, with a count of its repeats.
type AuditEntry struct {
	// Key is the same for repeats of an action.
	Key     [16]byte
	AgentID string
	// Digest is the digest of the plugin's module.
	Digest                     string
	Turn                       TurnID
	Kind, Op, Subject, Outcome string
	Count                      int64
	FirstAt, LastAt            time.Time
}

// TurnID names a plugin's turn by what it handles: deliveries, a timer, a tool call or the events of a run.
type TurnID struct {
	// DeliveryID is the first delivery of the batch, and Batch is the number of deliveries.
	DeliveryID         string
	Batch              int
	Timer, Tool, RunID string
}

// AuditQuery selects from an agent's audit entries. An empty kind matches all.
type AuditQuery struct {
	AgentID, Kind string
	Limit         int
}
