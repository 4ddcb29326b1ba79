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

// Refusal is a broken rule.
type Refusal struct {
	Code, Message string
	// Reasons lists what a policy has against it.
	Reasons []string
	// Late reports that the session has moved on, as it may at any time through no fault of the sender's.
	Late bool
}

func (r *Refusal) Error() string { return r.Message }

func refuse(code, format string, args ...any) error {
	return &Refusal{Code: code, Message: fmt.Sprintf(format, args...)}
}

func invalid(format string, args ...any) error   { return refuse(InvalidEnvelope, format, args...) }
func forbidden(format string, args ...any) error { return refuse(Forbidden, format, args...) }

func late(code, message string) error { return &Refusal{Code: code, Message: message, Late: true} }

// denied is nil with no reasons.
func denied(reasons ...string) error {
	if len(reasons) == 0 {
		return nil
	}
	return &Refusal{Code: PolicyDenied, Message: "the policy denies it: " + strings.Join(reasons, "; "), Reasons: reasons}
}
