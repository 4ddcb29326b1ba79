package main

import (
	"regexp"
	"strconv"
	"strings"
)

// The scanner parses only enough Markdown to find links. The demo is built with
// no network, so it cannot depend on a full parser.

type link struct {
	line   int
	target string
}

var (
	listMarker = regexp.MustCompile(`^(?:[-*+]|\d{1,9}[.)])[ \t]+`)
	atxHeading = regexp.MustCompile(`^#{1,6}(?:[ \t]+(.*?))?(?:[ \t]+#+)?$`)
	definition = regexp.MustCompile(`^\[[^\]^][^\]]*\]:[ \t]*(?:<([^>]*)>|(\S+))(?:[ \t]+["'(].*)?$`)
)

// scanner reads a document line by line.
type scanner struct {
	links   []link
	anchors []string
	// slugs counts headings by slug, since a repeated one gets a number.
	slugs map[string]int

	paragraph []string
	firstLine int
	// fence is what opened the code block that the scanner is in.
	fence     string
	inComment bool
	inList    bool
}

// scan returns a document's links and its anchors, which are in lower case.
func scan(text string) ([]link, []string) {
	s := scanner{slugs: map[string]int{}}
	lines := strings.Split(text, "\n")
	for i := frontMatter(lines); i < len(lines); i++ {
		s.line(i+1, strings.TrimRight(lines[i], " \t\r"))
	}
	s.endParagraph()
	return s.links, s.anchors
}

// frontMatter returns how many lines at the top are YAML.
func frontMatter(lines []string) int {
	if strings.TrimSpace(lines[0]) == "---" {
		for i := 1; i < len(lines); i++ {
			if strings.TrimSpace(lines[i]) == "---" {
				return i + 1
			}
		}
	}
	return 0
}

func (s *scanner) line(number int, raw string) {
	text := strings.TrimLeft(raw, " \t>")
	indented := strings.HasPrefix(raw, "    ") || strings.HasPrefix(raw, "\t")
	switch {
	case s.fence != "":
		if strings.HasPrefix(text, s.fence) && strings.Trim(text, s.fence[:1]) == "" {
			s.fence = ""
		}
		return
	case s.inComment:
		s.inComment = !strings.Contains(text, "-->")
		return
	case text == "":
		s.endParagraph()
		return
	case indented && !s.inList && len(s.paragraph) == 0:
		return // an indented code block
	case len(s.paragraph) > 0 && !s.inList && (strings.Trim(text, "=") == "" || strings.Trim(text, "-") == ""):
		s.heading(strings.Join(s.paragraph, " ")) // the line underlines a heading
		s.endParagraph()
		return
	}
	if marker := listMarker.FindString(text); marker != "" {
		s.endParagraph()
		text = text[len(marker):]
		s.inList = true
	} else if raw == text && (len(s.paragraph) == 0 || text[0] == '#') {
		s.inList = false
	}
	s.block(number, text)
}

func (s *scanner) block(number int, text string) {
	if fence := fenceOf(text); fence != "" {
		s.endParagraph()
		s.fence = fence
		return
	}
	if strings.HasPrefix(text, "<!--") && !strings.Contains(text, "-->") {
		s.endParagraph()
		s.inComment = true
		return
	}
	if match := atxHeading.FindStringSubmatch(text); match != nil {
		s.endParagraph()
		s.heading(match[1])
		s.inline(number, match[1])
		return
	}
	if len(s.paragraph) == 0 {
		if match := definition.FindStringSubmatch(text); match != nil {
			s.links = append(s.links, link{number, unescapeMarkdown(match[1] + match[2])})
			return
		}
		s.firstLine = number
	}
	s.paragraph = append(s.paragraph, text)
}

func fenceOf(text string) string {
	for _, mark := range []string{"`", "~"} {
		info := strings.TrimLeft(text, mark)
		if n := len(text) - len(info); n >= 3 && (mark == "~" || !strings.Contains(info, mark)) {
			return text[:n]
		}
	}
	return ""
}

func (s *scanner) endParagraph() {
	s.inline(s.firstLine, strings.Join(s.paragraph, "\n"))
	s.paragraph = nil
}

func (s *scanner) heading(text string) {
	if before, id, ok := strings.Cut(text, "{#"); ok && strings.HasSuffix(id, "}") {
		s.anchors = append(s.anchors, strings.ToLower(strings.TrimSuffix(id, "}")), slug(before))
	}
	anchor := slug(text)
	s.slugs[anchor]++
	if s.slugs[anchor] > 1 {
		anchor += "-" + strconv.Itoa(s.slugs[anchor]-1)
	}
	s.anchors = append(s.anchors, anchor)
}
