package wasmedit

import (
	"fmt"
	"slices"
)

// Segment is bytes that a module's memory starts with.
type Segment struct {
	At    int64
	Bytes []byte
}

// segment reads a data segment. One that is not active waits for memory.init.
func (r *reader) segment() (s Segment, active bool) {
	const passive, namesMemory = 1, 2
	flags := r.index(3, "kind of data segment")
	if flags == namesMemory {
		r.index(1, "memory")
	}
	if flags != passive {
		if opcode := r.byte(); opcode != opI32Const {
			r.unknown("offset", uint32(opcode))
		}
		if s.At = int64(uint32(r.int(32))); r.byte() != opEnd {
			r.fail(errTruncated)
		}
	}
	s.Bytes = r.vector()
	return s, flags != passive
}

// TakeData leaves a metered module's memory empty, and returns what its host is to put there, in order.
// Go's linker makes some 50,000 segments, and the engine would evaluate each for every instance.
func (m *Module) TakeData() (segments []Segment, _ error) {
	footprint, err := m.Footprint()
	find := func(id byte) int { return slices.IndexFunc(m.sections, func(s section) bool { return s.id == id }) }
	data := find(sectionData)
	if err != nil || data < 0 {
		return nil, err
	}
	// Only a module that counts its segments can name them, and so needs their numbers kept.
	numbered := find(sectionDataCount) >= 0
	var kept list
	r := reader{data: m.sections[data].body}
	for n := r.uint(); n > 0 && r.err == nil; n-- {
		s, active := r.segment()
		if active {
			if s.At+int64(len(s.Bytes)) > footprint.Memory {
				return nil, fmt.Errorf("its data at %d lies outside its memory", s.At)
			}
			segments, s.Bytes = append(segments, s), nil
		}
		if numbered {
			kept.add().uint(1).vector(s.Bytes)
		}
	}
	m.sections[data].body = kept.encode()
	return segments, r.finish()
}
