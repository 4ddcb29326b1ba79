package egress

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// spelling is a secret, with the ways in which a URL, JSON or HTML may write each of its bytes.
type spelling [][]string

const longestEscape = len(`\u0000`)

// escapeStarts has the first byte of every escape.
const escapeStarts = `%\&+`

var htmlNames = map[byte]string{'&': "&amp;", '<': "&lt;", '>': "&gt;", '"': "&quot;"}

// spellings returns the spellings of a secret itself, and of how it appears inside base64 text.
func spellings(secret string) []spelling {
	texts := []string{secret}
	if len(secret) >= MinSecretBytes {
		texts = append(texts, inBase64(secret, base64.RawStdEncoding)...)
		texts = append(texts, inBase64(secret, base64.RawURLEncoding)...)
	}
	slices.Sort(texts)
	var all []spelling
	for _, text := range slices.Compact(texts) {
		all = append(all, spell(text))
	}
	return all
}

// inBase64 returns a text for each of the three offsets in a group at which the secret can
// start. Each leaves out the characters that depend on the bytes around the secret.
func inBase64(secret string, encoding *base64.Encoding) (texts []string) {
	for before := range 3 {
		encoded := encoding.EncodeToString(append(make([]byte, before), secret...))
		firstBit, endBit := 8*before, 8*(before+len(secret))
		texts = append(texts, encoded[(firstBit+5)/6:endBit/6])
	}
	return texts
}

func spell(secret string) (s spelling) {
	for i := range len(secret) {
		b := secret[i]
		ways := []string{
			secret[i : i+1],
			fmt.Sprintf("%%%02x", b), fmt.Sprintf("%%%02X", b),
			fmt.Sprintf(`\u%04x`, b), fmt.Sprintf(`\u%04X`, b),
		}
		if strings.IndexByte(`"/\`, b) >= 0 {
			ways = append(ways, `\`+ways[0])
		} else if b == ' ' {
			ways = append(ways, "+")
		}
		if b > ' ' && b <= '~' && !unicode.IsLetter(rune(b)) && !unicode.IsDigit(rune(b)) {
			ways = append(ways, fmt.Sprintf("&#%d;", b), fmt.Sprintf("&#x%x;", b), fmt.Sprintf("&#x%X;", b))
		}
		if name, ok := htmlNames[b]; ok {
			ways = append(ways, name)
		}
		s = append(s, slices.Compact(ways))
	}
	return s
}

// at returns the length of the secret at the start of text, or -1.
func (s spelling) at(text []byte) int {
	if len(s) == 0 {
		return 0
	}
	for _, way := range s[0] {
		if len(text) >= len(way) && text[0] == way[0] && string(text[:len(way)]) == way {
			if rest := s[1:].at(text[len(way):]); rest >= 0 {
				return len(way) + rest
			}
		}
	}
	return -1
}

// masker replaces each byte of a secret in a stream by a star, so that lengths do not change.
//
// It holds back the end of an unfinished line, which may be the start of a
// secret. It does not check whether it is: the delay would tell a guest that can
// have its own text echoed that it has guessed the next byte.
type masker struct {
	secrets []spelling
	// held is the end of the stream that is not passed on yet. Masked is the same text with its secrets masked.
	held, masked []byte
}

// next takes a piece of the stream, and returns what may be passed on.
func (m *masker) next(piece []byte, last bool) []byte {
	m.held = append(m.held, piece...)
	m.masked = append(m.masked, piece...)
	longest := 0
	for _, secret := range m.secrets {
		longest = max(longest, longestEscape*len(secret))
		var starts [256]bool
		for _, c := range []byte(secret[0][0] + escapeStarts) {
			starts[c] = true
		}
		for start, c := range m.held {
			if !starts[c] {
				continue
			}
			for i := range max(0, secret.at(m.held[start:])) {
				m.masked[start+i] = '*'
			}
		}
	}
	ready := len(m.held)
	if !last {
		ready = max(ready-longest, bytes.LastIndexByte(m.held, '\n')+1)
	}
	passed := m.masked[:ready]
	m.held = bytes.Clone(m.held[ready:])
	m.masked = bytes.Clone(m.masked[ready:])
	return passed
}

// mask hides the secrets in a text.
func (m *masker) mask(text string) string {
	return string((&masker{secrets: m.secrets}).next([]byte(text), true))
}
