package store

import "time"

// Overview holds nothing of its own. It reads across all agents, for the operator, and only in Read.
// No method's cost grows with the finished deliveries.
type Overview interface {
	// Backlogs has the agents with live pending deliveries. A plugin's delivery with DefaultTTL always counts.
	Backlogs(now time.Time) (map[string]Backlog, error)
	// Memberships lists each agent's channels, sorted.
	Memberships() (map[string][]string, error)
	// PositionUpTo is that of the newest delivery that is not after a position, or 0.
	PositionUpTo(position int64) (int64, error)
	// ScanBackward visits the deliveries from a position back. A row's cost grows with its content, so the visitor has to watch the time.
	ScanBackward(through int64, withText bool, visit func(DeliverySummary) bool) error
	// Summary returns a delivery with the start of its content.
	Summary(deliveryID string) (*DeliverySummary, error)
	// History lists the steps of a delivery after its sending, in no order.
	History(deliveryID string) ([]Step, error)
	// LatestMemories visits those of every shelf, the last stored first.
	LatestMemories(visit func(Memory) bool) error
}

// Backlog sums up an agent's live pending deliveries.
type Backlog struct {
	Count  int64
	Oldest time.Time
}

// SummaryLength is how many characters of its content a glance has.
const SummaryLength = 300

// DeliverySummary is a delivery in brief.
type DeliverySummary struct {
	Ref
	From, Type string
	// Text is the content, its start or nothing, as was asked for.
	Text   string
	SentAt time.Time
}

// Step is something that happened to a delivery.
type Step struct {
	At time.Time
	// What is a level of acknowledgement, the type of a row of the audit log, or one of the constants below.
	What, Detail string
}

// The steps that are the host's own.
const (
	StepRetryDue   = "retry"
	StepDeadLetter = "dead_letter"
	StepClosed     = "dead_letter.closed"
)
