package store

import (
	"cmp"
	"encoding/json"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/internal/shape"
)

// The states of a delivery.
const (
	Queued       = "queued"
	Surfaced     = "surfaced"
	Acknowledged = "acknowledged"
	Expired      = "expired"
	Dropped      = "dropped"
)

// DefaultTTLSeconds is the protocol's TTL for a message whose sender chose none.
const DefaultTTLSeconds = 3600

// FormatTime writes a time as the protocol does. The width is fixed because
// other programs sort these as text.
func FormatTime(t time.Time) string {
	// RFC3339 has a fast path in package time, which a layout with milliseconds has not.
	text, ms := t.UTC().AppendFormat(make([]byte, 0, 32), time.RFC3339), t.Nanosecond()/1e6
	return string(append(text[:len(text)-1], '.', byte('0'+ms/100), byte('0'+ms/10%10), byte('0'+ms%10), 'Z'))
}

// Session is an agent with its current session.
type Session struct {
	AgentID      string
	ID           string
	Name         string
	Active       bool
	RegisteredAt time.Time
	Settings
	// HostedID is the session that the host keeps for this agent, if it is a
	// plugin. It differs from ID once another program has registered the agent.
	// PutSession does not write it.
	HostedID string
	// Lease is the token under which a host of a cluster runs it, or else empty.
	Lease string
}

// Hosted reports whether the agent's id belongs to a plugin.
func (s *Session) Hosted() bool { return s != nil && s.HostedID != "" }

// Ref is the part of a delivery that is needed to move it on.
type Ref struct {
	// Position grows with each delivery stored.
	Position   int64
	DeliveryID string
	MessageID  string
	// AgentID is the recipient.
	AgentID string
	// ChannelID is empty for a direct message.
	ChannelID string
	Priority  abi.Priority
	State     string
	// Bytes is the measured length of the content.
	Bytes int64
}

// Pending reports whether the delivery can still be acknowledged.
func (r *Ref) Pending() bool { return r.State == Queued || r.State == Surfaced }

// Delivery is one recipient's copy of a message. The JSON columns are as
// stored, and another program may have written anything there.
type Delivery struct {
	Ref
	DestinationType string
	To              string
	ContentType     string
	Type            string
	Content         string
	FromJSON        string
	ContextJSON     string
	AckJSON         string
	Sequence        int64
	SentAt          time.Time
	TTLSeconds      int64

	ReplyTo         string
	NotifyOnFailure bool
	// DefaultTTL reports that the sender chose no TTL, so the host may extend it.
	DefaultTTL bool
	// Overflowed reports that it was let into a queue that was full.
	Overflowed bool
	// Attempts counts its failures so far. It is not written.
	Attempts int
}

// HasExtras reports whether the protocol's columns leave something about the message unsaid.
func (d *Delivery) HasExtras() bool {
	return d.ReplyTo != "" || d.NotifyOnFailure || d.Overflowed || d.DefaultTTL != (d.TTLSeconds == DefaultTTLSeconds)
}

// Overdue is a pending delivery whose TTL has run out.
type Overdue struct {
	Ref
	// SentAt is in whole seconds.
	SentAt                                  time.Time
	DefaultTTL, NotifyOnFailure, Overflowed bool
}

// Copy is a delivery's progress.
type Copy struct {
	Ref
	FromJSON   string
	TTLSeconds int64
	// The times are zero for a level not reached.
	QueuedAt, ReceivedAt, ProcessedAt time.Time
}

// Queue sums up an agent's pending deliveries.
type Queue struct {
	// Live counts those that have not run out.
	Live int64
	// ByPriority splits Live.
	ByPriority [abi.Interrupt + 1]int64
	// HasOverdue reports that some have run out and are not yet marked expired.
	HasOverdue bool
	// MaxBytes is at least the size of the largest.
	MaxBytes int64
	// NextExpiry is no later than when the next one runs out. It is zero if none is live.
	NextExpiry time.Time
}

// PendingQuery selects from an agent's live pending deliveries.
type PendingQuery struct {
	AgentID     string
	Now         time.Time
	MinPriority abi.Priority
	// OrReplies also keeps the replies below MinPriority.
	OrReplies bool
	// ReplyTo, if set, keeps only replies to that message.
	ReplyTo string
	// MaxBytes, if set, leaves out larger deliveries below interrupt priority.
	MaxBytes int64
	// Due leaves out deliveries that are held back for a retry.
	Due bool
	// NewestFirst orders by sequence alone, backwards.
	NewestFirst bool
	Limit       int
}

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

// Columns returns what the log stores for the code and the metadata.
func (e *AuditEvent) Columns() (code, metadata string) {
	if metadata = "{}"; len(e.Metadata) > 0 {
		metadata = string(shape.Encode(e.Metadata))
	}
	return cmp.Or(string(e.Code), "MACP_OK"), metadata
}

// Reservation reserves an agent's id for a plugin.
type Reservation struct {
	AgentID   string
	SessionID string
	Since     time.Time
	// Stopped reports that the plugin deregistered and awaits the operator.
	Stopped bool
	// Channels holds those that the plugin itself joined (true) or left (false).
	Channels map[string]bool
}

// Owner is the plugin to which an agent's mail and state belong. It outlasts
// the reservation of the id, and is void once the agent has another session.
type Owner struct {
	AgentID, SessionID string
	Origin
	// StartError is why the plugin did not start at its last load, or empty if it did.
	StartError string
}

// Origin tells a plugin from another with the same id.
type Origin struct {
	// Source is where the plugin came from, and Digest is that of its module.
	Source string `json:"source"`
	Digest string `json:"digest"`
	// Managed reports that the operator chooses its versions: it is installed, or loaded by a program that embeds the host.
	Managed bool `json:"managed"`
}

// Guard is an enabled plugin with hooks that can change or refuse a request.
type Guard struct {
	EntryID   string
	Hooks     []string
	Intercept abi.Intercept
}

// DeadLetter explains a delivery that was given up on.
type DeadLetter struct {
	DeliveryID string
	AgentID    string
	Reason     string
	Error      string
	Attempts   int
	At         time.Time
	// Prunable lets retention remove it while it is open. It is not read back.
	Prunable bool
}

// DeadLetterQuery selects dead letters. An empty field matches all.
type DeadLetterQuery struct {
	AgentID    string
	DeliveryID string
	Limit      int
}

// Timer is a durable alarm of a hosted agent.
type Timer struct {
	AgentID string
	Name    string
	// Token changes each time the timer is set, so that a firing can tell
	// whether the timer is still the one that fired.
	Token string
	Due   time.Time
	// Every is zero for a timer that fires once.
	Every    time.Duration
	Data     json.RawMessage
	Attempts int
}
