package modes

import (
	"encoding/json"
	"math"

	"github.com/macp-host/macp-host/internal/shape"
)

// DefaultPolicy is the id of the built-in policy, which has no rules.
const DefaultPolicy = "policy.default"

// Policy is a named set of rules.
type Policy struct {
	ID string `json:"policy_id" check:"required,name"`
	// Mode names the mode that the policy is for, or is "*" for any mode.
	Mode          string          `json:"mode" check:"required,name"`
	Description   string          `json:"description" check:"max=4096"`
	SchemaVersion int             `json:"schema_version" check:"required,min=1,max=2"`
	Rules         json.RawMessage `json:"rules,omitzero"`
}

// Rules holds a policy's rules. The zero value is the rules of a session with no policy.
type Rules struct {
	// Commitment applies to every mode.
	Commitment struct {
		Authority                string   `json:"authority" check:"enum=initiator_only|any_participant|designated_role"`
		DesignatedRoles          []string `json:"designated_roles" check:"items=1000,name"`
		RequireVoteQuorum        bool     `json:"require_vote_quorum"`
		AllowDeclineOverApproval bool     `json:"allow_decline_over_approval"`
	} `json:"commitment"`

	// The next three apply to the decision mode.
	Evaluation struct {
		RequiredBeforeVoting bool    `json:"required_before_voting"`
		MinimumConfidence    float64 `json:"minimum_confidence" check:"min=0,max=1"`
	} `json:"evaluation"`
	ObjectionHandling struct {
		CriticalSeverityVetoes  bool   `json:"critical_severity_vetoes"`
		VetoThreshold           int    `json:"veto_threshold" check:"min=1"`
		CriticalObjectionAction string `json:"critical_objection_action" check:"enum=deny|hold|finalize_decline"`
	} `json:"objection_handling"`
	Voting struct {
		Algorithm string             `json:"algorithm" check:"enum=none|majority|supermajority|unanimous|weighted|plurality"`
		Threshold *float64           `json:"threshold" check:"min=0,max=1"`
		Weights   map[string]float64 `json:"weights"`
		Quorum    struct {
			Type  string  `json:"type" check:"enum=count|percentage"`
			Value float64 `json:"value" check:"min=0,max=1000"`
		} `json:"quorum"`
	} `json:"voting"`

	// The next three apply to the proposal mode, except for ImplicitAcceptTimeoutMs, which applies to the handoff mode.
	Acceptance struct {
		Criterion               string `json:"criterion" check:"enum=all_parties|counterparty|initiator"`
		ImplicitAcceptTimeoutMs int64  `json:"implicit_accept_timeout_ms" check:"min=0"`
	} `json:"acceptance"`
	CounterProposal struct {
		MaxRounds int `json:"max_rounds" check:"min=0"`
	} `json:"counter_proposal"`
	Rejection struct {
		TerminalOnAnyReject bool `json:"terminal_on_any_reject"`
	} `json:"rejection"`

	// The next two apply to the task mode.
	Assignment struct {
		AllowReassignmentOnReject bool `json:"allow_reassignment_on_reject"`
	} `json:"assignment"`
	Completion struct {
		RequireOutput bool `json:"require_output"`
	} `json:"completion"`

	// Threshold applies to the quorum mode.
	Threshold struct {
		Type  string  `json:"type" check:"enum=n_of_m|percentage|weighted"`
		Value float64 `json:"value" check:"min=0,max=1000"`
	} `json:"threshold"`
	// Abstention is accepted but has no effect: an abstention never counts as an approval.
	Abstention map[string]json.RawMessage `json:"abstention"`
}

const (
	anyParticipant = "any_participant"
	designatedRole = "designated_role"
	percentage     = "percentage"
)

// ReadPolicy parses and validates a policy's definition.
func ReadPolicy(text []byte) (p Policy, rules Rules, err error) {
	if err := shape.DecodeKnown(text, &p); err != nil {
		return p, rules, refuse(InvalidPolicyDefinition, "%v", err)
	}
	if p.Mode != "*" && constructors[p.Mode] == nil {
		return p, rules, refuse(InvalidPolicyDefinition, "mode must be * or a mode; the nearest is %q", shape.Nearest(p.Mode, Names()))
	}
	rules, err = ReadRules(p.Rules)
	return p, rules, err
}

// ReadRules parses and validates a policy's rules. It refuses unknown keys, since a misspelt rule would silently not apply.
func ReadRules(text json.RawMessage) (r Rules, err error) {
	bad := func(format string, args ...any) (Rules, error) {
		return r, refuse(InvalidPolicyDefinition, "rules: "+format, args...)
	}
	if string(text) == "null" {
		return r, nil
	}
	if err := shape.Decode(text, &r); err != nil {
		return bad("%v", err)
	}
	for voter, weight := range r.Voting.Weights {
		if weight < 0 || weight > 1e15 {
			return bad("voting.weights.%.80s must be from 0 to 1e15", voter)
		}
	}
	switch {
	case r.Commitment.Authority == designatedRole && len(r.Commitment.DesignatedRoles) == 0:
		return bad("commitment.designated_roles must not be empty for the authority %s", designatedRole)
	case r.Voting.Algorithm == "weighted" && len(r.Voting.Weights) == 0:
		return bad("voting.weights is required for the algorithm weighted")
	case r.Voting.Quorum.Type == percentage && r.Voting.Quorum.Value > 100,
		r.Threshold.Type == percentage && r.Threshold.Value > 100:
		return bad("a percentage must be at most 100")
	}
	return r, nil
}

// CheckMode returns a refusal if the policy is for another mode.
func (p *Policy) CheckMode(mode string) error {
	if p.Mode != "*" && p.Mode != mode {
		return refuse(InvalidPolicyDefinition, "policy %q is for %s, and the session is in %s", p.ID, p.Mode, mode)
	}
	return nil
}

// requiredCount converts a count, or a percentage of total, to a number of participants, rounding up.
// A percentage up to 1 is read as a fraction.
func requiredCount(kind string, value float64, total int) int {
	if kind == percentage {
		if value > 1 {
			value /= 100
		}
		value = value*float64(total) - 1e-9 // in floating point, 0.07 × 100 is a little over 7
	}
	return int(math.Ceil(value))
}
