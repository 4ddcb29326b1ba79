package wasmedit

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/internal/testwasm"
)

func TestTakeData(t *testing.T) {
	const (
		onePage = testwasm.Header + "\x05\x03\x01\x00\x01"
		counted = onePage + "\x0c\x01\x03"
		active  = "\x00\x41\x08\x0b\x02ab"
		named   = "\x02\x00\x41\x09\x0b\x01c"
		passive = "\x01\x02pq"
		spent   = "\x01\x00"
	)
	take := func(wasm string) (string, []Segment, error) {
		m, err := Parse([]byte(wasm))
		require.NoError(t, err)
		m, err = m.Meter(nil)
		require.NoError(t, err)
		segments, err := m.TakeData()
		data := m.sections[slices.IndexFunc(m.sections, func(s section) bool { return s.id == sectionData })]
		return "\x0b" + testwasm.Sized(string(data.body)), segments, err
	}
	for before, after := range map[string]string{
		onePage + testwasm.Section(11, active, passive, named): testwasm.Section(11),
		counted + testwasm.Section(11, active, passive, named): testwasm.Section(11, spent, passive, spent),
	} {
		rest, segments, err := take(before)
		require.NoError(t, err)
		assert.Equal(t, []Segment{{8, []byte("ab")}, {9, []byte("c")}}, segments)
		assert.Equal(t, after, rest)
	}
	_, _, err := take(onePage + testwasm.Section(11, "\x00\x41\xff\xff\x03\x0b\x02ab"))
	require.EqualError(t, err, "its data at 65535 lies outside its memory")
	_, _, err = take(onePage + testwasm.Section(11, "\x00\x41\x7f\x0b\x02ab"))
	require.EqualError(t, err, "its data at 4294967295 lies outside its memory")
}
