package main

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestScanFindsLinksAndNotCode(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"[a](one) and\n![b](two \"title\") [c](<th ree>)":    "[{1 one} {2 two} {2 th ree}]",
		"[![badge](img.svg)](page(1).md)":                    "[{1 img.svg} {1 page(1).md}]",
		"[wrapped\ntext](a\\_b.md)":                          "[{2 a_b.md}]",
		"text\n\n[ref]: target.md 'title'\n[^1]: a note":     "[{3 target.md}]",
		"<a\n href='a&amp;b.md'><img src=i.png></a>":         "[{2 a&b.md} {2 i.png}]",
		"- item\n\n    [nested](a)\n\ntext\n\n    [code](b)": "[{3 a}]",
		"> # [in a quote](a)":                                "[{1 a}]",
		"`[a](no)` ``x ` [b](no)`` \\[c](no) m[i](x y)":      "[]",
		"````\n```\n[a](no)\n````\n[b](yes)":                 "[{5 yes}]",
		"1. ~~~go\n   [a](no)\n   ~~~\n2. [b](yes)":          "[{4 yes}]",
		"<!--\n\n[a](no)\n-->\nx <!-- [b](no) --> [c](yes)":  "[{5 yes}]",
		"---\ntitle: '[a](no)'\n---\n[b](yes)":               "[{4 yes}]",
	} {
		links, _ := scan(text)
		assert.Equal(t, want, fmt.Sprint(links), text)
	}
}

func TestAnchorsAreGitHubs(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"# Hello, World! #":                      "[hello-world]",
		"# A\n## A\nA\n---":                      "[a a-1 a-2]",
		"## `_x_()` & [more](a(b)) _now_ in_use": "[_x_--more-now-in_use]",
		"# 🚀 Über <b>C++</b> &amp; 中文":           "[-über-c--中文]",
		"# Title {#Custom}":                      "[custom title title-custom]",
		"<a name=\"Here\"></a>\n#hashtag":        "[here]",
		"```\n# comment\n```":                    "[]",
	} {
		_, anchors := scan(text)
		assert.Equal(t, want, fmt.Sprint(anchors), text)
	}
}

func TestResolve(t *testing.T) {
	tree = map[string]bool{"node_modules/": true}
	for link, want := range map[string]string{
		"b.md?raw=1#Caf%C3%A9": "docs/b.md café true",
		"#x":                   "docs/a.md x true",
		"..":                   ".  true",
		"100%.md":              "docs/100%.md  true",
		"../../outside.md":     "  false",
		"../node_modules/x.md": "  false",
		"mailto:a@b":           "  false",
		"/from/the/root":       "  false",
		"{{ site.url }}/x":     "  false",
	} {
		target, fragment, ok := resolve("docs/a.md", link)
		assert.Equal(t, want, fmt.Sprint(target, " ", fragment, " ", ok), link)
	}
}
