package postgres

import (
	"bytes"
	"encoding/hex"
	"strings"
	"unicode/utf8"
)

// PostgreSQL's text holds neither NUL nor invalid UTF-8. Both are escaped, in a
// way that leaves ordinary text as it is and keeps valid text in its byte order:
//
//	0x00             \x01 \x01
//	0x01             \x01 \x02
//	U+10FFFF         U+10FFFF "--"
//	an invalid byte  U+10FFFF and two hex digits
const lastRune = string(utf8.MaxRune)

func escape(s string) string {
	if strings.IndexByte(s, 0) < 0 && strings.IndexByte(s, 1) < 0 && !strings.Contains(s, lastRune) && utf8.ValidString(s) {
		return s
	}
	out := make([]byte, 0, len(s)+16)
	for len(s) > 0 {
		r, size := utf8.DecodeRuneInString(s)
		switch {
		case r <= 1:
			out = append(out, 1, s[0]+1)
		case r == utf8.MaxRune:
			out = append(out, lastRune+"--"...)
		case r == utf8.RuneError && size == 1:
			out = hex.AppendEncode(append(out, lastRune...), []byte{s[0]})
		default:
			out = append(out, s[:size]...)
		}
		s = s[size:]
	}
	return string(out)
}

// unescape leaves out an escape that the end of the text cuts short.
func unescape(b []byte) []byte {
	if bytes.IndexByte(b, 1) < 0 && !bytes.Contains(b, []byte(lastRune)) {
		return b
	}
	out := make([]byte, 0, len(b))
	for len(b) > 0 {
		rest, long := bytes.CutPrefix(b, []byte(lastRune))
		switch {
		case long && len(rest) < 2, b[0] == 1 && len(b) < 2:
			return out
		case long && rest[0] == '-':
			out = append(out, lastRune...)
			b = rest[2:]
		case long:
			out, _ = hex.AppendDecode(out, rest[:2])
			b = rest[2:]
		case b[0] == 1:
			out = append(out, b[1]-1)
			b = b[2:]
		default:
			out = append(out, b[0])
			b = b[1:]
		}
	}
	return out
}
