package workspace

import (
	"cmp"
	"slices"
	"strings"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/jstext"
)

const (
	// maxWords bounds a search, which reads all text once for each word.
	maxWords = 128
	// maxMatches is more than a reply can hold.
	maxMatches = 100_000
)

// ranking scores texts as they stream by, and keeps only the ids of the best.
type ranking struct {
	// words has no repeats: a repeat adds to the word's weight.
	words   []string
	weights map[string]int
	limit   int
	// only, if set, holds the ids that may match.
	only    map[string]bool
	matches []match
}

type match struct {
	score               int
	kind, id, updatedAt string
	position            int64
}

func newRanking(query string, limit int) (*ranking, error) {
	words := jstext.Words(jstext.Lower(query))
	r := &ranking{words: jstext.Clean(words, jstext.Trim), weights: map[string]int{}, limit: min(limit, maxMatches)}
	for _, word := range words {
		r.weights[word] += jstext.Len(word)
	}
	if len(r.words) > maxWords {
		return nil, abi.Errorf(abi.ErrTooLarge, "query has %d different words; the limit is %d", len(r.words), maxWords).
			With("field", "query")
	}
	return r, nil
}

func (r *ranking) read(t *bus.Tx, kind string, scopes []store.MemoryScope) error {
	if len(r.words) == 0 {
		return nil
	}
	return t.Search().Passages(kind, scopes, func(p store.Passage) bool {
		if r.only != nil && !r.only[p.ID] {
			return true
		}
		if score := r.score(p); score > 0 {
			r.matches = append(r.matches, match{score, kind, p.ID, p.UpdatedAt, p.Position})
		}
		if len(r.matches) == 2*r.limit {
			r.best()
		}
		return true
	})
}

func (r *ranking) score(p store.Passage) (score int) {
	head := jstext.Lower(p.Head)
	body := jstext.Lower(p.Body)
	for _, word := range r.words {
		if strings.Contains(head, word) || strings.Contains(body, word) {
			score += r.weights[word]
		}
	}
	return score
}

// best drops all but the best, and returns those in order.
func (r *ranking) best() []match {
	slices.SortFunc(r.matches, func(a, b match) int {
		return cmp.Or(
			b.score-a.score,
			strings.Compare(a.kind, b.kind),
			strings.Compare(b.updatedAt, a.updatedAt),
			cmp.Compare(a.position, b.position),
		)
	})
	r.matches = r.matches[:min(len(r.matches), r.limit)]
	return r.matches
}

// snippet cuts the source around the query's first word.
func (r *ranking) snippet(source string) string {
	const before, after = 60, 140
	at := jstext.IndexFold(source, r.words[0])
	if at < 0 {
		return shorten(source)
	}
	cut := jstext.Slice(source, at-before, at+after)
	if len(cut) == len(source) {
		return jstext.Trim(cut)
	}
	return "..." + jstext.Trim(cut) + "..."
}
