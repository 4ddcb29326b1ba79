package abi

import "fmt"

// Code says why an operation was refused. It is an error itself, so that
// errors.Is(err, abi.ErrForbidden) works.
type Code string

// The codes of the MACP v1 schema, then the host's own.
const (
	// The recipient has no active session.
	ErrDestinationUnknown Code = "MACP_ERR_DESTINATION_UNKNOWN"
	// Nobody has ever joined the channel, or it is closed.
	ErrChannelNotFound Code = "MACP_ERR_CHANNEL_NOT_FOUND"
	// In the audit log and dead letters: the delivery was evicted from a full queue.
	ErrQueueFullDropOldest Code = "MACP_ERR_QUEUE_FULL_DROP_OLDEST"
	// The recipient's queue is full and nothing may be evicted.
	ErrQueueFullRejectIncoming Code = "MACP_ERR_QUEUE_FULL_REJECT_INCOMING"
	// In the audit log and dead letters: the delivery's time to live ran out.
	ErrTTLExpired Code = "MACP_ERR_TTL_EXPIRED"
	// In the audit log: the delivery did not fit in one poll's byte budget.
	ErrBudgetPruned Code = "MACP_ERR_BUDGET_PRUNED"
	// The sender's session has ended or was replaced.
	ErrSenderNotActive Code = "MACP_ERR_SENDER_NOT_ACTIVE"
	// The sender has not joined the channel.
	ErrSenderNotMember Code = "MACP_ERR_SENDER_NOT_MEMBER"
	// The caller has no delivery with that id.
	ErrDeliveryNotFound Code = "MACP_ERR_DELIVERY_NOT_FOUND"
	// The delivery has expired or was dropped.
	ErrDeliveryNotAckable Code = "MACP_ERR_DELIVERY_NOT_ACKABLE"
	// The caller's session has ended or was replaced.
	ErrSessionUnknown Code = "MACP_ERR_SESSION_UNKNOWN"

	// Bad JSON, an unknown or missing field, or a value out of range.
	ErrInvalid Code = "MACP_ERR_INVALID"
	// Something that the input names does not exist.
	ErrNotFound Code = "MACP_ERR_NOT_FOUND"
	// A grant is missing, or the caller may not act under that id.
	ErrForbidden Code = "MACP_ERR_FORBIDDEN"
	// The operation is not allowed in the current state of its target, such as a task.
	ErrWrongState Code = "MACP_ERR_WRONG_STATE"
	// A text or a list is longer than its limit.
	ErrTooLarge Code = "MACP_ERR_TOO_LARGE"
	// The caller has exceeded a rate limit.
	ErrRateLimited Code = "MACP_ERR_RATE_LIMITED"
	// The store is locked, full or closing. It is safe to retry.
	ErrUnavailable Code = "MACP_ERR_UNAVAILABLE"
	// The tool was called and failed. The message holds the tool's error.
	ErrToolFailed Code = "MACP_ERR_TOOL_FAILED"
	// A question got no answer. The metadata's `reason` is `timeout`, `cancelled`, or the reason of the question's dead letter.
	ErrNoAnswer Code = "MACP_ERR_NO_ANSWER"
	// A fault in the host.
	ErrInternal Code = "MACP_ERR_INTERNAL"
)

func (c Code) Error() string { return string(c) }

// Error explains why an operation was refused.
type Error struct {
	ReasonCode Code `json:"reasonCode"`
	// A description of the cause, for people. Do not match on it.
	Message string `json:"message"`
	// The ids and names involved, such as `field` or `grant`.
	Metadata map[string]string `json:"metadata"`
}

// Errorf returns an error with a code and a formatted message.
func Errorf(code Code, format string, args ...any) *Error {
	return &Error{ReasonCode: code, Message: fmt.Sprintf(format, args...), Metadata: map[string]string{}}
}

// With adds an item of metadata and returns e.
func (e *Error) With(key, value string) *Error {
	if e.Metadata == nil {
		e.Metadata = map[string]string{}
	}
	e.Metadata[key] = value
	return e
}

func (e *Error) Error() string { return e.Message + " (" + string(e.ReasonCode) + ")" }

// Unwrap returns the code.
func (e *Error) Unwrap() error { return e.ReasonCode }
