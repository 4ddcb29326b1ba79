package store

import (
	"time"

	"github.com/macp-host/macp-host/abi"
)

// Overview reads across all agents, for the operator. It is for Read, and not
// for Write. No method's cost grows with the finished deliveries.
type Overview interface {
	// Backlogs has the agents with live pending deliveries.
	Backlogs(now time.Time) (map[string]Backlog, error)
	// Memberships lists each agent's channels, sorted.
	Memberships() (map[string][]string, error)
	// PositionUpTo is that of the newest delivery that is not after a position, or 0.
	PositionUpTo(position int64) (int64, error)
	// Glances lists those that match, the newest first.
	Glances(q GlanceQuery) ([]Glance, error)
	// Traffic sums up the deliveries after a position.
	Traffic(after int64) ([]Flow, error)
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

// GlanceLength is how many characters of its content a glance has.
const GlanceLength = 300

// Glance is a delivery in brief.
type Glance struct {
	Ref
	From, Type, Preview string
	SentAt              time.Time
}

// GlanceQuery selects deliveries. A zero field matches all.
type GlanceQuery struct {
	DeliveryID string
	// The position is above After, and at most Through.
	After, Through int64
	// AgentID is the sender or the recipient.
	AgentID, ChannelID, State string
	MinPriority               abi.Priority
	// Text is in the type or the content, with ASCII letters in either case.
	Text  string
	Limit int
}

// Flow counts the deliveries from one agent to another, directly or through one channel.
type Flow struct {
	From      string `json:"from"`
	To        string `json:"to"`
	ChannelID string `json:"channelId"`
	Count     int64  `json:"count"`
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
