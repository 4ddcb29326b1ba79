package mcpsetup

import (
	"bytes"
	"slices"
	"strings"
)

// lineEnding returns the line ending that a text uses.
func lineEnding(text []byte) string {
	if bytes.Contains(text, []byte("\r\n")) {
		return "\r\n"
	}
	return "\n"
}

// WithLines appends each of the lines that the text does not have yet. The lines must not contain spaces.
func WithLines(text []byte, lines ...string) []byte {
	eol := lineEnding(text)
	present := strings.Fields(string(text))
	for _, line := range lines {
		if !slices.Contains(present, line) {
			text = slices.Concat(endLine(text, eol), []byte(line+eol))
		}
	}
	return text
}

// endLine adds a line ending if the last line of the text lacks one.
func endLine(text []byte, eol string) []byte {
	if len(text) == 0 || bytes.HasSuffix(text, []byte("\n")) {
		return text
	}
	return slices.Concat(text, []byte(eol))
}
