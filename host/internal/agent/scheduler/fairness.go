package scheduler

import (
	"cmp"
	"slices"
)

// fairness decides which conversations get a pool's free places, so that one busy sender cannot starve the others.
type fairness struct {
	// lastServed holds, by sender, the value of clock when a turn of the sender's last started.
	lastServed map[string]uint64
	clock      uint64
}

// maxSenders bounds lastServed in a pool that is never idle.
const maxSenders = 100_000

func (f *fairness) served(senderID string) {
	if f.lastServed == nil || len(f.lastServed) > maxSenders {
		f.lastServed = map[string]uint64{}
	}
	f.clock++
	f.lastServed[senderID] = f.clock
}

func (f *fairness) reset() { f.lastServed = nil }

// choose takes up to free of the ready conversations. Each place goes to the sender with the fewest running turns, which busy
// counts. Ties go to the higher priority, then to the sender that has waited longest, then to the older message.
func (f *fairness) choose(ready []candidate, free int, busy map[string]int) (chosen []candidate) {
	before := func(a, b candidate) int {
		if a.SenderID == b.SenderID {
			return cmp.Or(cmp.Compare(b.priority, a.priority), cmp.Compare(a.Sequence, b.Sequence))
		}
		return cmp.Or(
			cmp.Compare(busy[a.SenderID], busy[b.SenderID]),
			cmp.Compare(b.priority, a.priority),
			cmp.Compare(f.lastServed[a.SenderID], f.lastServed[b.SenderID]),
			cmp.Compare(a.Sequence, b.Sequence),
		)
	}
	for len(chosen) < free && len(ready) > 0 {
		next := slices.MinFunc(ready, before)
		ready = slices.DeleteFunc(ready, func(c candidate) bool { return c.QueueItem == next.QueueItem })
		busy[next.SenderID]++
		chosen = append(chosen, next)
	}
	return chosen
}
