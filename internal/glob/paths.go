package glob

import "slices"

// Paths is a set of paths and globs, against which other paths and globs are tested for overlap.
type Paths struct {
	literals map[string]bool
	// patterns has globCount globs, and then the literal paths.
	patterns  []pattern
	globCount int
	budget    *Budget
}

// NewPaths makes a set whose comparisons draw on the budget. Each glob is cleaned lexically, with \ read as /.
func NewPaths(globs []string, budget *Budget) *Paths {
	s := &Paths{literals: map[string]bool{}, budget: budget}
	var literals []pattern
	for _, glob := range globs {
		glob = clean(glob)
		if isGlob(glob) {
			s.patterns = append(s.patterns, parse(glob))
		} else {
			s.literals[glob] = true
			literals = append(literals, parse(glob))
		}
	}
	s.globCount = len(s.patterns)
	s.patterns = append(s.patterns, literals...)
	return s
}

// Overlaps reports whether some path matches both the glob and a member of the set.
func (s *Paths) Overlaps(glob string) bool {
	glob = clean(glob)
	candidates := s.patterns
	if !isGlob(glob) {
		if s.literals[glob] {
			return true
		}
		if s.globCount == 0 {
			return false
		}
		candidates = s.patterns[:s.globCount]
	}
	other := parse(glob)
	return slices.ContainsFunc(candidates, func(p pattern) bool {
		*s.budget--
		if s.Spent() {
			return true
		}
		return p.endsCompatible(other) && overlapItems(p.segments, other.segments, isDoubleStar, s.segmentsOverlap, s.budget)
	})
}

// Spent reports whether the budget has run out, in which case Overlaps may have reported a false overlap.
func (s *Paths) Spent() bool { return *s.budget < 0 }

func (s *Paths) segmentsOverlap(a, b []rune) bool {
	// The root overlaps only the root, so a relative glob needs ** to match an absolute path.
	if a[0] == '/' || b[0] == '/' {
		return a[0] == b[0]
	}
	compatible := func(x, y rune) bool { return x == y || x == '?' || y == '?' }
	return overlapItems(a, b, isStarRune, compatible, s.budget)
}
