package modes

import (
	"slices"
	"time"
)

// rounds is the mode "multi_round".
type rounds struct {
	Round int `json:"round"`
	// Contributions is by sender.
	Contributions map[string]string `json:"contributions"`
	Converged     bool              `json:"converged"`
}

type contribution struct {
	Value string `json:"value"`
}

func newRounds() mode { return &rounds{Contributions: map[string]string{}} }

func (r *rounds) rules() map[string]rule { return map[string]rule{"Contribute": on(r.contribute)} }

func (r *rounds) contribute(t *Parameters, m Message, p *contribution) error {
	if r.Converged {
		return invalid("the session has converged")
	}
	if before, had := r.Contributions[m.Sender]; !had || before != p.Value {
		r.Contributions[m.Sender] = p.Value
		r.Round++
	}
	// An initiator that stays silent is not waited for.
	r.Converged = !slices.ContainsFunc(t.Participants, func(id string) bool {
		value, has := r.Contributions[id]
		return has && value != p.Value || !has && id != t.Initiator
	})
	return nil
}

func (r *rounds) commit(*Parameters, bool, time.Time) error {
	if !r.Converged {
		return invalid("a Commitment needs everyone to have contributed the same value")
	}
	return nil
}
