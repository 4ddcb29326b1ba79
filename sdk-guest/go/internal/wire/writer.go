// Package wire is the JSON reader and writer under the generated codecs.
package wire

import (
	"encoding/base64"
	"math"
	"strconv"
	"unicode/utf8"
)

// Writer builds JSON, and adds the commas between items.
type Writer struct {
	Bytes []byte
	// needsComma reports whether the next key or value follows another.
	needsComma bool
}

func (w *Writer) separate() {
	if w.needsComma {
		w.Bytes = append(w.Bytes, ',')
	}
	w.needsComma = true
}

// Open starts an object or an array.
func (w *Writer) Open(bracket byte) {
	w.separate()
	w.Bytes = append(w.Bytes, bracket)
	w.needsComma = false
}

// Close ends an object or an array.
func (w *Writer) Close(bracket byte) {
	w.Bytes = append(w.Bytes, bracket)
	w.needsComma = true
}

// Key writes a key that needs no escaping.
func (w *Writer) Key(key string) {
	w.Open('"')
	w.Bytes = append(append(w.Bytes, key...), '"', ':')
}

// Raw writes a value that is already JSON. An empty value is written as null.
func (w *Writer) Raw(value []byte) {
	if len(value) == 0 {
		value = []byte("null")
	}
	w.separate()
	w.Bytes = append(w.Bytes, value...)
}

// Bool writes a boolean.
func (w *Writer) Bool(b bool) {
	w.separate()
	w.Bytes = strconv.AppendBool(w.Bytes, b)
}

// Int writes a whole number.
func (w *Writer) Int(n int64) {
	w.separate()
	w.Bytes = strconv.AppendInt(w.Bytes, n, 10)
}

// Float writes a number. NaN and infinity, which JSON lacks, are written as strings, so that the host refuses that
// field by name and not the whole output.
func (w *Writer) Float(f float64) {
	if math.IsNaN(f) || math.IsInf(f, 0) {
		w.String(strconv.FormatFloat(f, 'g', -1, 64))
		return
	}
	w.separate()
	w.Bytes = strconv.AppendFloat(w.Bytes, f, 'g', -1, 64)
}

// Base64 writes bytes as a string.
func (w *Writer) Base64(data []byte) {
	w.Open('"')
	w.Bytes = base64.StdEncoding.AppendEncode(w.Bytes, data)
	w.Close('"')
}

// Strings writes an object of strings.
func (w *Writer) Strings(members map[string]string) {
	w.Open('{')
	for key, value := range members {
		w.String(key)
		w.Bytes = append(w.Bytes, ':')
		w.needsComma = false
		w.String(value)
	}
	w.Close('}')
}

// String writes text, with U+FFFD for each byte that is not UTF-8.
func (w *Writer) String(s string) {
	const hex = "0123456789abcdef"
	w.separate()
	w.Bytes = append(w.Bytes, '"')
	out := w.Bytes
	plain := 0 // the start of the bytes that need no escape and are not yet copied
	for i := 0; i < len(s); {
		c := s[i]
		if c >= ' ' && c != '"' && c != '\\' && c < utf8.RuneSelf {
			i++
			continue
		}
		if _, size := utf8.DecodeRuneInString(s[i:]); size > 1 {
			i += size
			continue
		}
		out = append(out, s[plain:i]...)
		switch {
		case c >= utf8.RuneSelf:
			out = append(out, "\uFFFD"...)
		case c == '\n':
			out = append(out, '\\', 'n')
		case c < ' ':
			out = append(out, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		default:
			out = append(out, '\\', c)
		}
		i++
		plain = i
	}
	w.Bytes = append(append(out, s[plain:]...), '"')
}
