package glob

import (
	"cmp"
	"math"
	"slices"
	"strings"
)

// Path is a glob to hold real paths against, in which * and ? are themselves.
type Path pattern

// NewPath reads a glob as NewPaths does. An empty one matches all.
func NewPath(glob string) Path { return Path(split(clean(cmp.Or(glob, "**")))) }

// Matches takes a clean path with / between its segments.
func (p Path) Matches(path string) bool {
	// A grant is decided here, so the budget must never run out.
	steps := new(Budget(math.MaxInt))
	return matchItems(p.segments, split(path).segments, isDoubleStar, func(glob, name []rune) bool { return matchRunes(glob, name, steps) }, steps)
}

// Reaches is false if nothing under a folder, given with its final slash, can match.
func (p Path) Reaches(dir string) bool {
	deep := slices.ContainsFunc(p.segments, isDoubleStar) || strings.Count(dir, "/") < len(p.segments)
	return deep && (strings.HasPrefix(p.head, dir) || strings.HasPrefix(dir, p.head))
}

func matchRunes(glob, name []rune, steps *Budget) bool {
	return matchItems(glob, name, func(r rune) bool { return r == '*' }, func(g, r rune) bool { return g == r || g == '?' }, steps)
}
