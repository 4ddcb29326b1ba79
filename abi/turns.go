package abi

// AskInput is the input of ask.
type AskInput struct {
	// Whom to ask. It needs the `direct` grant, unless it has sent the turn's message.
	AgentID string `json:"agentId" check:"required,name"`
	// The question, as UTF-8 text.
	Content     string    `json:"content" check:"required,max=1048576"`
	ContentType string    `json:"contentType,omitzero" check:"enum=text/plain|application/json,default=text/plain"`
	Type        string    `json:"type,omitzero" check:"min=1,max=256,default=question"`
	Priority    *Priority `json:"priority,omitzero" check:"min=0,max=3,default=1"`
	// As in `send_direct`.
	Conversation string `json:"conversation,omitzero" check:"name"`
	// The message that the question replies to. A question to the sender of the turn's message replies to that by default.
	ReplyTo string `json:"replyTo,omitzero" check:"name"`
	// How long to wait for the answer: by default 30 days, and at most 10 years.
	TimeoutMs int64 `json:"timeoutMs,omitzero" check:"min=1,max=315576000000,default=2592000000"`
	// Names the action that the question asks to approve, which tells two questions with the same words apart. If changed
	// code asks for another approval in its place, the host sends the new question, unless that is to a plugin.
	ApprovalOf string `json:"approvalOf,omitzero" check:"max=1024"`
}

// AskResult is the result of ask.
type AskResult struct {
	// For `answer` and `wait`.
	RequestID string `json:"requestId"`
	// The id of the question's message.
	MessageID string `json:"messageId"`
}

// AnswerInput is the input of answer.
type AnswerInput struct {
	RequestID string `json:"requestId" check:"required,max=256"`
}

// AnswerResult is the result of answer.
type AnswerResult struct {
	// The first reply from the agent that was asked. The host has acknowledged it.
	Answer Delivery `json:"answer"`
}

// OpenQuestion is a question for whose answer a turn is waiting.
type OpenQuestion struct {
	MessageID string `json:"messageId"`
	// Who was asked.
	AgentID string `json:"agentId"`
	// The start of the question.
	Content string `json:"content"`
	AskedAt string `json:"askedAt"`
}

// IdempotencyKeyInput is the input of idempotency_key.
type IdempotencyKeyInput struct {
	// The same name gives the same key throughout a turn. Without a name, each call gives the turn's next key.
	Name string `json:"name,omitzero" check:"max=1024"`
}

// IdempotencyKeyResult is the result of idempotency_key.
type IdempotencyKeyResult struct {
	// A UUID.
	Key string `json:"key"`
}
