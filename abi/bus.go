package abi

// Names that belong to the host.
const (
	// HostAgentID is the sender of the host's own notices.
	HostAgentID = "macp:host"
	// TypeFailed is the type of the notice that a sender gets if it set notifyOnFailure and a delivery fails. The
	// notice's content is a Failure.
	TypeFailed = "macp.failed"
	// ReasonNotAwaited is the reason of the Failure that a late or second answer to a question gets.
	ReasonNotAwaited = "not_awaited"
	// TypeCancelled is the type of the notice that a sender gets for each cancelled delivery. Its content is a Cancellation.
	TypeCancelled = "macp.cancelled"
)

// RegisterInput is the input of register.
type RegisterInput struct {
	// The name that others see. By default the agent's id.
	Name string `json:"name,omitzero" check:"name"`
	// What the agent does.
	Role string `json:"role,omitzero" check:"name,default=participant"`
	// Messages with these tags are preferred when the byte budget is short.
	InterestTags []string `json:"interestTags,omitzero" check:"items=64,max=256"`
	// How many deliveries the agent's queue holds.
	MaxPendingMessages int64 `json:"maxPendingMessages,omitzero" check:"min=1,default=200"`
	// The byte budget of a poll that sets no `budgetBytes`.
	MaxContextBytes int64 `json:"maxContextBytes,omitzero" check:"min=1,default=16384"`
	// The profile whose tasks the agent may take. By default the agent keeps its current profile.
	ProfileSlug string `json:"profileSlug,omitzero" check:"nonblank,max=256"`
}

// RegisterResult is the result of register.
type RegisterResult struct {
	AgentID   string `json:"agentId"`
	SessionID string `json:"sessionId"`
	// The session's state, which is `active`.
	Status      string  `json:"status"`
	ProfileSlug *string `json:"profileSlug"`
}

// DeregisterResult is the result of deregister.
type DeregisterResult struct {
	AgentID   string `json:"agentId"`
	SessionID string `json:"sessionId"`
}

// JoinChannelInput is the input of join_channel.
type JoinChannelInput struct {
	// By default the host's default channel.
	ChannelID string `json:"channelId,omitzero" check:"name"`
}

// JoinChannelResult is the result of join_channel.
type JoinChannelResult struct {
	ChannelID string `json:"channelId"`
	// The other members, sorted.
	PeerAgentIDs []string `json:"peerAgentIds"`
}

// LeaveChannelInput is the input of leave_channel.
type LeaveChannelInput struct {
	// By default the host's default channel.
	ChannelID string `json:"channelId,omitzero" check:"name"`
}

// LeaveChannelResult is the result of leave_channel.
type LeaveChannelResult struct {
	ChannelID string `json:"channelId"`
}

// Draft is a message to be sent, without its destination.
type Draft struct {
	// UTF-8 text. It arrives byte for byte.
	Content string `json:"content" check:"required,max=1048576"`
	// The recipient sees higher priorities first.
	Priority *Priority `json:"priority,omitzero" check:"min=0,max=3,default=1"`
	// A label for the recipient to branch on.
	Type        string `json:"type,omitzero" check:"min=1,max=256,default=discovery"`
	ContentType string `json:"contentType,omitzero" check:"enum=text/plain|application/json,default=text/plain"`
	// Matched against the recipient's interest tags.
	RelevanceTags []string `json:"relevanceTags,omitzero" check:"items=64,max=256"`
	// How sure the sender is.
	Confidence *float64 `json:"confidence,omitzero" check:"min=0,max=1,default=1"`
	// The content's sources, such as paths or URLs.
	SourceReferences []string `json:"sourceReferences,omitzero" check:"items=256,max=1024"`
	// How long the message may stay unacknowledged: at most 100 years. The default is an hour. For a reply, the
	// default is the TTL of the message that it answers, if that is longer. The host extends a default TTL while a
	// plugin has yet to handle the message, and after an outage.
	TTLSeconds int64 `json:"ttlSeconds,omitzero" check:"min=1,max=3155760000"`
	// The highest level of acknowledgement that the sender intends to check.
	AckLevel string `json:"ackLevel,omitzero" check:"enum=queued|received|processed,default=received"`
	// An unused id to give the message, so that a later effect can refer to it.
	MessageID string `json:"messageId,omitzero" check:"uuid"`
	// The id of the message that this one answers.
	ReplyTo string `json:"replyTo,omitzero" check:"name"`
	// Names one of the sender's conversations with the recipient, or one of the channel's. A reply keeps the name of the
	// message that it answers. A plugin's turn that gives no name gets one that follows from its own conversation.
	Conversation string `json:"conversation,omitzero" check:"name"`
	// If the sender repeats this key within the TTL, the call returns the first result and sends nothing.
	IdempotencyKey string `json:"idempotencyKey,omitzero" check:"name"`
	// What to do if a recipient's queue is full. `evict` makes the oldest unread delivery of the lowest priority a
	// dead letter, unless its priority is higher than this message's. `skip` leaves that recipient out. `reject`
	// sends to everyone or to nobody.
	IfFull string `json:"ifFull,omitzero" check:"enum=evict|skip|reject,default=evict"`
	// If a delivery fails, expires or is evicted, it becomes a dead letter and the sender gets a reply of type `macp.failed`.
	NotifyOnFailure bool `json:"notifyOnFailure,omitzero"`
}

// SendChannelInput is the input of send_channel.
type SendChannelInput struct {
	// By default the host's default channel.
	ChannelID string `json:"channelId,omitzero" check:"name"`
	Draft
}

// SendDirectInput is the input of send_direct.
type SendDirectInput struct {
	DestinationAgentID string `json:"destinationAgentId" check:"required,name"`
	Draft
}

// SendResult is the result of send_channel and send_direct.
type SendResult struct {
	MessageID string `json:"messageId"`
	// One id for each recipient, in the order of `recipientAgentIds`.
	DeliveryIDs       []string `json:"deliveryIds"`
	RecipientAgentIDs []string `json:"recipientAgentIds"`
	// Deliveries that were evicted to make room.
	DroppedDeliveryIDs []string `json:"droppedDeliveryIds"`
	// Members that did not get the message because their queue is full.
	RejectedAgentIDs []string `json:"rejectedAgentIds"`
}

// PollInput is the input of poll.
type PollInput struct {
	// Messages below this priority stay pending.
	MinPriority Priority `json:"minPriority,omitzero" check:"min=0,max=3"`
	// The most deliveries to return.
	MaxMessages int `json:"maxMessages,omitzero" check:"min=1,max=1000,default=10"`
	// Whether to keep to the byte budget.
	ApplyBudgetPruning *bool `json:"applyBudgetPruning,omitzero" check:"default=true"`
	// Bytes of content to return. By default the session's `maxContextBytes`.
	BudgetBytes int64 `json:"budgetBytes,omitzero" check:"min=1"`
	// How long to wait if there are no messages.
	WaitMs int `json:"waitMs,omitzero" check:"min=0,max=60000"`
	// Return only replies to this message.
	ReplyTo string `json:"replyTo,omitzero" check:"name"`
	// Return only the messages with this conversation name.
	Conversation string `json:"conversation,omitzero" check:"name"`
}

// PollResult is the result of poll.
type PollResult struct {
	Deliveries []Delivery `json:"deliveries"`
	// Deliveries that this poll found expired.
	ExpiredDeliveryIDs []string `json:"expiredDeliveryIds"`
	// Deliveries that did not fit in this poll's byte budget. They stay pending.
	PrunedDeliveryIDs []string `json:"prunedDeliveryIds"`
	// Deliveries larger than the whole budget. Poll with a larger budget, or acknowledge them.
	Oversized []OversizedDelivery `json:"oversized"`
}

// OversizedDelivery is a pending delivery that is larger than the poll's whole byte budget.
type OversizedDelivery struct {
	DeliveryID      string `json:"deliveryId"`
	PayloadByteSize int64  `json:"payloadByteSize"`
}

// Delivery is one recipient's copy of a message.
type Delivery struct {
	// Identifies this copy. Pass it to `ack`.
	DeliveryID string `json:"deliveryId"`
	// The same in every copy of the message. A reply puts it in `replyTo`.
	MessageID string `json:"messageId"`
	// Null for a direct message.
	ChannelID *string `json:"channelId"`
	From      Sender  `json:"from"`
	// `channel` or `agent`.
	DestinationType string `json:"destinationType"`
	// The channel or the agent that the sender named.
	To          string   `json:"to"`
	ContentType string   `json:"contentType"`
	Priority    Priority `json:"priority"`
	Type        string   `json:"type"`
	Content     string   `json:"content"`
	// Increases with each delivery to this recipient.
	SequenceNumber int64          `json:"sequenceNumber"`
	Context        MessageContext `json:"context"`
	Ack            AckRequest     `json:"ack"`
	// When the message was sent, such as `2026-06-01T09:00:07.013Z`.
	Timestamp  string `json:"timestamp"`
	TTLSeconds int64  `json:"ttlSeconds"`
	// `queued` the first time that the recipient gets the delivery, and `surfaced` after that.
	State              string `json:"state"`
	DestinationAgentID string `json:"destinationAgentId"`
	// The id of the message that this one answers.
	ReplyTo string `json:"replyTo,omitzero"`
	// The name of the message's conversation. It is absent for the default conversation.
	Conversation string `json:"conversation,omitzero"`
	// In `on_messages`: the number of this attempt, starting at 1.
	Attempt int `json:"attempt,omitzero"`
}

// Sender says who sent a message.
type Sender struct {
	AgentID   string `json:"agentId"`
	SessionID string `json:"sessionId"`
	Name      string `json:"name"`
}

// MessageContext holds what a recipient needs to rank a message.
type MessageContext struct {
	RelevanceTags    []string `json:"relevanceTags"`
	Confidence       float64  `json:"confidence"`
	SourceReferences []string `json:"sourceReferences"`
	// The content's length in bytes, measured by the host.
	PayloadByteSize int64 `json:"payloadByteSize"`
}

// AckRequest holds the level of acknowledgement that the sender intends to check.
type AckRequest struct {
	RequestLevel string `json:"requestLevel"`
}

// AckInput is the input of ack.
type AckInput struct {
	DeliveryID string `json:"deliveryId" check:"required,name"`
}

// AckResult is the result of ack.
type AckResult struct {
	DeliveryID string `json:"deliveryId"`
	// The delivery's state, which is `acknowledged`.
	State string `json:"state"`
}

// MessageStatusInput is the input of message_status.
type MessageStatusInput struct {
	MessageID string `json:"messageId" check:"required,name"`
}

// MessageStatusResult is the result of message_status.
type MessageStatusResult struct {
	MessageID  string           `json:"messageId"`
	Deliveries []DeliveryStatus `json:"deliveries"`
}

// DeliveryStatus reports what happened to one delivery.
type DeliveryStatus struct {
	DeliveryID       string `json:"deliveryId"`
	RecipientAgentID string `json:"recipientAgentId"`
	// `queued`, `surfaced`, `acknowledged`, `expired` or `dropped`.
	State       string `json:"state"`
	QueuedAt    string `json:"queuedAt,omitzero"`
	ReceivedAt  string `json:"receivedAt,omitzero"`
	ProcessedAt string `json:"processedAt,omitzero"`
}

// Failure is the content of a macp.failed notice.
type Failure struct {
	// The recipient.
	AgentID string `json:"agentId"`
	// The delivery that became a dead letter.
	DeliveryID string `json:"deliveryId"`
	// `failed`, `in_doubt`, `diverged`, `expired`, `evicted`, `queue_full` or `recipient_left`. With `not_awaited` there is
	// no dead letter: the message answers a question that was answered already, or is no longer open.
	Reason string `json:"reason"`
	// A description of the cause. For `failed`, it is the plugin's last error.
	Error string `json:"error"`
}
