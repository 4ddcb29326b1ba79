package runs

import (
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/runs/modes"
)

// The error codes of the control plane, which is the HTTP API for runs. Package modes defines more.
const (
	ValidationError        = "VALIDATION_ERROR"
	Unauthenticated        = "UNAUTHENTICATED"
	RunNotFound            = "RUN_NOT_FOUND"
	InvalidStateTransition = "INVALID_STATE_TRANSITION"
	UnknownPolicyVersion   = "UNKNOWN_POLICY_VERSION"
	PolicyAlreadyExists    = "POLICY_ALREADY_EXISTS"
	PayloadTooLarge        = "PAYLOAD_TOO_LARGE"

	InvalidScenarioRef = "INVALID_SCENARIO_REF"
	CompilationError   = "COMPILATION_ERROR"
	PackNotFound       = "PACK_NOT_FOUND"
	ScenarioNotFound   = "SCENARIO_NOT_FOUND"
	VersionNotFound    = "VERSION_NOT_FOUND"
	TemplateNotFound   = "TEMPLATE_NOT_FOUND"
	AgentNotFound      = "AGENT_NOT_FOUND"
	AgentUnavailable   = "AGENT_UNAVAILABLE"
	InvalidPackData    = "INVALID_PACK_DATA"
)

// errorClass groups the control plane's codes that share an HTTP status and an operation's reason code.
type errorClass struct {
	status int
	reason abi.Code
	// The first code also stands for any error of the bus that has this reason.
	codes []string
}

var errorClasses = []errorClass{
	{http.StatusBadRequest, abi.ErrInvalid, []string{
		ValidationError, modes.InvalidEnvelope, modes.ModeNotSupported, modes.InvalidPolicyDefinition,
		InvalidScenarioRef, CompilationError,
	}},
	{http.StatusForbidden, abi.ErrForbidden, []string{modes.Forbidden, modes.PolicyDenied}},
	{http.StatusUnauthorized, abi.ErrForbidden, []string{Unauthenticated}},
	{http.StatusNotFound, abi.ErrNotFound, []string{
		"NOT_FOUND", RunNotFound, UnknownPolicyVersion,
		PackNotFound, ScenarioNotFound, VersionNotFound, TemplateNotFound, AgentNotFound,
	}},
	{http.StatusConflict, abi.ErrWrongState, []string{
		InvalidStateTransition, modes.SessionNotOpen, PolicyAlreadyExists, AgentUnavailable,
	}},
	{http.StatusRequestEntityTooLarge, abi.ErrTooLarge, []string{PayloadTooLarge}},
	{http.StatusServiceUnavailable, abi.ErrUnavailable, []string{"UNAVAILABLE"}},
	{http.StatusInternalServerError, abi.ErrInternal, []string{"INTERNAL_ERROR", InvalidPackData}},
}

// The keys in an error's metadata.
const (
	codeKey    = "errorCode"
	lateKey    = "late"
	reasonsKey = "reasons"
)

// Errorf returns an *abi.Error that has the control plane's code in its metadata.
func Errorf(code, format string, args ...any) error { return newError(code, format, args...) }

func newError(code, format string, args ...any) *abi.Error {
	for _, class := range errorClasses {
		if slices.Contains(class.codes, code) {
			return abi.Errorf(class.reason, format, args...).With(codeKey, code)
		}
	}
	panic("runs: no error class for " + code)
}

// fromRefusal converts a *modes.Refusal to an *abi.Error. It returns any other error, or nil, unchanged.
func fromRefusal(err error) error {
	refusal, ok := errors.AsType[*modes.Refusal](err)
	if !ok {
		return err
	}
	converted := newError(refusal.Code, "%s", refusal.Message)
	switch {
	case refusal.Late:
		return converted.With(lateKey, "true")
	case len(refusal.Reasons) > 0:
		return converted.With(reasonsKey, strings.Join(refusal.Reasons, "\n"))
	}
	return converted
}

// HasCode reports whether err has that code of the control plane.
func HasCode(err error, code string) bool {
	e, ok := errors.AsType[*abi.Error](err)
	return ok && e.Metadata[codeKey] == code
}

// IsLate reports whether a message was refused because the run has ended or its voting has begun.
func IsLate(err error) bool {
	e, ok := errors.AsType[*abi.Error](err)
	return ok && e.Metadata[lateKey] != ""
}

// Problem is the body of an error response from the control plane.
type Problem struct {
	StatusCode int            `json:"statusCode"`
	ErrorCode  string         `json:"errorCode"`
	Message    string         `json:"message"`
	Metadata   map[string]any `json:"metadata,omitzero"`
}

func (p Problem) Error() string { return p.Message + " (" + p.ErrorCode + ")" }

// Is reports whether target is the abi.Code that an operation would fail with for the same problem.
func (p Problem) Is(target error) bool {
	return slices.ContainsFunc(errorClasses, func(class errorClass) bool {
		return class.status == p.StatusCode && error(class.reason) == target
	})
}

// ProblemOf converts any error to a Problem.
func ProblemOf(err error) Problem {
	if problem, ok := errors.AsType[Problem](err); ok {
		return problem
	}
	e, ok := errors.AsType[*abi.Error](err)
	if !ok {
		e = abi.Errorf(abi.ErrInternal, "%v", err)
	}
	status, code := statusAndCode(e)
	return Problem{StatusCode: status, ErrorCode: code, Message: e.Message, Metadata: problemMetadata(e)}
}

// statusAndCode classifies an error by its control plane's code, or by its reason if it has no such code.
func statusAndCode(e *abi.Error) (int, string) {
	code, hasCode := e.Metadata[codeKey]
	for _, class := range errorClasses {
		if hasCode && slices.Contains(class.codes, code) {
			return class.status, code
		}
		if !hasCode && class.reason == e.ReasonCode {
			return class.status, class.codes[0]
		}
	}
	return http.StatusInternalServerError, "INTERNAL_ERROR"
}

// problemMetadata returns an error's metadata without the code, and with the reasons as a list. It is nil if empty.
func problemMetadata(e *abi.Error) map[string]any {
	metadata := map[string]any{}
	for key, value := range e.Metadata {
		switch key {
		case codeKey:
		case reasonsKey:
			metadata[key] = strings.Split(value, "\n")
		default:
			metadata[key] = value
		}
	}
	if len(metadata) == 0 {
		return nil
	}
	return metadata
}
