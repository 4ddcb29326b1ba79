package modes

import (
	"cmp"
	"slices"
	"strings"
)

// commitment is the payload of the message that ends a session.
type commitment struct {
	CommitmentID         string `json:"commitment_id" check:"required,nonblank,max=1024"`
	Action               string `json:"action" check:"required,nonblank,max=1024"`
	AuthorityScope       string `json:"authority_scope" check:"required,nonblank"`
	Reason               string `json:"reason" check:"required,nonblank"`
	ModeVersion          string `json:"mode_version"`
	ConfigurationVersion string `json:"configuration_version"`
	PolicyVersion        string `json:"policy_version"`
	OutcomePositive      *bool  `json:"outcome_positive"`
	Supersedes           *struct {
		SessionID      string `json:"session_id" check:"required"`
		CommitmentHash string `json:"commitment_hash" check:"required"`
	} `json:"supersedes,omitzero"`
}

// MayCommit reports whether the policy lets the sender end the session with a Commitment.
func (params *Parameters) MayCommit(sender string) bool {
	switch rules := params.Rules.Commitment; rules.Authority {
	case anyParticipant:
		return sender == params.Initiator || slices.Contains(params.Participants, sender)
	case designatedRole:
		return slices.Contains(rules.DesignatedRoles, sender)
	}
	return sender == params.Initiator
}

func onlyCommitAuthority(params *Parameters, m Message) error {
	if !params.MayCommit(m.Sender) {
		authority := cmp.Or(params.Rules.Commitment.Authority, "initiator_only")
		return forbidden("%q may not send a Commitment; the authority is %s", m.Sender, authority)
	}
	return nil
}

// commit resolves the session, if the Commitment is consistent and the mode accepts its outcome.
func (s *Machine) commit(params *Parameters, m Message, c *commitment) error {
	if err := c.checkVersions(params); err != nil {
		return err
	}
	positive, err := c.outcome()
	if err != nil {
		return err
	}
	if err := s.mode.commit(params, positive, m.At); err != nil {
		return err
	}
	c.OutcomePositive = &positive
	s.state = Resolved
	s.resolution = c
	return nil
}

func (c *commitment) checkVersions(params *Parameters) error {
	for _, version := range []struct{ field, got, want string }{
		{"mode_version", c.ModeVersion, params.ModeVersion},
		{"configuration_version", c.ConfigurationVersion, params.ConfigurationVersion},
		{"policy_version", cmp.Or(c.PolicyVersion, DefaultPolicy), params.PolicyVersion},
	} {
		if version.got != version.want {
			return invalid("%s must be the session's, %q", version.field, version.want)
		}
	}
	return nil
}

// outcome reports whether the outcome is positive. If the payload does not say, the end of the action's name decides.
// If the payload does say, it must not contradict an action in the past tense.
func (c *commitment) outcome() (positive bool, err error) {
	action := strings.ToLower(c.Action)
	endsIn := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.HasSuffix(action, word) })
	}
	mustBeNegative := endsIn("rejected", "failed", "declined")
	mustBePositive := endsIn("selected", "accepted", "completed", "approved")
	if c.OutcomePositive == nil {
		return !mustBeNegative && !endsIn("decline", "reject", "deny"), nil
	}
	positive = *c.OutcomePositive
	if (positive && mustBeNegative) || (!positive && mustBePositive) {
		return false, invalid("outcome_positive cannot be %t for the action %q", positive, c.Action)
	}
	return positive, nil
}
