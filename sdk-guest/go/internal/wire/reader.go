package wire

import (
	"encoding/base64"
	"errors"
	"strconv"
	"strings"
	"unicode/utf16"
)

// Reader reads the host's JSON. It trusts the host, and so does not validate the values that it skips. After the
// first error, every read returns a zero value.
type Reader struct {
	rest string
	Err  error
}

// NewReader reads a copy of data.
func NewReader(data []byte) *Reader { return &Reader{rest: string(data)} }

func (r *Reader) fail() {
	if r.Err == nil {
		r.Err = errors.New("macp: unexpected JSON from the host at " + strconv.Quote(r.rest[:min(len(r.rest), 20)]))
	}
	r.rest = ""
}

// peek skips white space and returns the next byte, or 0 at the end.
func (r *Reader) peek() byte {
	for ; r.rest != ""; r.rest = r.rest[1:] {
		if r.rest[0] > ' ' {
			return r.rest[0]
		}
	}
	return 0
}

func (r *Reader) accept(c byte) bool {
	if r.peek() != c {
		return false
	}
	r.rest = r.rest[1:]
	return true
}

func (r *Reader) expect(c byte) {
	if !r.accept(c) {
		r.fail()
	}
}

// sequence reads a comma-separated list between two brackets, and calls item for each element.
func (r *Reader) sequence(opening, closing byte, item func()) {
	r.expect(opening)
	if r.accept(closing) {
		return
	}
	for r.Err == nil {
		item()
		if !r.accept(',') {
			break
		}
	}
	r.expect(closing)
}

// Object calls field for each key whose value is not null. Field must read the value.
func (r *Reader) Object(field func(key string)) {
	r.sequence('{', '}', func() {
		key := r.text()
		r.expect(':')
		if r.peek() == 'n' {
			r.literal() // skip the null
		} else {
			field(key)
		}
	})
}

// Array calls item for each element. Item must read it.
func (r *Reader) Array(item func()) { r.sequence('[', ']', item) }

// Raw skips any value and returns its JSON.
func (r *Reader) Raw() string {
	first := r.peek()
	start := r.rest
	switch first {
	case '{':
		r.Object(func(string) { r.Raw() })
	case '[':
		r.Array(func() { r.Raw() })
	case '"':
		r.text()
	default:
		r.literal()
	}
	return start[:len(start)-len(r.rest)]
}

// literal reads a number, true, false or null.
func (r *Reader) literal() string {
	r.peek()
	n := 0
	for n < len(r.rest) && r.rest[n] > ' ' && r.rest[n] != ',' && r.rest[n] != '}' && r.rest[n] != ']' {
		n++
	}
	word := r.rest[:n]
	r.rest = r.rest[n:]
	if n == 0 {
		r.fail()
	}
	return word
}

// Bool reads a boolean.
func (r *Reader) Bool() bool { return r.literal() == "true" }

// Int reads a whole number.
func (r *Reader) Int() int64 {
	n, err := strconv.ParseInt(r.literal(), 10, 64)
	if err != nil {
		r.fail()
	}
	return n
}

// Float reads a number.
func (r *Reader) Float() float64 {
	f, err := strconv.ParseFloat(r.literal(), 64)
	if err != nil {
		r.fail()
	}
	return f
}

// String reads a string. It returns a copy, so that keeping an id does not keep the whole batch in memory.
func (r *Reader) String() string { return strings.Clone(r.text()) }

// Base64 reads bytes from a string.
func (r *Reader) Base64() []byte {
	data, err := base64.StdEncoding.DecodeString(r.text())
	if err != nil {
		r.fail()
	}
	return data
}

// text reads a string. The result may share memory with the input.
func (r *Reader) text() string {
	r.expect('"')
	// In Wasm, IndexByte is faster than a loop in Go.
	if n := strings.IndexByte(r.rest, '"'); n >= 0 && strings.IndexByte(r.rest[:n], '\\') < 0 {
		plain := r.rest[:n]
		r.rest = r.rest[n+1:]
		return plain
	}
	var decoded []byte
	for {
		n := 0
		for n < len(r.rest) && r.rest[n] != '"' && r.rest[n] != '\\' {
			n++
		}
		if n == len(r.rest) {
			r.fail()
			return ""
		}
		plain := r.rest[:n]
		closed := r.rest[n] == '"'
		r.rest = r.rest[n+1:]
		decoded = append(decoded, plain...)
		if closed {
			return string(decoded)
		}
		decoded = append(decoded, string(r.escape())...)
	}
}

// escape reads what follows a backslash.
func (r *Reader) escape() rune {
	if r.rest != "" {
		if i := strings.IndexByte(`"\/bfnrt`, r.rest[0]); i >= 0 {
			r.rest = r.rest[1:]
			return rune("\"\\/\b\f\n\r\t"[i])
		}
	}
	unit := r.codeUnit()
	if utf16.IsSurrogate(unit) && strings.HasPrefix(r.rest, `\u`) {
		r.rest = r.rest[1:]
		return utf16.DecodeRune(unit, r.codeUnit())
	}
	return unit
}

func (r *Reader) codeUnit() rune {
	if len(r.rest) >= 5 && r.rest[0] == 'u' {
		if unit, err := strconv.ParseUint(r.rest[1:5], 16, 16); err == nil {
			r.rest = r.rest[5:]
			return rune(unit)
		}
	}
	r.fail()
	return 0
}
