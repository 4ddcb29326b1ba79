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

// decision is the mode in which participants propose options, evaluate them, object to them and then vote.
type decision struct {
	Phase       string             `json:"phase"`
	Proposals   map[string]*option `json:"proposals"`
	Evaluations []*evaluation      `json:"evaluations"`
	Objections  []*objection       `json:"objections"`
	// Votes is keyed by proposal, and then by sender.
	Votes map[string]map[string]*vote `json:"votes"`
}

// These are the payloads of the decision mode. The handlers overwrite Sender, whatever the payload says.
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

func (d *decision) handlers() map[string]messageHandler {
	return map[string]messageHandler{
		"Proposal":   handle(d.propose).sentBy(onlyProposers),
		"Evaluation": handle(d.evaluate),
		"Objection":  handle(d.object),
		"Vote":       handle(d.vote),
	}
}

// onlyProposers admits participants. In a kickoff it also admits an initiator that takes no part in the decision.
func onlyProposers(params *Parameters, m Message) error {
	if m.Kickoff {
		return onlyParticipantsOrInitiator(params, m)
	}
	return onlyParticipants(params, m)
}

func (d *decision) propose(_ *Parameters, m Message, p *option) error {
	switch {
	case d.Phase == phaseVoting:
		return late(InvalidEnvelope, "voting has begun, so it is too late for a Proposal")
	case d.Proposals[p.ProposalID] != nil:
		return invalid("there is already a proposal %q", p.ProposalID)
	}
	p.Sender = m.Sender
	d.Proposals[p.ProposalID] = p
	d.Phase = phaseEvaluation
	return nil
}

func (d *decision) evaluate(_ *Parameters, m Message, e *evaluation) error {
	if err := d.checkOpenForReview(e.ProposalID, m); err != nil {
		return err
	}
	e.Recommendation = strings.ToUpper(e.Recommendation)
	if err := checkOneOf("recommendation", e.Recommendation, approve, "REVIEW", "BLOCK", reject); err != nil {
		return err
	}
	e.Sender = m.Sender
	d.Evaluations = append(d.Evaluations, e)
	return nil
}

func (d *decision) object(_ *Parameters, m Message, o *objection) error {
	if err := d.checkOpenForReview(o.ProposalID, m); err != nil {
		return err
	}
	o.Severity = strings.ToLower(cmp.Or(o.Severity, "medium"))
	if err := checkOneOf("severity", o.Severity, "low", "medium", "high", "critical"); err != nil {
		return err
	}
	o.Sender = m.Sender
	d.Objections = append(d.Objections, o)
	return nil
}

func (d *decision) vote(_ *Parameters, m Message, v *vote) error {
	if err := d.checkProposalExists(v.ProposalID); err != nil {
		return err
	}
	v.Vote = strings.ToUpper(v.Vote)
	if err := checkOneOf("vote", v.Vote, approve, reject, abstain); err != nil {
		return err
	}
	if d.Votes[v.ProposalID][m.Sender] != nil {
		return invalid("%q has already voted on %q", m.Sender, v.ProposalID)
	}
	if d.Votes[v.ProposalID] == nil {
		d.Votes[v.ProposalID] = map[string]*vote{}
	}
	d.Votes[v.ProposalID][m.Sender] = v
	d.Phase = phaseVoting
	return nil
}

func (d *decision) commit(params *Parameters, positive bool, _ time.Time) error {
	if len(d.Proposals) == 0 {
		return invalid("a Commitment needs a Proposal")
	}
	if err := denied(d.policyViolations(params, positive)...); err != nil {
		return err
	}
	d.Phase = phaseCommitted
	return nil
}

func (d *decision) checkProposalExists(proposalID string) error {
	if d.Proposals[proposalID] == nil {
		return invalid("there is no proposal %.80q", proposalID)
	}
	return nil
}

// checkOpenForReview refuses an Evaluation or an Objection unless its proposal exists and voting has not begun.
func (d *decision) checkOpenForReview(proposalID string, m Message) error {
	if err := d.checkProposalExists(proposalID); err != nil {
		return err
	}
	if d.Phase != phaseEvaluation {
		return late(InvalidEnvelope, "voting has begun, so it is too late for an "+m.Type)
	}
	return nil
}

func checkOneOf(field, value string, allowed ...string) error {
	if !slices.Contains(allowed, value) {
		return invalid("%s must be one of %s", field, strings.Join(allowed, ", "))
	}
	return nil
}
