package modes

import (
	"fmt"
	"strings"
)

// The codes of a refusal.
const (
	InvalidEnvelope         = "INVALID_ENVELOPE"
	ModeNotSupported        = "MODE_NOT_SUPPORTED"
	InvalidPolicyDefinition = "INVALID_POLICY_DEFINITION"
	Forbidden               = "FORBIDDEN"
	PolicyDenied            = "POLICY_DENIED"
	SessionNotOpen          = "SESSION_NOT_OPEN"
)

// Refusal is the error for a message, session or policy that breaks a rule.
type Refusal struct {
	Code    string
	Message string
	// Reasons lists the policy's objections, for the code PolicyDenied.
	Reasons []string
	// Late reports that the session had already moved on. That can happen at any time, and is not the sender's fault.
	Late bool
}

func (r *Refusal) Error() string { return r.Message }

func refuse(code, format string, args ...any) error {
	return &Refusal{Code: code, Message: fmt.Sprintf(format, args...)}
}

func invalid(format string, args ...any) error   { return refuse(InvalidEnvelope, format, args...) }
func forbidden(format string, args ...any) error { return refuse(Forbidden, format, args...) }

func late(code, message string) error { return &Refusal{Code: code, Message: message, Late: true} }

// denied returns a PolicyDenied refusal, or nil if there are no reasons.
func denied(reasons ...string) error {
	if len(reasons) == 0 {
		return nil
	}
	return &Refusal{Code: PolicyDenied, Message: "the policy denies it: " + strings.Join(reasons, "; "), Reasons: reasons}
}
