// Code generated from plugins/redact/keys.go. DO NOT EDIT.

package main

import "strings"

// finding is a credential at text[start:end].
type finding struct {
	kind       string
	start, end int
}

const (
	digits       = "0123456789"
	upper        = "ABCDEFGHIJKLMNOPQRSTUVWXYZ"
	lower        = "abcdefghijklmnopqrstuvwxyz"
	alphanumeric = digits + upper + lower
	privateKey   = "private key"
)

// keyFormat describes one kind of key. Given the text after a prefix, rest returns how many of its bytes belong to
// the key, or 0 if the text is not a key.
type keyFormat struct {
	kind     string
	prefixes []string
	rest     func(string) int
}

// keyFormats avoids regular expressions, which are too slow in Wasm for a hook that every message waits for.
var keyFormats = []keyFormat{
	{"AWS access key", []string{"AKIA", "ASIA"}, exactly(16, digits+upper)},
	{"GitHub token", []string{"ghp_", "gho_", "ghu_", "ghs_", "ghr_"}, atLeast(36, alphanumeric)},
	{"GitHub token", []string{"github_pat_"}, atLeast(50, alphanumeric+"_")},
	{"GitLab token", []string{"glpat-"}, atLeast(20, alphanumeric+"_-")},
	{"Google API key", []string{"AIza"}, atLeast(35, alphanumeric+"_-")},
	{"model provider's API key", []string{"sk-ant-", "sk-proj-", "sk-svcacct-", "sk-admin-", "sk-or-"}, atLeast(32, alphanumeric+"_-")},
	{"model provider's API key", []string{"sk-"}, atLeast(32, alphanumeric)},
	{"npm token", []string{"npm_"}, atLeast(36, alphanumeric)},
	{"Slack token", []string{"xoxa-", "xoxb-", "xoxp-", "xoxr-", "xoxs-", "xapp-"}, fromDigit(atLeast(11, alphanumeric+"-"))},
	{"Stripe key", []string{"sk_live_", "rk_live_"}, atLeast(20, alphanumeric)},
	{privateKey, []string{"-----BEGIN "}, restOfHeader},
}

type keyPrefix struct {
	prefix string
	*keyFormat
}

// keyPrefixes indexes the prefixes by their first byte.
var keyPrefixes = func() (index [256][]keyPrefix) {
	for i, f := range keyFormats {
		for _, prefix := range f.prefixes {
			index[prefix[0]] = append(index[prefix[0]], keyPrefix{prefix, &keyFormats[i]})
		}
	}
	return index
}()

// findKeys finds keys of well-known formats, in one pass.
func findKeys(text string) (found []finding) {
	for at := 0; at < len(text); at++ {
		candidates := keyPrefixes[text[at]]
		if candidates == nil || text[at] != '-' && !endsWord(text[:at]) {
			continue
		}
		for _, c := range candidates {
			rest, hasPrefix := strings.CutPrefix(text[at:], c.prefix)
			if !hasPrefix {
				continue
			}
			if size := c.rest(rest); size > 0 {
				end := at + len(c.prefix) + size
				found = append(found, finding{c.kind, at, end})
				at = end - 1
				break
			}
		}
	}
	return found
}

var (
	wordBytes   = setOf(alphanumeric)
	colourBytes = setOf(digits + ";")
)

// endsWord reports whether a new word can start after text. The letters and digits of an escape, such as \u003d,
// %20, an escaped newline or a terminal's colour code, do not count as a word.
func endsWord(text string) bool {
	back := func(n int) byte {
		if n > len(text) {
			return 0
		}
		return text[len(text)-n]
	}
	if !wordBytes[back(1)] || back(2) == '\\' || back(3) == '%' || back(6) == '\\' && back(5) == 'u' {
		return true
	}
	// A colour code looks like ESC [ 1;31 m.
	if back(1) != 'm' {
		return false
	}
	n := 2
	for colourBytes[back(n)] {
		n++
	}
	return back(n) == '['
}

var labelBytes = setOf(digits + upper + " ")

// restOfHeader matches the rest of the first line of a private key's block.
func restOfHeader(text string) int {
	label := text[:labelBytes.span(text)]
	if !strings.Contains(label, "PRIVATE KEY") || !strings.HasPrefix(text[len(label):], "-----") {
		return 0
	}
	return len(label + "-----")
}

func atLeast(n int, alphabet string) func(string) int {
	set := setOf(alphabet)
	return func(text string) int {
		if size := set.span(text); size >= n {
			return size
		}
		return 0
	}
}

func exactly(n int, alphabet string) func(string) int {
	set := setOf(alphabet)
	return func(text string) int {
		if set.span(text) == n {
			return n
		}
		return 0
	}
}

func fromDigit(rest func(string) int) func(string) int {
	return func(text string) int {
		if text == "" || text[0] < '0' || text[0] > '9' {
			return 0
		}
		return rest(text)
	}
}

type byteSet [256]bool

func setOf(members string) *byteSet {
	var set byteSet
	for i := range len(members) {
		set[members[i]] = true
	}
	return &set
}

// span counts the bytes at the start of text that are in the set.
func (set *byteSet) span(text string) (n int) {
	for n < len(text) && set[text[n]] {
		n++
	}
	return n
}
