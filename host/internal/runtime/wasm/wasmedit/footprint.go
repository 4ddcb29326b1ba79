package wasmedit

import (
	"encoding/binary"
	"errors"
)

// Footprint is the memory, in bytes, that an instance of a metered module starts with.
type Footprint struct {
	// Memory is the initial size of its linear memory.
	Memory int64
	// Fixed covers its tables at their largest, its globals and its segments.
	Fixed int64
}

const (
	footprintSection = "macp.footprint"
	// bytesPerSlot is what the engine keeps for an entry of a table.
	bytesPerSlot = 8
	// bytesPerObject is what the engine keeps for a global, a segment or a reference.
	bytesPerObject = 64
)

// Footprint returns the footprint that Meter recorded in a metered module.
func (m *Module) Footprint() (f Footprint, err error) {
	encoded, _ := m.Custom(footprintSection)
	if _, err := binary.Decode(encoded, binary.LittleEndian, &f); err != nil {
		return f, errors.New("the module is not metered")
	}
	return f, nil
}

func (m *Module) setFootprint(f Footprint) {
	encoded, _ := binary.Append(nil, binary.LittleEndian, f) // it fails only for a type of no fixed size
	m.SetCustom(footprintSection, encoded)
}
