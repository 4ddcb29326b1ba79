package jstext

import (
	"bytes"
	"strconv"
	"unicode/utf16"
	"unicode/utf8"
)

// A guest that cuts a string in the middle of a character is left with half of
// it: a lone surrogate in JavaScript, and stray bytes in Go or C. Every text
// that leaves a guest passes through this file, which replaces that half with U+FFFD.

// WellFormed replaces each surrogate, and each other byte that is not UTF-8, with U+FFFD.
func WellFormed(text []byte) []byte {
	if utf8.Valid(text) {
		return text
	}
	repaired := make([]byte, 0, len(text))
	for len(text) > 0 {
		character, size := utf8.DecodeRune(text)
		if startsWithSurrogate(text) {
			size = 3
		}
		repaired = utf8.AppendRune(repaired, character)
		text = text[size:]
	}
	return repaired
}

// startsWithSurrogate recognises the three bytes that QuickJS writes for a lone surrogate.
func startsWithSurrogate(text []byte) bool {
	return len(text) >= 3 && text[0] == 0xED && text[1]&0xE0 == 0xA0 && text[2]&0xC0 == 0x80
}

const escapeLength = len(`\ufffd`)

// WellFormedJSON does what WellFormed does, and also replaces a lone surrogate that is
// written as an escape. It does not change its argument.
func WellFormedJSON(text []byte) []byte {
	text = WellFormed(text)
	copied := false
	for at := 0; at < len(text); {
		skipped := bytes.IndexByte(text[at:], '\\')
		if skipped < 0 {
			break
		}
		at += skipped
		first := escapedSurrogate(text[at:])
		switch {
		case first == 0:
			at += 2 // the second byte may be a backslash, which starts no escape
		case utf16.DecodeRune(first, escapedSurrogate(text[at+escapeLength:])) != utf8.RuneError:
			at += 2 * escapeLength // a complete pair
		default:
			if !copied {
				text = bytes.Clone(text)
				copied = true
			}
			at += copy(text[at:], `\ufffd`)
		}
	}
	return text
}

// escapedSurrogate returns the surrogate whose escape starts the text, or 0.
func escapedSurrogate(text []byte) rune {
	if len(text) < escapeLength || text[0] != '\\' || text[1] != 'u' || text[2] != 'd' && text[2] != 'D' {
		return 0
	}
	code, err := strconv.ParseUint(string(text[2:escapeLength]), 16, 16)
	if err != nil || !utf16.IsSurrogate(rune(code)) {
		return 0
	}
	return rune(code)
}
