package glob

import (
	"math"
	"slices"
)

// The algorithms in this file work at two levels. The items are either the
// characters of a segment, whose star is *, or the segments of a path, whose star is **.

// Budget is a number of steps. It bounds the work of comparing, which grows with the product
// of two lists that callers choose. Once the budget is spent, any two globs count as overlapping.
type Budget int

// NewBudget returns a budget for about a tenth of a second, which is enough for millions of ordinary pairs.
func NewBudget() *Budget { return new(Budget(30_000_000)) }

// unlimitedBudget returns the budget for matches that decide a grant, where a false match would give access.
func unlimitedBudget() *Budget { return new(Budget(math.MaxInt)) }

func matchRunes(glob, name []rune, budget *Budget) bool {
	return matchItems(glob, name, isStarRune, func(g, r rune) bool { return g == r || g == '?' }, budget)
}

// matchItems reports whether a glob matches a sequence that has no stars. It backtracks
// only to the last star, which keeps it quadratic at worst.
func matchItems[T any](glob, items []T, isStar func(T) bool, compatible func(x, y T) bool, budget *Budget) bool {
	g, n := 0, 0            // the positions in glob and items
	retryG, retryN := -1, 0 // the positions just after the last star
	for ; n < len(items); *budget-- {
		switch {
		case *budget < 0:
			return true
		case g < len(glob) && isStar(glob[g]):
			g++
			retryG, retryN = g, n
		case g < len(glob) && compatible(glob[g], items[n]):
			g++
			n++
		case retryG >= 0:
			retryN++ // the star takes one more item
			g, n = retryG, retryN
		default:
			return false
		}
	}
	// Only stars may be left over.
	return !slices.ContainsFunc(glob[g:], func(item T) bool { return !isStar(item) })
}

// overlapItems reports whether some sequence matches both a and b. A star matches any run
// of items, and compatible reports whether two other items have a match in common.
func overlapItems[T any](a, b []T, isStar func(T) bool, compatible func(x, y T) bool, budget *Budget) bool {
	*budget -= Budget(len(a) + len(b))
	if *budget < 0 {
		return true
	}
	if !slices.ContainsFunc(a, isStar) {
		a, b = b, a
	}
	if !slices.ContainsFunc(b, isStar) {
		return matchItems(a, b, isStar, compatible, budget)
	}
	// With a star in each, the stars absorb whatever lies between the two ends.
	for i := 0; !isStar(a[i]) && !isStar(b[i]); i++ {
		if !compatible(a[i], b[i]) {
			return false
		}
	}
	for i, j := len(a)-1, len(b)-1; !isStar(a[i]) && !isStar(b[j]); i, j = i-1, j-1 {
		if !compatible(a[i], b[j]) {
			return false
		}
	}
	return true
}
