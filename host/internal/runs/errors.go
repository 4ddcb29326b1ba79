package runs

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/runs/modes"
)

// The codes of the control plane, beside those of package modes.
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

type kind struct {
	status int
	reason abi.Code
	codes  []string
}

// kinds gives each code its HTTP status, and the code that an operation is refused with.
// The first code of a kind also stands for an error of the bus.
var kinds = []kind{
	{http.StatusBadRequest, abi.ErrInvalid, []string{ValidationError, modes.InvalidEnvelope, modes.ModeNotSupported, modes.InvalidPolicyDefinition, InvalidScenarioRef, CompilationError}},
	{http.StatusForbidden, abi.ErrForbidden, []string{modes.Forbidden, modes.PolicyDenied}},
	{http.StatusUnauthorized, abi.ErrForbidden, []string{Unauthenticated}},
	{http.StatusNotFound, abi.ErrNotFound, []string{"NOT_FOUND", RunNotFound, UnknownPolicyVersion, PackNotFound, ScenarioNotFound, VersionNotFound, TemplateNotFound, AgentNotFound}},
	{http.StatusConflict, abi.ErrWrongState, []string{InvalidStateTransition, modes.SessionNotOpen, PolicyAlreadyExists, AgentUnavailable}},
	{http.StatusRequestEntityTooLarge, abi.ErrTooLarge, []string{PayloadTooLarge}},
	{http.StatusServiceUnavailable, abi.ErrUnavailable, []string{"UNAVAILABLE"}},
	{http.StatusInternalServerError, abi.ErrInternal, []string{"INTERNAL_ERROR", InvalidPackData}},
}

// Keys in an error's metadata.
const (
	codeKey = "errorCode"
	lateKey = "late"
)

// Errorf returns an *abi.Error with the control plane's code in its metadata.
func Errorf(code, format string, args ...any) error {
	for _, kind := range kinds {
		if slices.Contains(kind.codes, code) {
			return abi.Errorf(kind.reason, format, args...).With(codeKey, code)
		}
	}
	panic("runs: no kind for " + code)
}

// refused passes on any error that is not from package modes.
func refused(err error) error {
	refusal, ok := errors.AsType[*modes.Refusal](err)
	if !ok {
		return err
	}
	e, _ := errors.AsType[*abi.Error](Errorf(refusal.Code, "%s", refusal.Message))
	if refusal.Late {
		return e.With(lateKey, "true")
	} else if len(refusal.Reasons) > 0 {
		return e.With("reasons", strings.Join(refusal.Reasons, "\n"))
	}
	return e
}

// Problem is an error as the control plane's routes answer it.
type Problem struct {
	StatusCode int            `json:"statusCode"`
	ErrorCode  string         `json:"errorCode"`
	Message    string         `json:"message"`
	Metadata   map[string]any `json:"metadata,omitzero"`
}

// Explain turns any error into a Problem.
func Explain(err error) Problem {
	if p, already := errors.AsType[Problem](err); already {
		return p
	}
	e := abi.Errorf(abi.ErrInternal, "%v", err)
	errors.As(err, &e)
	p := Problem{StatusCode: http.StatusInternalServerError, ErrorCode: "INTERNAL_ERROR", Message: e.Message}
	for _, kind := range kinds {
		if code, has := e.Metadata[codeKey]; slices.Contains(kind.codes, code) || !has && kind.reason == e.ReasonCode {
			p.StatusCode, p.ErrorCode = kind.status, cmp.Or(code, kind.codes[0])
			break
		}
	}
	for key, value := range e.Metadata {
		if key == codeKey {
			continue
		}
		if p.Metadata == nil {
			p.Metadata = map[string]any{}
		}
		if p.Metadata[key] = value; key == "reasons" {
			p.Metadata[key] = strings.Split(value, "\n")
		}
	}
	return p
}

func (p Problem) Error() string { return p.Message + " (" + p.ErrorCode + ")" }

// Is matches the code that an operation would be refused with.
func (p Problem) Is(target error) bool {
	return slices.ContainsFunc(kinds, func(k kind) bool { return k.status == p.StatusCode && error(k.reason) == target })
}

// HasCode reports whether err is a refusal with that code.
func HasCode(err error, code string) bool {
	e, ok := errors.AsType[*abi.Error](err)
	return ok && e.Metadata[codeKey] == code
}

// IsLate reports whether a message was refused since the run is over, or its voting has begun.
func IsLate(err error) bool {
	e, ok := errors.AsType[*abi.Error](err)
	return ok && e.Metadata[lateKey] != ""
}
