package modes

import (
	"cmp"
	"time"
)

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

func (q *quorum) rules() map[string]rule {
	return map[string]rule{"ApprovalRequest": on(q.request).sentBy(initiator), "Approve": on(q.cast), "Reject": on(q.cast), "Abstain": on(q.cast)}
}

func (q *quorum) request(t *Parameters, _ Message, p *approvalRequest) error {
	switch {
	case q.Request != nil:
		return invalid("the session already has its request, %q", q.Request.RequestID)
	case p.RequiredApprovals < 1 || p.RequiredApprovals > len(t.Participants):
		return invalid("required_approvals must be from 1 to %d", len(t.Participants))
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

func (q *quorum) commit(t *Parameters, positive bool, _ time.Time) error {
	if q.Request == nil {
		return invalid("a Commitment needs an ApprovalRequest")
	}
	required := cmp.Or(headcount(t.Rules.Threshold.Type, t.Rules.Threshold.Value, len(t.Participants)), q.Request.RequiredApprovals)
	approvals, uncast := 0, len(t.Participants)-len(q.Ballots)
	for _, cast := range q.Ballots {
		if cast == "Approve" {
			approvals++
		}
	}
	switch {
	case approvals >= required:
	case approvals+uncast >= required:
		return invalid("it has %d of %d approvals, and may yet get the rest", approvals, required)
	case positive:
		return invalid("it cannot get %d approvals, so the outcome must be negative", required)
	}
	return nil
}
