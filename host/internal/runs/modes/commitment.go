package modes

import (
	"cmp"
	"slices"
	"strings"
)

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

// MayCommit reports whether the policy lets that sender end the session.
func (t *Parameters) MayCommit(sender string) bool {
	switch rules := t.Rules.Commitment; rules.Authority {
	case anyParticipant:
		return sender == t.Initiator || slices.Contains(t.Participants, sender)
	case designatedRole:
		return slices.Contains(rules.DesignatedRoles, sender)
	}
	return sender == t.Initiator
}

func authority(t *Parameters, m Message) error {
	if !t.MayCommit(m.Sender) {
		return forbidden("%q may not send a Commitment; the authority is %s", m.Sender, cmp.Or(t.Rules.Commitment.Authority, "initiator_only"))
	}
	return nil
}

func (s *Machine) commit(t *Parameters, m Message, c *commitment) error {
	for _, version := range [][3]string{
		{"mode_version", c.ModeVersion, t.ModeVersion},
		{"configuration_version", c.ConfigurationVersion, t.ConfigurationVersion},
		{"policy_version", cmp.Or(c.PolicyVersion, DefaultPolicy), t.PolicyVersion},
	} {
		if version[1] != version[2] {
			return invalid("%s must be the session's, %q", version[0], version[2])
		}
	}
	endsIn := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.HasSuffix(strings.ToLower(c.Action), word) })
	}
	negative := endsIn("rejected", "failed", "declined")
	switch {
	case c.OutcomePositive == nil:
		c.OutcomePositive = new(!negative && !endsIn("decline", "reject", "deny"))
	case *c.OutcomePositive && negative, !*c.OutcomePositive && endsIn("selected", "accepted", "completed", "approved"):
		return invalid("outcome_positive cannot be %t for the action %q", *c.OutcomePositive, c.Action)
	}
	if err := s.mode.commit(t, *c.OutcomePositive, m.At); err != nil {
		return err
	}
	s.state, s.resolution = Resolved, c
	return nil
}
