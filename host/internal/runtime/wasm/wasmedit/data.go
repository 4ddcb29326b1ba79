package wasmedit

import (
	"fmt"
)

// Segment is a run of bytes that a module's memory starts with.
type Segment struct {
	At    int64
	Bytes []byte
}

// segment reads a data segment. An active segment is copied to memory at instantiation, and a passive one by memory.init.
func (r *reader) segment() (s Segment, active bool) {
	kind := r.index(dataKinds, "kind of data segment")
	if kind == dataActiveWithMemory {
		r.index(1, "memory")
	}
	active = kind != dataPassive
	if active {
		if opcode := r.byte(); opcode != opI32Const {
			r.unknown("offset", uint32(opcode))
		}
		s.At = int64(uint32(r.int(32)))
		if r.byte() != opEnd {
			r.fail(errTruncated)
		}
	}
	s.Bytes = r.vector()
	return s, active
}

// TakeData removes the active data segments from a metered module, and returns them for the host to copy into memory,
// in order. Go's linker makes some 50,000 segments, and the engine would evaluate each of them for every instance.
func (m *Module) TakeData() (segments []Segment, _ error) {
	footprint, err := m.Footprint()
	if err != nil {
		return nil, err
	}
	data := m.findSection(sectionData)
	if data < 0 {
		return nil, nil
	}
	// Only a module with a data count can refer to its segments. It keeps them all, as passive ones, so that no index changes.
	keepIndexes := m.findSection(sectionDataCount) >= 0
	var kept list
	r := reader{data: m.sections[data].body}
	for n := r.uint(); n > 0 && r.err == nil; n-- {
		s, active := r.segment()
		if active {
			if s.At+int64(len(s.Bytes)) > footprint.Memory {
				return nil, fmt.Errorf("its data at %d lies outside its memory", s.At)
			}
			segments = append(segments, s)
			s.Bytes = nil
		}
		if keepIndexes {
			kept.add().uint(dataPassive).vector(s.Bytes)
		}
	}
	m.sections[data].body = kept.encode()
	return segments, r.finish()
}
