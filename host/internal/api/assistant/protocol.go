package assistant

import (
	"encoding/json"
	"errors"

	"github.com/macp-host/macp-host/abi"
)

// Identity says who an assistant is, and how it registers.
type Identity struct {
	// LeaseID distinguishes the assistant's process from another process with the same agent and session ids.
	LeaseID string `json:"leaseId"`
	LeaseMs int64  `json:"leaseMs"`
	AgentID string `json:"agentId"`
	// If Stem is set, the assistant gets the first free id STEM-N whenever AgentID is empty or is taken.
	Stem      string `json:"stem"`
	SessionID string `json:"sessionId"`
	// Shared makes the assistant use a session that the agent already has, in place of replacing that session.
	Shared bool `json:"shared"`
	// Channel is the default channel.
	Channel  string            `json:"channel"`
	Settings abi.RegisterInput `json:"settings"`
}

// Request is what an Assistant sends to a Service. Every request but Leave renews the lease.
// A request with no Op and no WantNotice is a heartbeat.
type Request struct {
	Identity `json:"identity"`
	// Join starts a session if the lease has none.
	Join bool `json:"join"`
	// Leave ends the session.
	Leave bool `json:"leave"`
	// Op names the operation to perform with Input, if any.
	Op    string `json:"op"`
	Input []byte `json:"input"`
	// WantNotice asks for the urgent mail even if there is no operation.
	WantNotice bool `json:"news"`
	// ToolsDigest is the digest of the plugins' tools that the assistant already has.
	ToolsDigest string `json:"toolsDigest"`
}

// Answer is a Service's response to a Request.
type Answer struct {
	// AgentID is empty if the assistant has no session.
	AgentID   string          `json:"agentId"`
	SessionID string          `json:"sessionId"`
	Result    json.RawMessage `json:"result,omitzero"`
	Error     *abi.Error      `json:"error,omitzero"`
	Notice    Notice          `json:"notice"`
	// ToolsDigest is set for a heartbeat. Tools is set too if the digest differs from that of the request.
	ToolsDigest string     `json:"toolsDigest"`
	Tools       []abi.Tool `json:"tools"`
}

// err returns Error as an error, taking care that a nil pointer becomes a nil interface.
func (a Answer) err() error {
	if a.Error == nil {
		return nil
	}
	return a.Error
}

// AsError converts any error to an *abi.Error. An error that has no code gets ErrUnavailable.
func AsError(err error) *abi.Error {
	if refusal, ok := errors.AsType[*abi.Error](err); ok {
		return refusal
	}
	return abi.Errorf(abi.ErrUnavailable, "%v", err)
}
