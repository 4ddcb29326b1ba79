// Package clip shortens text to a number of bytes, and drops any character that the cut would split.
package clip

import (
	"fmt"
	"strings"
)

// To leaves no sign of the cut.
func To(text string, maxBytes int) string {
	return strings.ToValidUTF8(text[:min(len(text), maxBytes)], "")
}

// WithEllipsis adds "…" to a text that was too long.
func WithEllipsis(text string, maxBytes int) string {
	if len(text) <= maxBytes {
		return To(text, maxBytes)
	}
	return To(text, maxBytes) + "…"
}

// WithSize adds the full size to a text that was too long, so that a model knows how much is missing.
func WithSize(text string, maxBytes int) string {
	if len(text) <= maxBytes {
		return text
	}
	return fmt.Sprintf("%s… [cut from %d bytes]", To(text, maxBytes), len(text))
}
