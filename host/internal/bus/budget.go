package bus

import (
	"cmp"
	"slices"
	"time"

	"github.com/macp-host/macp-host/abi"
)

// markPruned decides which candidates fit the byte budget, by utility. It does
// not reorder them. Interrupts always pass, and use the budget first.
func markPruned(candidates []candidate, budget int64, interests []string, now time.Time) {
	var total int64
	for i := range candidates {
		total += candidates[i].stored.Bytes
	}
	if total <= budget {
		return
	}
	type ranked struct {
		*candidate
		utility float64
	}
	var rest []ranked
	for i := range candidates {
		if m := &candidates[i]; m.Priority == abi.Interrupt {
			budget -= m.stored.Bytes
		} else {
			rest = append(rest, ranked{m, m.utility(interests, now)})
		}
	}
	slices.SortStableFunc(rest, func(a, b ranked) int { return cmp.Compare(b.utility, a.utility) })
	for _, m := range rest {
		m.pruned = m.stored.Bytes > budget
		if !m.pruned {
			budget -= m.stored.Bytes
		}
	}
}

// utility is the protocol's score for a delivery, from its priority, relevance and freshness.
func (m *candidate) utility(interests []string, now time.Time) float64 {
	elapsed := max(0, now.Sub(m.sentAt).Seconds())
	freshness := max(0, 1-elapsed/float64(max(1, m.TTLSeconds)))
	return 0.7*float64(m.Priority)/3 + 0.2*jaccard(m.Context.RelevanceTags, interests) + 0.1*freshness
}

// jaccard is the share of all tags that both sets have. Two empty sets agree.
func jaccard(a, b []string) float64 {
	if len(a)+len(b) == 0 {
		return 1
	}
	sides := map[string]int{}
	for _, tag := range a {
		sides[tag] |= 1
	}
	both := 0
	for _, tag := range b {
		if sides[tag] == 1 {
			both++
		}
		sides[tag] |= 2
	}
	return float64(both) / float64(len(sides))
}
