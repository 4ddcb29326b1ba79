package journal

import (
	"encoding/binary"
	"errors"
	"slices"
)

// Each prompt of a tool loop repeats the last one, so a body is stored as a delta from an earlier body.
// A delta is a series of: the length of some new bytes, those bytes, and the offset and length of a piece of the base.

// blockBytes is the shortest piece that a delta is sure to find in its base, twice over.
const blockBytes = 32

func encodeDelta(base, data []byte) (delta []byte) {
	blocks := make(map[[blockBytes]byte]int, len(base)/blockBytes)
	for at := len(base)/blockBytes*blockBytes - blockBytes; at >= 0; at -= blockBytes {
		blocks[[blockBytes]byte(base[at:])] = at
	}
	add := func(literal []byte, offset, length int) {
		delta = append(binary.AppendUvarint(delta, uint64(len(literal))), literal...)
		delta = binary.AppendUvarint(binary.AppendUvarint(delta, uint64(offset)), uint64(length))
	}
	done := 0
	for at := 0; at+blockBytes <= len(data); at++ {
		from, found := blocks[[blockBytes]byte(data[at:])]
		if !found {
			continue
		}
		for at > done && from > 0 && data[at-1] == base[from-1] {
			at--
			from--
		}
		length := blockBytes
		for at+length < len(data) && from+length < len(base) && data[at+length] == base[from+length] {
			length++
		}
		add(data[done:at], from, length)
		done = at + length
		at = done - 1
	}
	add(data[done:], 0, 0)
	return delta
}

var errBadDelta = errors.New("a stored request is damaged")

// decodeDelta is the inverse of encodeDelta.
func decodeDelta(base, delta []byte) (data []byte, err error) {
	next := func(limit int) int {
		value, size := binary.Uvarint(delta)
		if size <= 0 || value > uint64(limit) {
			err = errBadDelta
			return 0
		}
		delta = delta[size:]
		return int(value)
	}
	for len(delta) > 0 && err == nil {
		count := min(next(len(delta)), len(delta))
		data = append(data, delta[:count]...)
		delta = delta[count:]
		offset := next(len(base))
		data = append(data, base[offset:][:next(len(base)-offset)]...)
	}
	return data, err
}

// recentBodies has the last large bodies that an attempt has sent or replayed. Several agents in one turn take turns with theirs.
type recentBodies []recentBody

type recentBody struct {
	position int
	url      string
	body     []byte
}

const (
	maxRecentBodies = 4
	minBaseBytes    = 256
)

func (r *recentBodies) add(s *step, body []byte) {
	if len(body) >= minBaseBytes {
		*r = append((*r)[max(0, len(*r)+1-maxRecentBodies):], recentBody{s.position, s.URL, body})
	}
}

// encode returns a body as it is to be stored, and sets its step's Base.
func (r recentBodies) encode(s *step, body []byte) []byte {
	s.Base = nil
	best := body
	for _, base := range slices.Backward(r) {
		// A rewind removes steps only from the end, so an earlier step stays as long as this one does.
		if base.url != s.URL || base.position > s.position || len(best) < len(body)/8 {
			continue
		}
		if delta := encodeDelta(base.body, body); len(delta) < len(best) {
			best = delta
			s.Base = &base.position
		}
	}
	return best
}
