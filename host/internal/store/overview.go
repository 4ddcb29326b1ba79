package store

import "time"

// Overview reads across all agents, for the operator. It has no rows of its own, and may be used
// only in Store.Read. No method's cost grows with the number of finished deliveries.
type Overview interface {
	// Backlogs returns the backlog of each agent that has live pending deliveries. A plugin's
	// delivery with DefaultTTL always counts as live.
	Backlogs(now time.Time) (map[string]Backlog, error)
	// Memberships returns each agent's channels, sorted.
	Memberships() (map[string][]string, error)
	// PositionUpTo returns the position of the newest delivery at or before a position, or 0.
	PositionUpTo(position int64) (int64, error)
	// ScanBackward visits deliveries from a position back to the oldest. A row's cost grows
	// with its content, so the visitor has to limit its own time.
	ScanBackward(through int64, withText bool, visit func(DeliverySummary) bool) error
	// Summary returns a delivery with the first SummaryLength characters of its content.
	Summary(deliveryID string) (*DeliverySummary, error)
	// History returns what happened to a delivery after it was sent, in no order.
	History(deliveryID string) ([]DeliveryEvent, error)
	// LatestMemories visits the memories of every scope, the last stored first.
	LatestMemories(visit func(Memory) bool) error
}

// Backlog summarizes an agent's live pending deliveries.
type Backlog struct {
	Count  int64
	Oldest time.Time
}

// SummaryLength is how many characters of content Overview.Summary returns.
const SummaryLength = 300

// DeliverySummary is a delivery in brief.
type DeliverySummary struct {
	Ref
	From, Type string
	// Text is the whole content, its start or empty, depending on what was asked for.
	Text   string
	SentAt time.Time
}

// DeliveryEvent is something that happened to a delivery.
type DeliveryEvent struct {
	At time.Time
	// What is an acknowledgement level, the type of an audit event, or one of the constants below.
	What, Detail string
}

// The steps that the host adds to those of the protocol.
const (
	StepRetryDue   = "retry"
	StepDeadLetter = "dead_letter"
	StepClosed     = "dead_letter.closed"
)
