package glob

import (
	"cmp"
	"slices"
	"strings"
)

// Path is a glob that is matched against real paths. A * or ? in a real path is an ordinary character.
type Path pattern

// NewPath parses a glob as NewPaths does. An empty glob matches every path.
func NewPath(glob string) Path { return Path(parse(clean(cmp.Or(glob, "**")))) }

// Matches reports whether the glob matches a path, which must be clean and have / between its segments.
func (p Path) Matches(path string) bool {
	budget := unlimitedBudget()
	matchSegment := func(glob, name []rune) bool { return matchRunes(glob, name, budget) }
	return matchItems(p.segments, parse(path).segments, isDoubleStar, matchSegment, budget)
}

// Reaches reports whether the glob might match anything under a folder, which must end in a slash.
// It lets a walk skip folders: only the answer false is certain.
func (p Path) Reaches(dir string) bool {
	deepEnough := slices.ContainsFunc(p.segments, isDoubleStar) || strings.Count(dir, "/") < len(p.segments)
	return deepEnough && (strings.HasPrefix(p.prefix, dir) || strings.HasPrefix(dir, p.prefix))
}
