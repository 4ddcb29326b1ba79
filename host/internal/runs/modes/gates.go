package modes

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
)

// gates lists what the policy has against a decision's Commitment.
func (d *decision) gates(t *Parameters, positive bool) (reasons []string) {
	rules, count := &t.Rules, d.tally(t)
	refuse := func(format string, args ...any) { reasons = append(reasons, fmt.Sprintf(format, args...)) }

	if least := rules.Evaluation.MinimumConfidence; rules.Evaluation.RequiredBeforeVoting && !slices.ContainsFunc(d.Evaluations, func(e *evaluation) bool {
		return e.Recommendation != "REVIEW" && e.Confidence >= least
	}) {
		refuse("no evaluation other than REVIEW has a confidence of %g", least)
	}

	critical := 0
	for _, o := range d.Objections {
		if o.Severity == "critical" {
			critical++
		}
	}
	if veto := rules.ObjectionHandling; veto.CriticalSeverityVetoes && critical >= max(veto.VetoThreshold, 1) &&
		(positive || veto.CriticalObjectionAction != "finalize_decline") {
		refuse("it is vetoed by critical objections: %d", critical)
	}

	needsQuorum := rules.Commitment.RequireVoteQuorum
	if quorum := headcount(rules.Voting.Quorum.Type, rules.Voting.Quorum.Value, len(t.Participants)); needsQuorum && len(count.voters) < quorum {
		refuse("the quorum is %d, and the voters are %d", quorum, len(count.voters))
	}

	switch algorithm := cmp.Or(rules.Voting.Algorithm, "none"); {
	case algorithm == "none":
	case positive && count.yes+count.no == 0 && !needsQuorum:
	case positive && !count.passes(t):
		refuse("the %s vote has not passed: %g for, %g against", algorithm, count.yes, count.no)
	case !positive && count.no == 0:
		refuse("a negative outcome needs a vote against")
	case !positive && count.passes(t) && !rules.Commitment.AllowDeclineOverApproval:
		refuse("the %s vote has passed, so the outcome cannot be negative", algorithm)
	}
	return reasons
}

// tally pools the votes on all proposals.
type tally struct {
	yes, no, yesWeight, noWeight float64
	// voters maps each to whether it has approved.
	voters map[string]bool
}

func (d *decision) tally(t *Parameters) tally {
	count := tally{voters: map[string]bool{}}
	// In order, since a sum of floats depends on it.
	for _, proposalID := range slices.Sorted(maps.Keys(d.Votes)) {
		for _, voter := range slices.Sorted(maps.Keys(d.Votes[proposalID])) {
			weight, listed := t.Rules.Voting.Weights[voter]
			if !listed {
				weight = 1
			}
			cast := d.Votes[proposalID][voter].Vote
			count.voters[voter] = count.voters[voter] || cast == approve
			switch cast {
			case approve:
				count.yes, count.yesWeight = count.yes+1, count.yesWeight+weight
			case reject:
				count.no, count.noWeight = count.no+1, count.noWeight+weight
			}
		}
	}
	return count
}

// passes is false with no votes, whose share is not a number.
func (c tally) passes(t *Parameters) bool {
	share, threshold := c.yes/(c.yes+c.no), *cmp.Or(t.Rules.Voting.Threshold, new(0.5))
	switch t.Rules.Voting.Algorithm {
	case "majority":
		return share > 0.5 && share >= threshold
	case "supermajority":
		if threshold <= 0.5 {
			threshold = 2.0 / 3
		}
		return share >= threshold
	case "unanimous":
		return c.no == 0 && !slices.ContainsFunc(t.Participants, func(id string) bool { return !c.voters[id] })
	case "weighted":
		return c.yesWeight/(c.yesWeight+c.noWeight) >= threshold-1e-12 // 0.1 + 0.2 is not 0.3
	}
	return c.yes > c.no
}
