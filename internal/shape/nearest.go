package shape

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the candidate that word is most likely a mistake for.
func Nearest(word string, candidates []string) string {
	word = strings.ToLower(clip(word))
	distance := func(candidate string) int {
		candidate = strings.ToLower(candidate)
		if len(word) > 1 && strings.HasPrefix(candidate, word) {
			return 1
		}
		return levenshtein.ComputeDistance(word, candidate)
	}
	return slices.MinFunc(candidates, func(a, b string) int { return distance(a) - distance(b) })
}
