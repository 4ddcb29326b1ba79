package glob

import (
	"path"
	"slices"
	"strings"
)

// pattern is a path split into segments. In a segment, * stands for any text
// and ? for one character; a whole segment ** stands for any number of
// segments. Brackets and braces are literal, as they are in real file names.
type pattern struct {
	segments [][]rune
	// Whatever matches starts with head and ends with tail.
	head, tail string
}

const root = "/"

func clean(glob string) string {
	glob = strings.ReplaceAll(glob, `\`, "/")
	if strings.HasSuffix(glob, "/") || glob == "." {
		glob += "/**" // a folder stands for all that it holds
	}
	return path.Clean(glob)
}

func split(cleaned string) pattern {
	p := pattern{head: cleaned, tail: cleaned}
	if first := strings.IndexAny(cleaned, "*?"); first >= 0 {
		// Without the slash, which ** may swallow.
		p.head = strings.TrimSuffix(cleaned[:first], "/")
		p.tail = strings.TrimPrefix(cleaned[strings.LastIndexAny(cleaned, "*?")+1:], "/")
	}
	if strings.HasPrefix(cleaned, root) {
		p.segments = append(p.segments, []rune(root))
	}
	for segment := range strings.SplitSeq(strings.TrimPrefix(cleaned, root), "/") {
		p.segments = append(p.segments, []rune(segment))
	}
	return p
}

// endsAgree rules out most pairs in one step.
func (p pattern) endsAgree(q pattern) bool {
	return (strings.HasPrefix(p.head, q.head) || strings.HasPrefix(q.head, p.head)) &&
		(strings.HasSuffix(p.tail, q.tail) || strings.HasSuffix(q.tail, p.tail))
}

// Paths is a set of paths and globs to hold others against.
type Paths struct {
	literals map[string]bool
	// all has the globs first.
	all   []pattern
	globs int
	steps *Budget
}

// Budget bounds the work of comparing, which grows with the product of two
// lists that callers choose. Once it is spent, any two globs count as overlapping.
type Budget int

// NewBudget is good for about a tenth of a second, and for millions of ordinary pairs.
func NewBudget() *Budget { return new(Budget(30_000_000)) }

// NewPaths compares them after lexical cleaning, with \ as /.
func NewPaths(globs []string, budget *Budget) *Paths {
	s := &Paths{literals: map[string]bool{}, steps: budget}
	var literals []pattern
	for _, glob := range globs {
		if glob = clean(glob); isGlob(glob) {
			s.all = append(s.all, split(glob))
		} else {
			s.literals[glob], literals = true, append(literals, split(glob))
		}
	}
	s.globs, s.all = len(s.all), append(s.all, literals...)
	return s
}

func isGlob(s string) bool { return strings.ContainsAny(s, "*?") }

// Overlaps reports whether some path matches both the glob and one of the set.
func (s *Paths) Overlaps(glob string) bool {
	glob = clean(glob)
	candidates := s.all
	if !isGlob(glob) {
		if candidates = s.all[:s.globs]; s.literals[glob] || s.globs == 0 {
			return s.literals[glob]
		}
	}
	other := split(glob)
	return slices.ContainsFunc(candidates, func(p pattern) bool {
		*s.steps--
		return s.Spent() || p.endsAgree(other) && meet(p.segments, other.segments, isDoubleStar, s.segmentsMeet, s.steps)
	})
}

// Spent reports that the budget has run out, so that an overlap may be false.
func (s *Paths) Spent() bool { return *s.steps < 0 }

func isDoubleStar(segment []rune) bool {
	return len(segment) == 2 && segment[0] == '*' && segment[1] == '*'
}

func (s *Paths) segmentsMeet(a, b []rune) bool {
	// Only ** reaches from a relative glob to an absolute path.
	if a[0] == '/' || b[0] == '/' {
		return a[0] == b[0]
	}
	return meet(a, b, func(r rune) bool { return r == '*' }, func(x, y rune) bool { return x == y || x == '?' || y == '?' }, s.steps)
}

// meet reports whether some sequence matches both a and b. A star matches any
// run, and agree says whether two other items have a match in common.
func meet[T any](a, b []T, isStar func(T) bool, agree func(x, y T) bool, steps *Budget) bool {
	if *steps -= Budget(len(a) + len(b)); *steps < 0 {
		return true
	}
	if !slices.ContainsFunc(a, isStar) {
		a, b = b, a
	}
	if !slices.ContainsFunc(b, isStar) {
		return matchItems(a, b, isStar, agree, steps)
	}
	// With a star in each, the stars absorb whatever lies between the two ends.
	for i := 0; !isStar(a[i]) && !isStar(b[i]); i++ {
		if !agree(a[i], b[i]) {
			return false
		}
	}
	for i, j := len(a)-1, len(b)-1; !isStar(a[i]) && !isStar(b[j]); i, j = i-1, j-1 {
		if !agree(a[i], b[j]) {
			return false
		}
	}
	return true
}

// matchItems holds a glob against items with no star. It goes back only to the
// last star, which keeps it quadratic at worst.
func matchItems[T any](glob, items []T, isStar func(T) bool, agree func(x, y T) bool, steps *Budget) bool {
	g, n, starG, starN := 0, 0, -1, 0
	for ; n < len(items); *steps-- {
		switch {
		case *steps < 0:
			return true
		case g < len(glob) && isStar(glob[g]):
			g++
			starG, starN = g, n
		case g < len(glob) && agree(glob[g], items[n]):
			g, n = g+1, n+1
		case starG >= 0:
			starN++
			g, n = starG, starN
		default:
			return false
		}
	}
	return !slices.ContainsFunc(glob[g:], func(item T) bool { return !isStar(item) })
}
