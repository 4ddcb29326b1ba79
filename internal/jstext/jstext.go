// Package jstext trims, lowers and measures text as ECMAScript does. The MACP
// reference implementation runs on ECMAScript, and both programs must derive the
// same keys, slugs and scores from the same text.
package jstext

import (
	"strings"
	"unicode"
	"unicode/utf16"

	"golang.org/x/text/cases"
	"golang.org/x/text/language"
)

// isSpace differs from unicode.IsSpace in two characters: U+FEFF is a space, and U+0085 is not.
func isSpace(r rune) bool { return r == '\uFEFF' || r != '\u0085' && unicode.IsSpace(r) }

// Trim removes the white space around s.
func Trim(s string) string { return strings.TrimFunc(s, isSpace) }

// Words splits s at white space.
func Words(s string) []string { return strings.FieldsFunc(s, isSpace) }

// Lower applies full Unicode lower-casing, with no locale.
func Lower(s string) string {
	// Only these two letters need the full rules, which are several times slower.
	if strings.Contains(s, "İ") || strings.Contains(s, "Σ") {
		return cases.Lower(language.Und).String(s)
	}
	return strings.ToLower(s)
}

// Fold trims and lowers s. Slugs and queries are compared in this form.
func Fold(s string) string { return Lower(Trim(s)) }

// Len counts UTF-16 code units.
func Len(s string) (units int) {
	for _, r := range s {
		units += utf16.RuneLen(r)
	}
	return units
}

// Slice returns the characters that lie wholly between two offsets in UTF-16
// code units. The offsets may lie outside s.
func Slice(s string, from, to int) string {
	start, units := len(s), 0
	for i, r := range s {
		if units >= from {
			start = min(start, i)
		}
		units += utf16.RuneLen(r)
		if units > to {
			return s[min(start, i):i]
		}
	}
	return s[start:]
}

// IndexFold returns the offset in s, in UTF-16 code units, of the first match
// of a lowered word, or -1.
func IndexFold(s, word string) (units int) {
	lowered := Lower(s)
	at := strings.Index(lowered, word)
	if at < 0 {
		return -1
	}
	// Lowering keeps the number of units of every character but İ, which gains one.
	left := Len(lowered[:at])
	for _, r := range s {
		left -= utf16.RuneLen(r)
		if r == 'İ' {
			left--
		}
		if left < 0 {
			break
		}
		units += utf16.RuneLen(r)
	}
	return units
}

// Clean applies normalize, such as Trim or Fold, to each item. It drops empty items and
// keeps the first of any duplicates. The result is never nil.
func Clean(items []string, normalize func(string) string) []string {
	cleaned := []string{}
	seen := map[string]bool{"": true}
	for _, item := range items {
		item = normalize(item)
		if !seen[item] {
			seen[item] = true
			cleaned = append(cleaned, item)
		}
	}
	return cleaned
}
