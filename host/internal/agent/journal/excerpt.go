package journal

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"
)

// Excerpt is a body, or the part of it that a report shows.
type Excerpt struct {
	Text string `json:"text,omitzero"`
	// Data takes the place of Text for a body that is not UTF-8. Only a full report has it.
	Data []byte `json:"base64,omitzero"`
	// Bytes is the size of the whole body.
	Bytes int `json:"bytes"`
	// IsPartial reports that some of the body is left out.
	IsPartial bool `json:"partial,omitzero"`
	// AddedTo is the number of an earlier step, if Text is only what a prompt has added to that step's prompt.
	AddedTo int `json:"addedTo,omitzero"`
}

// keptBytes is how much of a long text's start, and of its end, a report shows.
const keptBytes = 400

// Shorten leaves out the middle of a long text.
func Shorten[Text string | []byte](text Text) string {
	if len(text) <= 3*keptBytes {
		return string(text)
	}
	start, end := string(text[:keptBytes]), string(text[len(text)-keptBytes:])
	return strings.ToValidUTF8(fmt.Sprintf("%s … [%d bytes left out] … %s", start, len(text)-2*keptBytes, end), "")
}

func excerptOf(body []byte, full bool) Excerpt {
	e := Excerpt{Bytes: len(body)}
	switch isText := utf8.Valid(body); {
	case isText && full:
		e.Text = string(body)
	case isText:
		e.Text = Shorten(body)
		e.IsPartial = e.Text != string(body)
	case full:
		e.Data = body
	default:
		e.IsPartial = true
	}
	return e
}

// changeOf returns the part of a body between the start and the end that it shares with an earlier body.
func changeOf(earlier, body []byte) Excerpt {
	start := commonStart(earlier, body)
	end := len(body) - commonEnd(earlier[start:], body[start:])
	// Whole JSON values are easier to read, and a prompt's messages tend to begin and end alike.
	if brace := bytes.LastIndexAny(body[:min(start+1, len(body))], "{,"); brace >= 0 && start-brace < keptBytes/4 && start < end {
		start = brace
	}
	if brace := bytes.IndexByte(body[max(end-1, 0):], '}'); brace >= 0 && brace < keptBytes/4 && start < end {
		end += brace
	}
	text := strings.TrimPrefix(strings.ToValidUTF8(Shorten(body[start:end]), ""), ",")
	return Excerpt{Text: text, Bytes: len(body), IsPartial: true}
}

// commonStart returns the length of the longest prefix that a and b share.
func commonStart(a, b []byte) (length int) {
	for block := range slices.Chunk(a, 1024) {
		if !bytes.HasPrefix(b[length:], block) {
			break
		}
		length += len(block)
	}
	for length < min(len(a), len(b)) && a[length] == b[length] {
		length++
	}
	return length
}

func commonEnd(a, b []byte) (length int) {
	for length < min(len(a), len(b)) && a[len(a)-1-length] == b[len(b)-1-length] {
		length++
	}
	return length
}
