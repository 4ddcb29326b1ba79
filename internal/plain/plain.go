// Package plain makes agents' text safe to print: nothing in it can move the
// cursor, change colours or reorder what the reader sees.
package plain

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

func isUnsafe(r rune) bool { return unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) }

func escape(s string, keep func(rune) bool) string {
	var out strings.Builder
	for _, r := range s {
		if isUnsafe(r) && !keep(r) {
			out.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// Text escapes the unsafe characters in s, but keeps line breaks and tabs.
func Text(s string) string {
	return escape(strings.ReplaceAll(s, "\r\n", "\n"), func(r rune) bool { return r == '\n' || r == '\t' })
}

// Line escapes every unsafe character in s, so the result is a single line.
func Line(s string) string { return escape(s, func(rune) bool { return false }) }

// Short cuts s to about width characters, and escapes it as Line does.
func Short(s string, width int) string {
	if utf8.RuneCountInString(s) > width {
		s = fmt.Sprintf("%.*s…", width-1, s)
	}
	return Line(s)
}

// JSON escapes the unsafe characters that JSON leaves unescaped. The result decodes to the same value.
func JSON(data []byte) string {
	var out strings.Builder
	for _, r := range string(data) {
		if r >= 0x7f && isUnsafe(r) {
			fmt.Fprintf(&out, `\u%04x`, r)
		} else {
			out.WriteRune(r)
		}
	}
	return out.String()
}

// ShellWord quotes a path in a command that the user may paste.
func ShellWord(s string) string {
	if strings.Trim(strings.ToLower(s), "abcdefghijklmnopqrstuvwxyz0123456789-_./") == "" {
		return s
	}
	return "'" + strings.ReplaceAll(Line(s), "'", `'\''`) + "'"
}
