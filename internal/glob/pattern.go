package glob

import (
	"path"
	"strings"
)

// pattern is a path split into segments. In a segment, * stands for any text
// and ? for one character; a whole segment ** stands for any number of
// segments. Brackets and braces are literal, as they are in real file names.
type pattern struct {
	segments [][]rune
	// Every path that matches starts with prefix and ends with suffix.
	prefix, suffix string
}

// root is the first segment of an absolute path.
const root = "/"

func clean(glob string) string {
	glob = strings.ReplaceAll(glob, `\`, "/")
	if strings.HasSuffix(glob, "/") || glob == "." {
		glob += "/**" // a folder stands for everything in it
	}
	return path.Clean(glob)
}

func parse(cleaned string) pattern {
	p := pattern{prefix: cleaned, suffix: cleaned}
	if first := strings.IndexAny(cleaned, "*?"); first >= 0 {
		last := strings.LastIndexAny(cleaned, "*?")
		// The slash beside a wildcard is left out, because ** may match no segment at all.
		p.prefix = strings.TrimSuffix(cleaned[:first], "/")
		p.suffix = strings.TrimPrefix(cleaned[last+1:], "/")
	}
	if strings.HasPrefix(cleaned, root) {
		p.segments = append(p.segments, []rune(root))
	}
	for segment := range strings.SplitSeq(strings.TrimPrefix(cleaned, root), "/") {
		p.segments = append(p.segments, []rune(segment))
	}
	return p
}

// endsCompatible reports whether one path could have the prefixes and suffixes of both patterns.
// This cheap test rules out most pairs.
func (p pattern) endsCompatible(q pattern) bool {
	return (strings.HasPrefix(p.prefix, q.prefix) || strings.HasPrefix(q.prefix, p.prefix)) &&
		(strings.HasSuffix(p.suffix, q.suffix) || strings.HasSuffix(q.suffix, p.suffix))
}

func isGlob(s string) bool { return strings.ContainsAny(s, "*?") }

func isStarRune(r rune) bool { return r == '*' }

func isDoubleStar(segment []rune) bool {
	return len(segment) == 2 && segment[0] == '*' && segment[1] == '*'
}
