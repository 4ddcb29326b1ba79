package main

import (
	"cmp"
	"encoding/json"
	"strconv"
	"strings"
)

const (
	mark = "[redacted]"
	// maxDepth is how many levels of JSON inside JSON strings are searched. Each level reads the text again.
	maxDepth = 3
)

// blank replaces each credential with the mark. It also returns the kind of the first credential, or "" if there is
// none.
func blank(text string, depth int) (blanked, kind string) {
	if depth > 0 && isJSON(text) {
		return blankJSON(text, depth)
	}
	found := find(text)
	if found == nil {
		return text, ""
	}
	var out strings.Builder
	done := 0
	for _, f := range found {
		if f.start >= done {
			out.WriteString(text[done:f.start])
			out.WriteString(mark)
		}
		done = max(done, f.end)
	}
	return out.String() + text[done:], found[0].kind
}

// isJSON looks at the text itself, because senders often leave contentType at its default.
func isJSON(text string) bool {
	text = strings.TrimSpace(text)
	return len(text) > 1 && strings.IndexByte(`{["`, text[0]) >= 0 && json.Valid([]byte(text))
}

// blankJSON decodes and blanks each string in a JSON text separately. That way an escape cannot hide a credential,
// and blanking cannot break the syntax.
func blankJSON(text string, depth int) (blanked, kind string) {
	var out strings.Builder
	done := 0
	for at := 0; at < len(text); at++ {
		if text[at] != '"' {
			continue
		}
		start := at
		at = closingQuote(text, start)
		if at+1-start < len(`"://:p@"`) && patterns == nil {
			continue // too short for any credential, and there can be very many
		}
		if value, found := blank(unquote(text[start:at+1]), depth-1); found != "" {
			quoted, _ := json.Marshal(value)
			out.WriteString(text[done:start])
			out.Write(quoted)
			done = at + 1
			kind = cmp.Or(kind, found)
		}
	}
	return out.String() + text[done:], kind
}

// closingQuote returns the index of the quote that ends the JSON string that opens at text[start].
func closingQuote(text string, start int) int {
	at := start + 1
	for text[at] != '"' {
		if text[at] == '\\' {
			at++
		}
		at++
	}
	return at
}

// unquote decodes a valid JSON string.
func unquote(quoted string) string {
	if !strings.Contains(quoted, `\`) {
		return quoted[1 : len(quoted)-1]
	}
	value, err := strconv.Unquote(quoted) // far faster, but it lacks \/ and surrogates
	if err != nil {
		_ = json.Unmarshal([]byte(quoted), &value)
	}
	return value
}
