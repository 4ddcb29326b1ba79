package modes

import (
	"slices"
	"time"
)

// multiRound is the mode in which participants revise their contributions until all have the same value.
type multiRound struct {
	Round int `json:"round"`
	// Contributions maps each sender to its latest value.
	Contributions map[string]string `json:"contributions"`
	Converged     bool              `json:"converged"`
}

type contribution struct {
	Value string `json:"value"`
}

func newMultiRound() mode { return &multiRound{Contributions: map[string]string{}} }

func (r *multiRound) handlers() map[string]messageHandler {
	return map[string]messageHandler{"Contribute": handle(r.contribute)}
}

func (r *multiRound) contribute(params *Parameters, m Message, p *contribution) error {
	if r.Converged {
		return invalid("the session has converged")
	}
	if before, had := r.Contributions[m.Sender]; !had || before != p.Value {
		r.Contributions[m.Sender] = p.Value
		r.Round++
	}
	disagrees := func(id string) bool {
		value, contributed := r.Contributions[id]
		if !contributed {
			return id != params.Initiator // the session does not wait for a silent initiator
		}
		return value != p.Value
	}
	r.Converged = !slices.ContainsFunc(params.Participants, disagrees)
	return nil
}

func (r *multiRound) commit(*Parameters, bool, time.Time) error {
	if !r.Converged {
		return invalid("a Commitment needs everyone to have contributed the same value")
	}
	return nil
}
