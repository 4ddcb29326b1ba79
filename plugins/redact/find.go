package main

import (
	"slices"
	"strconv"
	"strings"
)

// find lists the credentials in plain text, sorted by their start. They may overlap.
func find(text string) []finding {
	found := slices.Concat(findWholeKeys(text), findPasswords(text), findBearerTokens(text), findPatterns(text))
	if len(found) > 1 {
		slices.SortStableFunc(found, func(a, b finding) int { return a.start - b.start })
	}
	return found
}

// findWholeKeys is like findKeys, but extends a private key through its last line, or to the end of the text if
// that line is missing.
func findWholeKeys(text string) []finding {
	found := findKeys(text)
	covered := 0
	for i, f := range found {
		if f.kind == privateKey && f.end > covered {
			footer := strings.Replace(text[f.start:f.end], "BEGIN", "END", 1)
			_, after, _ := strings.Cut(text[f.end:], footer)
			covered = len(text) - len(after)
			found[i].end = covered
		}
	}
	return found
}

// authorityBytes allows more than a URL does before its path, because people do not escape their passwords.
var authorityBytes = setOf(alphanumeric + "-._~%!$&'()*+,;=:@^|{}[]<>")

func findPasswords(text string) (found []finding) {
	for rest := text; ; {
		var isURL bool
		_, rest, isURL = strings.Cut(rest, "://")
		if !isURL {
			return found
		}
		authority := rest[:authorityBytes.span(rest)]
		from := strings.IndexByte(authority, ':') + 1
		to := strings.LastIndexByte(authority, '@')
		if 0 < from && from < to && !isPlaceholder(authority[from:to]) {
			at := len(text) - len(rest)
			found = append(found, finding{"password in a URL", at + from, at + to})
		}
	}
}

// isPlaceholder reports whether a password is ${NAME}, {name}, <name> or the mark of an earlier blanking.
func isPlaceholder(password string) bool {
	ends := password[:1] + password[len(password)-1:]
	return password == mark || ends == "{}" || ends == "<>" || ends == "$}" && password[1] == '{'
}

var tokenBytes = setOf(alphanumeric + "-._~+/=")

func findBearerTokens(text string) (found []finding) {
	const scheme = "bearer "
	for at := len(scheme); at < len(text); at++ {
		// The first two tests are cheap, and rule out most positions. 0x20 makes a letter lower case.
		if text[at-len(scheme)]|0x20 != 'b' || text[at-1] != ' ' || !strings.EqualFold(text[at-len(scheme):at], scheme) {
			continue
		}
		if token := strings.TrimRight(text[at:at+tokenBytes.span(text[at:])], "."); looksRandom(token) {
			found = append(found, finding{"bearer token", at, at + len(token)})
		}
	}
	return found
}

// looksRandom tells a real token from text such as "Bearer authentication" and "Bearer YOUR_TOKEN_HERE".
func looksRandom(token string) bool {
	if len(token) < 12 {
		return false
	}
	if strings.ContainsAny(token, digits) {
		return true
	}
	return strings.ContainsAny(token[1:], upper) && strings.ContainsAny(token, lower)
}

func findPatterns(text string) (found []finding) {
	for i, pattern := range patterns {
		for _, at := range pattern.FindAllStringIndex(text, -1) {
			if at[0] < at[1] {
				found = append(found, finding{"a match of patterns[" + strconv.Itoa(i) + "]", at[0], at[1]})
			}
		}
	}
	return found
}
