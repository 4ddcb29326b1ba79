package wasmedit

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math"
)

var errTruncated = errors.New("the module is cut short or damaged")

// reader consumes data. After the first error, every read returns zero.
type reader struct {
	data []byte
	err  error
}

func (r *reader) fail(err error) {
	r.data = nil
	if r.err == nil {
		r.err = err
	}
}

func (r *reader) failf(format string, args ...any) { r.fail(fmt.Errorf(format, args...)) }

// finish returns the first error. Bytes that are left over count as an error.
func (r *reader) finish() error {
	if len(r.data) > 0 {
		r.fail(errTruncated)
	}
	return r.err
}

func (r *reader) take(n uint32) []byte {
	if uint64(n) > uint64(len(r.data)) {
		r.fail(errTruncated)
		return nil
	}
	taken := r.data[:n:n]
	r.data = r.data[n:]
	return taken
}

func (r *reader) byte() byte {
	if b := r.take(1); len(b) == 1 {
		return b[0]
	}
	return 0
}

// uint reads an unsigned LEB128, which is what encoding/binary calls a uvarint.
func (r *reader) uint() uint32 {
	value, n := binary.Uvarint(r.data)
	if n <= 0 || n > binary.MaxVarintLen32 || value > math.MaxUint32 {
		r.fail(errTruncated)
		return 0
	}
	r.data = r.data[n:]
	return uint32(value)
}

// int reads a signed LEB128 whose value must fit in the given number of bits.
func (r *reader) int(bits int) (value int64) {
	for shift := 0; shift < bits; shift += 7 {
		b := r.byte()
		if b >= 0x80 {
			value |= int64(b&0x7f) << shift
			continue
		}
		last := int64(int8(b<<1) >> 1) // sign-extends the last 7 bits
		// Any bits beyond the allowed width must repeat the sign.
		if excess := last >> min(bits-1-shift, 7); excess != 0 && excess != -1 {
			break
		}
		return value | last<<shift
	}
	r.fail(errTruncated)
	return 0
}

// vector reads a length and that many bytes.
func (r *reader) vector() []byte { return r.take(r.uint()) }

// count reads the length of a list, whose items take a byte or more each. what names the items in an error.
func (r *reader) count(limit uint32, what string) uint32 {
	n := r.uint()
	if uint64(n) > uint64(len(r.data)) {
		r.fail(errTruncated)
	} else if n > limit {
		r.failf("it has %d %s; the limit is %d", n, what, limit)
	}
	if r.err != nil {
		return 0
	}
	return n
}

// index reads a number that must be below limit. what names the number in an error.
func (r *reader) index(limit int, what string) uint32 {
	n := r.uint()
	if int64(n) >= int64(limit) {
		r.failf("it names %s %d, which it does not have", what, n)
		return 0
	}
	return n
}
