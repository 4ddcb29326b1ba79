package glob

import (
	"flag"
	"os"
	"path"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"pgregory.net/rapid"
)

func TestMain(m *testing.M) {
	_ = flag.Set("rapid.seed", "1") // the command line can still choose another
	_ = flag.Set("rapid.checks", "1500")
	os.Exit(m.Run())
}

func TestCoversAgreesWithPathMatch(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		glob, name := rapid.StringMatching(`[aé*?]{0,6}`).Draw(t, "glob"), rapid.StringMatching(`[aé]{0,7}`).Draw(t, "name")
		// The standard library lets a star end inside a character, so give it a one-byte character instead.
		ascii := strings.NewReplacer("é", "z").Replace
		want, _ := path.Match(ascii(glob), ascii(name))
		assert.Equal(t, want, Covers([]string{glob}, name))
	})
}

func overlap(a, b string) bool { return NewPaths([]string{a}, NewBudget()).Overlaps(b) }

func TestOverlap(t *testing.T) {
	for _, c := range []struct {
		a, b string
		want bool
	}{
		{"src/*.go", "src/*.md", false},
		{"src/**/*.go", "src/a.go", true},
		{"src/**/*.go", "src/x/y/*_test.*", true},
		{"src/*.go", "src/x/a.go", false},
		{"src/a*", "src/*b", true},
		{"?.go", "é.go", true},
		{"?.go", "ab.go", false},
		{"a.go", "./x/..//a.go", true},
		{"a.go", "A.go", false},
		{`src\a.go`, "src/*.go", true},
		{"src/", "src/x/a.go", true},
		{"src/", "src", true},
		{"src", "src/a.go", false},
		{"app/[id]/page.tsx", "app/i/page.tsx", false},
		{"app/[id]/*", "app/[id]/page.tsx", true},
		{"/src/a.go", "*/src/a.go", false},
		{"/src/a.go", "**/a.go", true},
		{"/", "/a", true},
		{"a**b", "a/b", false},
	} {
		assert.Equal(t, c.want, overlap(c.a, c.b), "%s and %s", c.a, c.b)
		assert.Equal(t, c.want, overlap(c.b, c.a), "%s and %s", c.b, c.a)
	}
}

// words lists every sequence of one to n items.
func words(items []string, separator string, n int) []string {
	all, last := items, items
	for range n - 1 {
		var longer []string
		for _, word := range last {
			for _, item := range items {
				longer = append(longer, word+separator+item)
			}
		}
		all = append(all[:len(all):len(all)], longer...)
		last = longer
	}
	return all
}

// bruteForce tries every path, with each glob as a regular expression.
func bruteForce(paths []string, a, b string) bool {
	compile := func(glob string) *regexp.Regexp {
		var expr string
		for segment := range strings.SplitSeq(glob, "/") {
			if segment == "**" {
				expr += "([^/]+/)*"
			} else {
				expr += strings.NewReplacer("*", "[^/]*", "?", "[^/]").Replace(segment) + "/"
			}
		}
		return regexp.MustCompile("^" + expr + "$")
	}
	x, y := compile(a), compile(b)
	for _, p := range paths {
		if x.MatchString(p+"/") && y.MatchString(p+"/") {
			return true
		}
	}
	return false
}

// In each case the paths are long enough to hold a witness for any two of its globs.
func TestOverlapAgreesWithBruteForce(t *testing.T) {
	letters := []string{"a", "b"}
	for name, c := range map[string]struct {
		globs string
		paths []string
	}{
		"in a segment":    {`[ab?*]{1,5}`, words(letters, "", 8)},
		"across segments": {`(a|b|\*|\*\*)(/(a|b|\*|\*\*)){0,4}`, words(letters, "/", 8)},
		"both":            {`([ab?*]{1,2}|\*\*)(/([ab?*]{1,2}|\*\*)){0,2}`, words(words(letters, "", 2), "/", 4)},
	} {
		t.Run(name, func(t *testing.T) {
			seen := map[bool]int{}
			rapid.Check(t, func(t *rapid.T) {
				a, b := rapid.StringMatching(c.globs).Draw(t, "a"), rapid.StringMatching(c.globs).Draw(t, "b")
				want := bruteForce(c.paths, a, b)
				seen[want]++
				assert.Equal(t, want, overlap(a, b))
				assert.Equal(t, want, overlap(b, a))
			})
			assert.Positive(t, seen[true]*seen[false], "both answers came up")
		})
	}
}

func TestSpentBudgetErrsTowardAConflict(t *testing.T) {
	glob, name := "*"+strings.Repeat("a", 500)+"b*", strings.Repeat("a", 1000)
	assert.False(t, overlap(glob, name))
	budget := new(Budget(10_000))
	assert.True(t, NewPaths([]string{glob}, budget).Overlaps(name))
	assert.Greater(t, *budget, Budget(-10), "it stopped there")
}

func TestEveryFolderAboveAMatchIsReached(t *testing.T) {
	segments := func(t *rapid.T, choices ...string) string {
		return strings.Join(rapid.SliceOfN(rapid.SampledFrom(choices), 1, 4).Draw(t, "segments"), "/")
	}
	rapid.Check(t, func(t *rapid.T) {
		glob, path := segments(t, "a", "ab", "a*", "?", "*", "**"), segments(t, "a", "ab", "b")
		p := NewPath(glob)
		assert.Equal(t, overlap(glob, path), p.Matches(path))
		for i := range path {
			assert.True(t, path[i] != '/' || !p.Matches(path) || p.Reaches(path[:i+1]))
		}
	})
	assert.False(t, NewPath("src/**").Reaches("node_modules/") || NewPath("*.go").Reaches("a/"))
}
