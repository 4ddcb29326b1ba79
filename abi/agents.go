package abi

// The statuses of an agent.
const (
	AgentActive   = "active"
	AgentSleeping = "sleeping"
	AgentInactive = "inactive"
	AgentDeleted  = "deleted"
)

// Presence describes an agent and its session.
type Presence struct {
	AgentID   string `json:"agentId"`
	SessionID string `json:"sessionId"`
	Name      string `json:"name"`
	// When the session was registered.
	RegisteredAt string `json:"registeredAt"`
	// `active` or `sleeping`.
	Status string `json:"status"`
	// The profile whose tasks the agent may take.
	ProfileSlug  *string  `json:"profileSlug"`
	Role         string   `json:"role,omitzero"`
	InterestTags []string `json:"interestTags"`
	// The channels that the agent has joined, sorted.
	Channels []string `json:"channels"`
}

// Peer describes an agent and how much work it has waiting.
type Peer struct {
	Presence
	MaxPendingMessages int64 `json:"maxPendingMessages"`
	MaxContextBytes    int64 `json:"maxContextBytes,omitzero"`
	PendingDeliveries  int64 `json:"pendingDeliveries"`
	ActiveClaims       int64 `json:"activeClaims"`
}

// Truncation is embedded in each result whose size has no other limit.
type Truncation struct {
	// Whether items were left out to keep the reply within 8 MiB.
	Truncated bool `json:"truncated,omitzero"`
}

// ListAgentsResult is the result of list_agents.
type ListAgentsResult struct {
	// Sorted by id.
	Agents []Peer `json:"agents"`
	Truncation
}

// GetSessionContextInput is the input of get_session_context.
type GetSessionContextInput struct {
	// The channel whose memories to count. The caller must be a member.
	ChannelID string `json:"channelId,omitzero" check:"max=256"`
	// How many deliveries to preview.
	PendingLimit int `json:"pendingLimit,omitzero" check:"min=1,default=10"`
}

// GetSessionContextResult is the result of get_session_context.
type GetSessionContextResult struct {
	Agent   Presence    `json:"agent"`
	Pending PendingMail `json:"pending"`
	// Empty for a caller that may not read `files`.
	Claims ClaimsByHolder `json:"claims"`
	// Zero for a caller that may not read `memory`.
	Memories MemoryCounts `json:"memories"`
	Truncation
}

// PendingMail counts an agent's pending deliveries by priority.
type PendingMail struct {
	Total     int64 `json:"total"`
	Interrupt int64 `json:"interrupt"`
	Steering  int64 `json:"steering"`
	Advisory  int64 `json:"advisory"`
	Info      int64 `json:"info"`
	// The first pending deliveries, sorted by priority and then sequence.
	Deliveries []MailPreview `json:"deliveries"`
}

// MailPreview summarizes a delivery. Previewing a delivery does not count as receiving it.
type MailPreview struct {
	DeliveryID    string   `json:"deliveryId"`
	MessageID     string   `json:"messageId"`
	ChannelID     *string  `json:"channelId"`
	FromAgentID   string   `json:"fromAgentId"`
	FromName      string   `json:"fromName"`
	Priority      Priority `json:"priority"`
	PriorityLabel string   `json:"priorityLabel"`
	Type          string   `json:"type"`
	// The first 200 characters of the content.
	ContentPreview string `json:"contentPreview"`
	Timestamp      string `json:"timestamp"`
	State          string `json:"state"`
}

// ClaimsByHolder lists every live claim, split into the caller's own and those of other agents.
type ClaimsByHolder struct {
	Own   []Claim `json:"own"`
	Peers []Claim `json:"peers"`
}

// MemoryCounts counts the memories that an agent can see, by scope.
type MemoryCounts struct {
	Agent     int64 `json:"agent"`
	Channel   int64 `json:"channel"`
	Workspace int64 `json:"workspace"`
}

// SleepAgentInput is the input of sleep_agent.
type SleepAgentInput struct {
	Reason string `json:"reason,omitzero" check:"max=4096"`
}

// DeactivateAgentInput is the input of deactivate_agent.
type DeactivateAgentInput struct {
	Reason string `json:"reason,omitzero" check:"max=4096"`
}

// DeleteAgentInput is the input of delete_agent.
type DeleteAgentInput struct {
	Reason string `json:"reason,omitzero" check:"max=4096"`
}

// LifecycleResult is the result of sleep_agent, deactivate_agent and delete_agent.
type LifecycleResult struct {
	AgentID string `json:"agentId"`
	// `sleeping`, `inactive` or `deleted`.
	Status string `json:"status"`
}
