package modes

import (
	"time"
)

// quorum is the mode in which the initiator asks for a number of approvals, and each participant casts one ballot.
type quorum struct {
	Request *approvalRequest `json:"request,omitzero"`
	// Ballots maps a sender to Approve, Reject or Abstain.
	Ballots map[string]string `json:"ballots"`
}

type (
	approvalRequest struct {
		RequestID         string `json:"request_id" check:"required,nonblank,max=1024"`
		Action            string `json:"action"`
		Summary           string `json:"summary"`
		RequiredApprovals int    `json:"required_approvals"`
	}
	ballot struct {
		RequestID string `json:"request_id"`
		Reason    string `json:"reason"`
	}
)

func newQuorum() mode { return &quorum{Ballots: map[string]string{}} }

func (q *quorum) handlers() map[string]messageHandler {
	return map[string]messageHandler{
		"ApprovalRequest": handle(q.request).sentBy(onlyInitiator),
		"Approve":         handle(q.cast),
		"Reject":          handle(q.cast),
		"Abstain":         handle(q.cast),
	}
}

func (q *quorum) request(params *Parameters, _ Message, p *approvalRequest) error {
	switch {
	case q.Request != nil:
		return invalid("the session already has its request, %q", q.Request.RequestID)
	case p.RequiredApprovals < 1 || p.RequiredApprovals > len(params.Participants):
		return invalid("required_approvals must be from 1 to %d", len(params.Participants))
	}
	q.Request = p
	return nil
}

func (q *quorum) cast(_ *Parameters, m Message, p *ballot) error {
	switch {
	case q.Request == nil || p.RequestID != q.Request.RequestID:
		return invalid("there is no request %.80q", p.RequestID)
	case q.Ballots[m.Sender] != "":
		return invalid("%q has already cast its ballot", m.Sender)
	}
	q.Ballots[m.Sender] = m.Type
	return nil
}

// commit waits until the required approvals are reached or are out of reach.
func (q *quorum) commit(params *Parameters, positive bool, _ time.Time) error {
	if q.Request == nil {
		return invalid("a Commitment needs an ApprovalRequest")
	}
	threshold := params.Rules.Threshold
	required := requiredCount(threshold.Type, threshold.Value, len(params.Participants))
	if required == 0 { // the policy sets no threshold
		required = q.Request.RequiredApprovals
	}
	uncast := len(params.Participants) - len(q.Ballots)
	approvals := 0
	for _, choice := range q.Ballots {
		if choice == "Approve" {
			approvals++
		}
	}
	switch {
	case approvals >= required:
		return nil
	case approvals+uncast >= required:
		return invalid("it has %d of %d approvals, and may yet get the rest", approvals, required)
	case positive:
		return invalid("it cannot get %d approvals, so the outcome must be negative", required)
	}
	return nil
}
