package model

import (
	"slices"
	"sync"
)

// bridgeText is what the assistant says between a tool's result and a user's message, where a provider wants them apart.
const bridgeText = "I have the results."

// notes tracks where a session has put each note, and which notes a model has seen.
type notes struct {
	mu sync.Mutex
	// places has, for each note, the entries that it comes after. A turn with several agents has several prompts.
	places map[Note][]place
	shown  []Note
}

// place returns a prompt's notes, by the index of the entry that they come after. A note keeps its place while the prompt grows.
func (n *notes) place(p *prompt) map[int][]Note {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.places == nil {
		n.places = map[Note][]place{}
	}
	after := map[int][]Note{}
	for _, note := range p.notes {
		i := slices.IndexFunc(n.places[note], p.has)
		if i < 0 && continuesStored(p.body) && slices.Contains(n.shown, note) {
			continue // the provider has kept the note
		}
		if i < 0 {
			i = len(n.places[note])
			n.places[note] = append(n.places[note], p.placeAt(len(p.request.entries)-1))
		}
		index := n.places[note][i].index
		after[index] = append(after[index], note)
	}
	return after
}

// markShown takes the notes of a prompt that was answered. Of two such lists, one is the start of the other.
func (n *notes) markShown(notes []Note) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if len(notes) > len(n.shown) {
		n.shown = notes
	}
}

func (n *notes) allShown() []Note {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Clone(n.shown)
}
