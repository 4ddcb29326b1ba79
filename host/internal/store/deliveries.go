package store

import (
	"time"

	"github.com/macp-host/macp-host/abi"
)

// Deliveries holds messages, one row for each recipient. A delivery is pending while it is queued or surfaced. It is
// live until the whole second in which its TTL ends has passed, and overdue after that.
type Deliveries interface {
	// Preload tells the store that these agents' sessions and queues are about to be read.
	Preload(agentIDs []string)
	// Queue summarizes an agent's pending deliveries.
	Queue(agentID string, now time.Time) (Queue, error)
	// Pending visits live pending deliveries by priority, then by sequence number, except those whose turn waits.
	// Visit must not use the transaction.
	Pending(q PendingQuery, visit func(*Delivery) bool) error
	// CountFrom counts an agent's pending deliveries from one sender.
	CountFrom(agentID, senderID string) (int64, error)
	// Oversized returns the live pending deliveries below interrupt priority whose
	// content is over q.MaxBytes. It ignores q.Limit.
	Oversized(q PendingQuery) ([]Ref, error)
	// Overdue returns an agent's pending deliveries that are no longer live.
	Overdue(agentID string, now time.Time) ([]Overdue, error)
	// AgentsWithOverdue returns the agents that have an overdue delivery. Unless all is set, it counts
	// only the deliveries that the host has to act on: a plugin's, and those with DefaultTTL or NotifyOnFailure.
	AgentsWithOverdue(all bool, now time.Time) ([]string, error)
	// NextToEvict returns the oldest live queued delivery of the lowest priority.
	NextToEvict(agentID string, now time.Time) (*Ref, error)
	// NextRetry returns the first time after now at which a retry is due, or the zero time.
	NextRetry(agentID string, now time.Time) (time.Time, error)
	// Waking returns the deliveries whose turn has waited until its WakeAtMs. No other turn's wait ends before next, which
	// is zero if there is none.
	Waking(agentID string, now time.Time) (due []*QueueItem, next time.Time, err error)

	// Queued returns one of an agent's pending deliveries, or nil. The result belongs to the store, and must not be changed.
	Queued(agentID, deliveryID string) (*QueueItem, error)
	// Line returns the pending deliveries of one of an agent's conversations, in the order in which they were sent.
	// The result belongs to the store, and is valid until the next write.
	Line(agentID string, c Conversation) ([]*QueueItem, error)
	// Lines visits the line of each conversation that has one, in no order. Visit must not use the transaction.
	Lines(agentID string, visit func([]*QueueItem)) error

	// Ref looks up a delivery without reading its content.
	Ref(deliveryID string) (*Ref, error)
	Get(deliveryID string) (*Delivery, error)
	// OfMessage returns a message's deliveries, oldest first.
	OfMessage(messageID string) ([]Copy, error)
	// Since visits up to limit deliveries after a position, oldest first. A
	// negative position counts back from the end.
	Since(position int64, limit int, visit func(*Delivery) bool) error
	// Lost returns the deliveries sent since a time that were dropped or expired
	// and never became dead letters.
	Lost(agentID string, since time.Time) ([]Ref, error)

	// Insert stores a delivery under the recipient's next sequence number.
	Insert(*Delivery)
	// SetState changes the state of a pending delivery.
	SetState(ref Ref, state string)
	// ExtendTTL lengthens the TTL of a pending delivery whose sender chose none.
	ExtendTTL(ref Ref, ttlSeconds int64)
	// RecordAck records when an acknowledgement level was first reached. Reads may not see it before the commit.
	RecordAck(deliveryID, level string, now time.Time)
	// PutRetry holds a delivery back until its retry is due. Finishing the delivery clears the retry.
	PutRetry(ref Ref, attempts int, notBefore time.Time)
	// PutTurn stores the turn of a pending delivery.
	PutTurn(ref Ref, turn Turn)
}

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

// Ref is the part of a delivery that is needed to change its state.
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

// Delivery is one recipient's copy of a message.
type Delivery struct {
	Ref
	Envelope
	DestinationType string
	To              string
	ContentType     string
	Type            string
	Content         string
	Sequence        int64
	SentAt          time.Time
	TTLSeconds      int64

	// The protocol's table has no columns for the fields below.

	ReplyTo         string
	Routing         Routing
	NotifyOnFailure bool
	// DefaultTTL reports that the sender chose no TTL, so the host may extend it.
	DefaultTTL bool
	// Overflowed reports that the delivery was let into a queue that was full.
	Overflowed bool
	// Attempts counts the delivery's failures so far. Insert does not write it.
	Attempts int
	// Turn is not written by Insert either.
	Turn Turn
}

// Conversation returns the delivery's conversation at its recipient.
func (d *Delivery) Conversation() Conversation {
	return (&Placement{d.From.AgentID, d.Routing, d.Turn}).Conversation(&d.Ref)
}

// QueueItem is a pending delivery without its content.
type QueueItem struct {
	Ref
	Placement
	Sequence int64
	ReplyTo  string
	Attempts int
	// RetryAtMs is when the delivery's retry is due, or 0 if it has none.
	RetryAtMs int64
}

// Running reports whether an attempt at the delivery's turn is under way, or was when its host stopped.
func (item *QueueItem) Running() bool { return item.Turn.Host != "" }

// Waiting reports whether the delivery's turn waits for an answer.
func (item *QueueItem) Waiting() bool { return item.Turn.WakeAtMs != 0 }

// InTurn reports whether the delivery's turn is running or waiting, or is about to go on after a wait.
// Such a delivery does not count toward the size of its queue, and does not expire.
func (item *QueueItem) InTurn() bool { return item.Running() || item.Waiting() || item.Turn.Resumed }

// Envelope is the part of a delivery that the protocol stores as JSON: the sender, the context and the
// acknowledgement that the sender asked for. The lists may be shared, and must not be changed.
type Envelope struct {
	From             abi.Sender
	RelevanceTags    []string
	Confidence       float64
	SourceReferences []string
	AckLevel         string

	// Malformed reports that another program wrote a column that does not parse. The fields
	// of that column are then zero, except that Confidence is 1.
	Malformed bool
	// Original is the stored text, if encoding the fields might not reproduce it. Insert stores it in
	// place of the fields, so that a retried dead letter keeps whatever another program wrote.
	Original *EnvelopeColumns
}

// EnvelopeColumns is the text of the columns from_json, context_json and ack_json.
type EnvelopeColumns struct{ From, Context, Ack string }

// HasExtras reports whether the message has values that the protocol's table cannot hold.
func (d *Delivery) HasExtras() bool {
	// With no extras stored, a TTL of the default length is read as DefaultTTL.
	impliedDefaultTTL := d.TTLSeconds == DefaultTTLSeconds
	return d.ReplyTo != "" || d.Routing != Routing{} || d.NotifyOnFailure || d.Overflowed || d.DefaultTTL != impliedDefaultTTL
}

// Overdue is a pending delivery whose TTL has run out.
type Overdue struct {
	Ref
	// SentAt is truncated to whole seconds.
	SentAt          time.Time
	DefaultTTL      bool
	NotifyOnFailure bool
	Overflowed      bool
}

// Copy is the progress of one recipient's copy of a message.
type Copy struct {
	Ref
	// Its SenderID is empty if another program stored no readable sender.
	Placement
	TTLSeconds int64
	// A time is zero if its acknowledgement level has not been reached.
	QueuedAt, ReceivedAt, ProcessedAt time.Time
}

// Queue summarizes an agent's pending deliveries.
type Queue struct {
	// Live counts the deliveries whose TTL has not run out.
	Live int64
	// InTurn counts those of them for which QueueItem.InTurn is true.
	InTurn int64
	// ByPriority splits Live by priority.
	ByPriority [abi.Interrupt + 1]int64
	// HasOverdue reports that some deliveries have run out and are not yet marked expired.
	HasOverdue bool
	// MaxBytes is at least the size of the largest content.
	MaxBytes int64
	// NextExpiry is no later than the time at which the next delivery runs out. It is zero if none is live.
	NextExpiry time.Time
}

// Size is how many deliveries count toward the size of the queue.
func (q Queue) Size() int64 { return q.Live - q.InTurn }

// PendingQuery selects from an agent's live pending deliveries.
type PendingQuery struct {
	AgentID     string
	Now         time.Time
	MinPriority abi.Priority
	// OrReplies also keeps the replies below MinPriority.
	OrReplies bool
	// ReplyTo, if set, keeps only replies to that message.
	ReplyTo string
	// Only, if set, keeps the deliveries for which it returns true.
	Only func(*QueueItem) bool
	// MaxBytes, if set, leaves out larger deliveries below interrupt priority.
	MaxBytes int64
	// Due leaves out deliveries that are held back for a retry.
	Due bool
	// NewestFirst orders by sequence number alone, descending.
	NewestFirst bool
	Limit       int
}
