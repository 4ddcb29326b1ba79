package main

import (
	"html"
	"regexp"
	"strings"
	"unicode"
)

var (
	htmlTag       = regexp.MustCompile(`^</?[a-zA-Z][a-zA-Z0-9-]*(?:\s[^<>]*)?/?>`)
	htmlAttribute = regexp.MustCompile(`(?i)\s(href|src|id|name)\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s>]+))`)
	// destination is what follows "](" in a link, with one level of parentheses.
	destination = regexp.MustCompile(`^\s*(?:<([^<>\n]*)>|((?:\\.|[^\s()\\]|\([^\s()]*\))*))(?:\s+(?:"[^"]*"|'[^']*'|\([^()]*\)))?\s*\)`)
	escaped     = regexp.MustCompile(`\\([[:punct:]])`)
)

// inline finds the links in a paragraph, and the anchors that its HTML sets.
func (s *scanner) inline(line int, text string) {
	counted := 0 // line is up to date as far as text[counted]
	brackets := 0
	add := func(at int, target string) {
		line += strings.Count(text[counted:at], "\n")
		counted = at
		s.links = append(s.links, link{line, target})
	}
	for i := 0; i < len(text); i++ {
		switch rest := text[i:]; rest[0] {
		case '\\':
			i++
		case '`':
			i += codeSpan(rest) - 1
		case '[':
			brackets++
		case ']':
			if brackets > 0 && strings.HasPrefix(rest, "](") {
				if match := destination.FindStringSubmatch(rest[2:]); match != nil {
					add(i, unescapeMarkdown(match[1]+match[2]))
					i += 1 + len(match[0])
				}
			}
			brackets = max(0, brackets-1)
		case '<':
			if strings.HasPrefix(rest, "<!--") {
				i += max(0, strings.Index(rest, "-->"))
				continue
			}
			tag := htmlTag.FindString(rest)
			s.attributes(tag, func(offset int, target string) { add(i+offset, target) })
			i += max(0, len(tag)-1)
		}
	}
}

// attributes records the anchors that an HTML tag sets, and calls addLink for each link with its offset in the tag.
func (s *scanner) attributes(tag string, addLink func(offset int, target string)) {
	for _, at := range htmlAttribute.FindAllStringIndex(tag, -1) {
		match := htmlAttribute.FindStringSubmatch(tag[at[0]:at[1]])
		value := html.UnescapeString(match[2] + match[3] + match[4])
		if name := strings.ToLower(match[1]); name == "id" || name == "name" {
			s.anchors = append(s.anchors, strings.TrimPrefix(strings.ToLower(value), "user-content-"))
		} else {
			addLink(at[1], value)
		}
	}
}

// codeSpan returns the length of the code span that text starts with, or of
// its backticks alone if they are never closed.
func codeSpan(text string) int {
	run := func(s string) int { return len(s) - len(strings.TrimLeft(s, "`")) }
	opening := run(text)
	for i := opening; ; {
		next := strings.IndexByte(text[i:], '`')
		if next < 0 {
			return opening
		}
		closing := run(text[i+next:])
		i += next + closing
		if closing == opening {
			return i
		}
	}
}

func unescapeMarkdown(s string) string { return html.UnescapeString(escaped.ReplaceAllString(s, "$1")) }

var (
	headingMarkup = regexp.MustCompile(strings.Join([]string{
		`!\[[^\]]*\](?:\((?:[^()]|\([^()]*\))*\)|\[[^\]]*\])`, // an image
		`\]\((?:[^()]|\([^()]*\))*\)`,                         // an inline link's destination
		`\]\[[^\]]*\]`,                                        // a reference link's label
		`</?[a-zA-Z][a-zA-Z0-9-]*(?:\s[^<>]*)?/?>`,            // an HTML tag
		`<!--.*?-->`, // a comment
	}, "|"))
	emphasis = regexp.MustCompile(`\b_+([^_](?:.*?[^_])?)_+\b`)
)

// slug returns the anchor that GitHub gives a heading.
func slug(heading string) string {
	var shown strings.Builder
	heading = strings.TrimSpace(heading)
	for heading != "" {
		prose, _, _ := strings.Cut(heading, "`")
		code := heading[len(prose):]
		if code != "" {
			code = code[:codeSpan(code)]
		}
		heading = heading[len(prose)+len(code):]
		prose = headingMarkup.ReplaceAllString(prose, "")
		prose = emphasis.ReplaceAllString(prose, "$1")
		shown.WriteString(html.UnescapeString(prose) + code)
	}
	return strings.Map(func(r rune) rune {
		switch {
		case r == ' ':
			return '-'
		case r == '-', r == '_', unicode.In(r, unicode.Letter, unicode.Mark, unicode.Digit):
			return unicode.ToLower(r)
		}
		return -1
	}, shown.String())
}
