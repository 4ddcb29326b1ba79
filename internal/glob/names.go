// Package glob matches names against globs, and paths against one another.
package glob

import "slices"

// Covers reports whether any of the globs matches the name. Names are not
// paths: * stands for any text, slashes included, and ? for one character.
func Covers(globs []string, name string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool {
		return glob == name || glob == "*" || matchRunes([]rune(glob), []rune(name), unlimitedBudget())
	})
}
