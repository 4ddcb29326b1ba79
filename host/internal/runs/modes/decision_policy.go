package modes

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

// policyViolations lists the reasons why the policy denies a Commitment with that outcome.
func (d *decision) policyViolations(params *Parameters, positive bool) []string {
	votes := d.countVotes(params)
	reasons := []string{
		d.evaluationViolation(&params.Rules),
		d.vetoViolation(&params.Rules, positive),
		votes.quorumViolation(params),
		votes.votingViolation(params, positive),
	}
	return slices.DeleteFunc(reasons, func(reason string) bool { return reason == "" })
}

// Each of the four checks below returns a reason, or "" if its rule is met.

func (d *decision) evaluationViolation(rules *Rules) string {
	minimum := rules.Evaluation.MinimumConfidence
	qualifies := func(e *evaluation) bool { return e.Recommendation != "REVIEW" && e.Confidence >= minimum }
	if !rules.Evaluation.RequiredBeforeVoting || slices.ContainsFunc(d.Evaluations, qualifies) {
		return ""
	}
	return fmt.Sprintf("no evaluation other than REVIEW has a confidence of %g", minimum)
}

func (d *decision) vetoViolation(rules *Rules, positive bool) string {
	critical := 0
	for _, o := range d.Objections {
		if o.Severity == "critical" {
			critical++
		}
	}
	handling := rules.ObjectionHandling
	vetoed := handling.CriticalSeverityVetoes && critical >= max(handling.VetoThreshold, 1)
	declineAllowed := !positive && handling.CriticalObjectionAction == "finalize_decline"
	if !vetoed || declineAllowed {
		return ""
	}
	return fmt.Sprintf("it is vetoed by critical objections: %d", critical)
}

func (t tally) quorumViolation(params *Parameters) string {
	rule := params.Rules.Voting.Quorum
	quorum := requiredCount(rule.Type, rule.Value, len(params.Participants))
	if !params.Rules.Commitment.RequireVoteQuorum || len(t.approved) >= quorum {
		return ""
	}
	return fmt.Sprintf("the quorum is %d, and the voters are %d", quorum, len(t.approved))
}

func (t tally) votingViolation(params *Parameters, positive bool) string {
	rules := &params.Rules
	algorithm := cmp.Or(rules.Voting.Algorithm, "none")
	switch {
	case algorithm == "none":
		return ""
	case positive && t.yes+t.no == 0 && !rules.Commitment.RequireVoteQuorum:
		return "" // nobody has voted, and nobody has to
	case positive && !t.passes(params):
		return fmt.Sprintf("the %s vote has not passed: %g for, %g against", algorithm, t.yes, t.no)
	case !positive && t.no == 0:
		return "a negative outcome needs a vote against"
	case !positive && t.passes(params) && !rules.Commitment.AllowDeclineOverApproval:
		return fmt.Sprintf("the %s vote has passed, so the outcome cannot be negative", algorithm)
	}
	return ""
}

// tally sums the votes on all proposals together.
type tally struct {
	yes, no             float64
	yesWeight, noWeight float64
	// approved has a key for everyone who has voted. The value reports whether the voter approved any proposal.
	approved map[string]bool
}

func (d *decision) countVotes(params *Parameters) tally {
	t := tally{approved: map[string]bool{}}
	// The keys are sorted because a sum of floats depends on the order of its terms.
	for _, proposalID := range slices.Sorted(maps.Keys(d.Votes)) {
		for _, voter := range slices.Sorted(maps.Keys(d.Votes[proposalID])) {
			weight, listed := params.Rules.Voting.Weights[voter]
			if !listed {
				weight = 1
			}
			choice := d.Votes[proposalID][voter].Vote
			t.approved[voter] = t.approved[voter] || choice == approve
			switch choice {
			case approve:
				t.yes++
				t.yesWeight += weight
			case reject:
				t.no++
				t.noWeight += weight
			}
		}
	}
	return t
}

// passes reports whether the vote passes under the policy's algorithm.
// With no votes the share is NaN, so every comparison with it is false.
func (t tally) passes(params *Parameters) bool {
	voting := &params.Rules.Voting
	share := t.yes / (t.yes + t.no)
	threshold := 0.5
	if voting.Threshold != nil {
		threshold = *voting.Threshold
	}
	switch voting.Algorithm {
	case "majority":
		return share > 0.5 && share >= threshold
	case "supermajority":
		if threshold <= 0.5 {
			threshold = 2.0 / 3
		}
		return share >= threshold
	case "unanimous":
		hasNotApproved := func(id string) bool { return !t.approved[id] }
		return t.no == 0 && !slices.ContainsFunc(params.Participants, hasNotApproved)
	case "weighted":
		return t.yesWeight/(t.yesWeight+t.noWeight) >= threshold-1e-12 // in floating point, 0.1 + 0.2 is not 0.3
	}
	return t.yes > t.no // plurality
}
