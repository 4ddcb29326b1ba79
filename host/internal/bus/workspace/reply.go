package workspace

import (
	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/internal/shape"
)

// reply keeps the lists of one result within the size of a reply.
type reply struct {
	cut  *abi.Truncation
	left int
}

// newReply leaves room for the rest of the result, of which first is the large part.
func newReply(cut *abi.Truncation, first ...any) *reply {
	const keysAndCounts = 64 << 10
	return &reply{cut, abi.MaxPayloadBytes - keysAndCounts - len(shape.Encode(first))}
}

func (r *reply) fits(item any) bool {
	const punctuation = 16
	r.left -= len(shape.Encode(item)) + punctuation
	if r.left < 0 {
		r.cut.Truncated = true
	}
	return r.left >= 0
}

// add appends an item if it fits, and reports whether the list can take more.
// A limit of 0 means no limit.
func add[T any](r *reply, list *[]T, item T, limit int) bool {
	if !r.fits(item) {
		return false
	}
	*list = append(*list, item)
	return len(*list) != limit
}
