package wasmedit

import (
	"bytes"
	"slices"
)

// segmentGap is the run of zeros that is worth a new segment.
const segmentGap = 512

// Snapshot returns a module that starts with the memory of an instance of m,
// and exports no functions but those named. Globals and tables start as before,
// so the instance must be between calls, and have changed neither.
func (m *Module) Snapshot(memory []byte, functions []string) (*Module, error) {
	var memories, segments list
	memories.add().bytes(0).uint(uint32(len(memory) / pageBytes))
	zeros := make([]byte, segmentGap)
	for rest := bytes.TrimLeft(memory, "\x00"); len(rest) > 0; rest = bytes.TrimLeft(rest, "\x00") {
		at := len(memory) - len(rest)
		var content []byte
		content, rest, _ = bytes.Cut(rest, zeros)
		segments.add().uint(0).i32(int64(at)).bytes(opEnd).vector(content)
	}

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
			var kept list
			r := reader{data: s.body}
			for n := r.uint(); n > 0 && r.err == nil; n-- {
				if name, kind, index := r.vector(), r.byte(), r.uint(); kind == kindMemory || slices.Contains(functions, string(name)) {
					kept.add().vector(name).op(kind, index)
				}
			}
			if s.body = kept.encode(); r.finish() != nil {
				return nil, r.err
			}
		}
		out.sections[i] = s
	}
	return out, nil
}
