package shape

import (
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
)

// Nearest returns the candidate that word is most likely a misspelling of.
func Nearest(word string, candidates []string) string {
	word = strings.ToLower(truncate(word))
	distance := func(candidate string) int {
		candidate = strings.ToLower(candidate)
		if len(word) > 1 && strings.HasPrefix(candidate, word) {
			return 1
		}
		return levenshtein.ComputeDistance(word, candidate)
	}
	return slices.MinFunc(candidates, func(a, b string) int { return distance(a) - distance(b) })
}

// unknownKey suggests the nearest known key. If even that key is not close, it lists them all.
func unknownKey(key string, fields []Field) *Error {
	keys := make([]string, len(fields))
	for i, f := range fields {
		keys[i] = f.Key
	}
	if len(keys) == 0 {
		return problem("is not a known key; there are none")
	}
	nearest := Nearest(key, keys)
	if levenshtein.ComputeDistance(truncate(key), nearest) <= len(nearest)/3 {
		return problem("is not a known key; the nearest is %q", nearest)
	}
	return problem("is not a known key; the nearest is %q, of %s", nearest, strings.Join(keys, ", "))
}
