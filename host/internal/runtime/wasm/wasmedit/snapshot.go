package wasmedit

import (
	"bytes"
	"slices"
)

// segmentGap is the shortest run of zeros that is worth starting a new segment for.
const segmentGap = 512

// Snapshot returns a module that starts with the memory of an instance of m,
// and exports only the named functions. Globals and tables start as they do in m,
// so the instance must be between calls, and must have changed neither.
func (m *Module) Snapshot(memory []byte, functions []string) (*Module, error) {
	var memories list
	memories.add().bytes(limitsMinOnly).uint(uint32(len(memory) / pageBytes))
	segments := segmentsOf(memory)

	out := &Module{slices.Clone(m.sections)}
	for i, s := range out.sections {
		switch s.id {
		case sectionMemory:
			s.body = memories.encode()
		case sectionDataCount:
			s.body = *new(writer).uint(segments.n)
		case sectionData:
			s.body = segments.encode()
		case sectionExport:
			kept, err := filterExports(s.body, functions)
			if err != nil {
				return nil, err
			}
			s.body = kept
		}
		out.sections[i] = s
	}
	return out, nil
}

// segmentsOf returns data segments that recreate a memory, leaving out long runs of zeros.
func segmentsOf(memory []byte) (segments list) {
	zeros := make([]byte, segmentGap)
	rest := bytes.TrimLeft(memory, "\x00")
	for len(rest) > 0 {
		at := len(memory) - len(rest)
		content, after, _ := bytes.Cut(rest, zeros)
		segments.add().uint(dataActive).i32(int64(at)).bytes(opEnd).vector(content)
		rest = bytes.TrimLeft(after, "\x00")
	}
	return segments
}

// filterExports returns an export section with only the memory and the named functions.
func filterExports(body []byte, functions []string) ([]byte, error) {
	var kept list
	r := reader{data: body}
	for n := r.uint(); n > 0 && r.err == nil; n-- {
		name := r.vector()
		kind := r.byte()
		index := r.uint()
		if kind == kindMemory || slices.Contains(functions, string(name)) {
			kept.add().vector(name).op(kind, index)
		}
	}
	return kept.encode(), r.finish()
}
