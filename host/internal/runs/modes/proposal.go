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

// negotiation is the mode "proposal".
type negotiation struct {
	Phase     string          `json:"phase"`
	Proposals map[string]*bid `json:"proposals"`
	// Accepts is by sender.
	Accepts map[string]string `json:"accepts"`
	// vetoed holds the proposals that have a terminal Reject.
	vetoed   map[string]bool
	counters int
}

type bid struct {
	ProposalID  string `json:"proposal_id"`
	Proposer    string `json:"proposer"`
	Disposition string `json:"disposition"`
}

type (
	bidPayload struct {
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
	return &negotiation{Phase: phaseNegotiating, Proposals: map[string]*bid{}, Accepts: map[string]string{}, vetoed: map[string]bool{}}
}

func (n *negotiation) rules() map[string]rule {
	return map[string]rule{
		"Proposal": on(n.propose), "CounterProposal": on(n.counter), "Accept": on(n.answer), "Reject": on(n.answer), "Withdraw": on(n.answer),
	}
}

func (n *negotiation) propose(_ *Parameters, m Message, p *bidPayload) error {
	if n.Proposals[p.ProposalID] != nil {
		return invalid("there is already a proposal %q", p.ProposalID)
	}
	n.Proposals[p.ProposalID] = &bid{ProposalID: p.ProposalID, Proposer: m.Sender, Disposition: live}
	return nil
}

func (n *negotiation) counter(t *Parameters, m Message, p *bidPayload) error {
	switch most := t.Rules.CounterProposal.MaxRounds; {
	case n.Proposals[p.Supersedes] == nil:
		return invalid("supersedes_proposal_id must name a proposal; there is no %.80q", p.Supersedes)
	case most > 0 && n.counters >= most:
		return invalid("the policy's counter_proposal.max_rounds, %d, is reached", most)
	}
	err := n.propose(t, m, p)
	if err == nil {
		n.counters++
	}
	return err
}

func (n *negotiation) answer(t *Parameters, m Message, p *answerPayload) error {
	switch b := n.Proposals[p.ProposalID]; {
	case b == nil:
		return invalid("there is no proposal %.80q", p.ProposalID)
	case m.Type == "Withdraw" && b.Proposer != m.Sender:
		return forbidden("only its author, %q, may withdraw %q", b.Proposer, p.ProposalID)
	case b.Disposition != live:
		return invalid("proposal %q was withdrawn", p.ProposalID)
	case m.Type == "Withdraw":
		b.Disposition = withdrawn
		delete(n.vetoed, p.ProposalID)
		maps.DeleteFunc(n.Accepts, func(_, id string) bool { return id == p.ProposalID })
	case m.Type == "Accept":
		n.Accepts[m.Sender] = p.ProposalID
	case p.Terminal || t.Rules.Rejection.TerminalOnAnyReject:
		n.vetoed[p.ProposalID] = true
	}
	n.Phase = n.phase(t)
	return nil
}

func (n *negotiation) phase(t *Parameters) string {
	if len(n.vetoed) > 0 {
		return "TerminalRejected"
	}
	criterion := t.Rules.Acceptance.Criterion
	for _, id := range slices.Compact(slices.Sorted(maps.Values(n.Accepts))) {
		holdsOut := func(party string) bool {
			return n.Accepts[party] != id && (criterion != "counterparty" || party != n.Proposals[id].Proposer)
		}
		if criterion == "initiator" && !holdsOut(t.Initiator) || criterion != "initiator" && !slices.ContainsFunc(t.Participants, holdsOut) {
			return "Converged"
		}
	}
	return phaseNegotiating
}

func (n *negotiation) commit(*Parameters, bool, time.Time) error {
	if n.Phase == phaseNegotiating {
		return invalid("a Commitment needs an accepted proposal or a terminal Reject")
	}
	n.Phase = phaseCommitted
	return nil
}
