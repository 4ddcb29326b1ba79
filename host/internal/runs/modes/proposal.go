package modes

import (
	"maps"
	"slices"
	"time"
)

const (
	phaseNegotiating = "Negotiating"

	live      = "Live"
	withdrawn = "Withdrawn"
)

// negotiation is the proposal mode, in which participants exchange proposals until they agree or one rejects for good.
type negotiation struct {
	Phase     string               `json:"phase"`
	Proposals map[string]*proposal `json:"proposals"`
	// Accepts maps each sender to the proposal that it last accepted.
	Accepts map[string]string `json:"accepts"`
	// vetoed holds the proposals that have a terminal Reject.
	vetoed           map[string]bool
	counterProposals int
}

type proposal struct {
	ProposalID  string `json:"proposal_id"`
	Proposer    string `json:"proposer"`
	Disposition string `json:"disposition"`
}

type (
	proposalPayload struct {
		ProposalID string   `json:"proposal_id" check:"required,nonblank,max=1024"`
		Supersedes string   `json:"supersedes_proposal_id"`
		Title      string   `json:"title"`
		Summary    string   `json:"summary"`
		Tags       []string `json:"tags"`
	}
	answerPayload struct {
		ProposalID string `json:"proposal_id"`
		Terminal   bool   `json:"terminal"`
		Reason     string `json:"reason"`
	}
)

func newNegotiation() mode {
	return &negotiation{
		Phase:     phaseNegotiating,
		Proposals: map[string]*proposal{},
		Accepts:   map[string]string{},
		vetoed:    map[string]bool{},
	}
}

func (n *negotiation) handlers() map[string]messageHandler {
	return map[string]messageHandler{
		"Proposal":        handle(n.propose),
		"CounterProposal": handle(n.counter),
		"Accept":          handle(n.answer),
		"Reject":          handle(n.answer),
		"Withdraw":        handle(n.answer),
	}
}

func (n *negotiation) propose(_ *Parameters, m Message, p *proposalPayload) error {
	if n.Proposals[p.ProposalID] != nil {
		return invalid("there is already a proposal %q", p.ProposalID)
	}
	n.Proposals[p.ProposalID] = &proposal{ProposalID: p.ProposalID, Proposer: m.Sender, Disposition: live}
	return nil
}

func (n *negotiation) counter(params *Parameters, m Message, p *proposalPayload) error {
	maxRounds := params.Rules.CounterProposal.MaxRounds
	switch {
	case n.Proposals[p.Supersedes] == nil:
		return invalid("supersedes_proposal_id must name a proposal; there is no %.80q", p.Supersedes)
	case maxRounds > 0 && n.counterProposals >= maxRounds:
		return invalid("the policy's counter_proposal.max_rounds, %d, is reached", maxRounds)
	}
	if err := n.propose(params, m, p); err != nil {
		return err
	}
	n.counterProposals++
	return nil
}

// answer handles Accept, Reject and Withdraw.
func (n *negotiation) answer(params *Parameters, m Message, p *answerPayload) error {
	target := n.Proposals[p.ProposalID]
	switch {
	case target == nil:
		return invalid("there is no proposal %.80q", p.ProposalID)
	case m.Type == "Withdraw" && target.Proposer != m.Sender:
		return forbidden("only its author, %q, may withdraw %q", target.Proposer, p.ProposalID)
	case target.Disposition != live:
		return invalid("proposal %q was withdrawn", p.ProposalID)
	}
	switch m.Type {
	case "Withdraw":
		target.Disposition = withdrawn
		delete(n.vetoed, p.ProposalID)
		maps.DeleteFunc(n.Accepts, func(_, id string) bool { return id == p.ProposalID })
	case "Accept":
		n.Accepts[m.Sender] = p.ProposalID
	case "Reject":
		if p.Terminal || params.Rules.Rejection.TerminalOnAnyReject {
			n.vetoed[p.ProposalID] = true
		}
	}
	n.Phase = n.currentPhase(params)
	return nil
}

func (n *negotiation) currentPhase(params *Parameters) string {
	if len(n.vetoed) > 0 {
		return "TerminalRejected"
	}
	for _, proposalID := range slices.Compact(slices.Sorted(maps.Values(n.Accepts))) {
		if n.isAgreed(params, proposalID) {
			return "Converged"
		}
	}
	return phaseNegotiating
}

// isAgreed reports whether everyone whom the policy's acceptance criterion requires has accepted the proposal.
func (n *negotiation) isAgreed(params *Parameters, proposalID string) bool {
	criterion := params.Rules.Acceptance.Criterion
	if criterion == "initiator" {
		return n.Accepts[params.Initiator] == proposalID
	}
	for _, party := range params.Participants {
		exempt := criterion == "counterparty" && party == n.Proposals[proposalID].Proposer
		if !exempt && n.Accepts[party] != proposalID {
			return false
		}
	}
	return true
}

func (n *negotiation) commit(*Parameters, bool, time.Time) error {
	if n.Phase == phaseNegotiating {
		return invalid("a Commitment needs an accepted proposal or a terminal Reject")
	}
	n.Phase = phaseCommitted
	return nil
}
