package modes

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

const (
	phaseEvaluation = "Evaluation"
	phaseVoting     = "Voting"
	phaseCommitted  = "Committed"

	approve = "APPROVE"
	reject  = "REJECT"
	abstain = "ABSTAIN"
)

type decision struct {
	Phase       string             `json:"phase"`
	Proposals   map[string]*option `json:"proposals"`
	Evaluations []*evaluation      `json:"evaluations"`
	Objections  []*objection       `json:"objections"`
	// Votes is by proposal, then sender.
	Votes map[string]map[string]*vote `json:"votes"`
}

// In these the session sets Sender, whatever the payload says.
type (
	option struct {
		ProposalID string `json:"proposal_id" check:"required,nonblank,max=1024"`
		Option     string `json:"option" check:"required,nonblank"`
		Rationale  string `json:"rationale"`
		Sender     string `json:"sender"`
	}
	evaluation struct {
		ProposalID     string  `json:"proposal_id"`
		Recommendation string  `json:"recommendation"`
		Confidence     float64 `json:"confidence" check:"min=0,max=1"`
		Reason         string  `json:"reason"`
		Sender         string  `json:"sender"`
	}
	objection struct {
		ProposalID string `json:"proposal_id"`
		Reason     string `json:"reason"`
		Severity   string `json:"severity"`
		Sender     string `json:"sender"`
	}
	vote struct {
		ProposalID string `json:"proposal_id"`
		Vote       string `json:"vote"`
		Reason     string `json:"reason"`
	}
)

func newDecision() mode {
	return &decision{Phase: "Proposal", Proposals: map[string]*option{}, Votes: map[string]map[string]*vote{}}
}

func (d *decision) rules() map[string]rule {
	return map[string]rule{"Proposal": on(d.propose).sentBy(proposer), "Evaluation": on(d.evaluate), "Objection": on(d.object), "Vote": on(d.vote)}
}

// proposer lets the host open a decision for an initiator that takes no part in it.
func proposer(t *Parameters, m Message) error {
	if m.Kickoff {
		return participantOrInitiator(t, m)
	}
	return participant(t, m)
}

func (d *decision) propose(_ *Parameters, m Message, p *option) error {
	switch {
	case d.Phase == phaseVoting:
		return late(InvalidEnvelope, "voting has begun, so it is too late for a Proposal")
	case d.Proposals[p.ProposalID] != nil:
		return invalid("there is already a proposal %q", p.ProposalID)
	}
	p.Sender, d.Proposals[p.ProposalID], d.Phase = m.Sender, p, phaseEvaluation
	return nil
}

func (d *decision) evaluate(_ *Parameters, m Message, e *evaluation) error {
	e.Sender, e.Recommendation = m.Sender, strings.ToUpper(e.Recommendation)
	err := cmp.Or(d.known(e.ProposalID), d.evaluating(m), oneOf("recommendation", e.Recommendation, approve, "REVIEW", "BLOCK", reject))
	if err == nil {
		d.Evaluations = append(d.Evaluations, e)
	}
	return err
}

func (d *decision) object(_ *Parameters, m Message, o *objection) error {
	o.Sender, o.Severity = m.Sender, strings.ToLower(cmp.Or(o.Severity, "medium"))
	err := cmp.Or(d.known(o.ProposalID), d.evaluating(m), oneOf("severity", o.Severity, "low", "medium", "high", "critical"))
	if err == nil {
		d.Objections = append(d.Objections, o)
	}
	return err
}

func (d *decision) vote(_ *Parameters, m Message, v *vote) error {
	v.Vote = strings.ToUpper(v.Vote)
	if err := cmp.Or(d.known(v.ProposalID), oneOf("vote", v.Vote, approve, reject, abstain)); err != nil {
		return err
	}
	if d.Votes[v.ProposalID][m.Sender] != nil {
		return invalid("%q has already voted on %q", m.Sender, v.ProposalID)
	}
	if d.Votes[v.ProposalID] == nil {
		d.Votes[v.ProposalID] = map[string]*vote{}
	}
	d.Votes[v.ProposalID][m.Sender], d.Phase = v, phaseVoting
	return nil
}

func (d *decision) commit(t *Parameters, positive bool, _ time.Time) error {
	if len(d.Proposals) == 0 {
		return invalid("a Commitment needs a Proposal")
	}
	if err := denied(d.gates(t, positive)...); err != nil {
		return err
	}
	d.Phase = phaseCommitted
	return nil
}

func (d *decision) known(proposalID string) error {
	if d.Proposals[proposalID] == nil {
		return invalid("there is no proposal %.80q", proposalID)
	}
	return nil
}

func (d *decision) evaluating(m Message) error {
	if d.Phase != phaseEvaluation {
		return late(InvalidEnvelope, "voting has begun, so it is too late for an "+m.Type)
	}
	return nil
}

func oneOf(field, value string, allowed ...string) error {
	if !slices.Contains(allowed, value) {
		return invalid("%s must be one of %s", field, strings.Join(allowed, ", "))
	}
	return nil
}
