package wasmedit

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// A type, an import of env.f, and a custom section "note".
const sample = header + "\x01\x04\x01\x60\x00\x00" + "\x02\x09\x01\x03env\x01f\x00\x00" + "\x00\x08\x04noteold"

func imports(m *Module) (names []string, err error) {
	_, err = m.Meter(func(i Import) (Link, error) {
		names = append(names, i.String())
		return Link{Module: i.Module}, nil
	})
	return names, err
}

func TestSetCustomReplacesAndKeepsTheRest(t *testing.T) {
	m, err := Parse([]byte(sample))
	require.NoError(t, err)
	assert.Equal(t, sample, string(m.Bytes()))
	long := strings.Repeat("x", 300)
	m.SetCustom("note", []byte(long))

	m, err = Parse(m.Bytes())
	require.NoError(t, err)
	note, _ := m.Custom("note")
	assert.Equal(t, long, string(note))
	assert.NotContains(t, string(m.Bytes()), "old")
	names, err := imports(m)
	require.NoError(t, err)
	assert.Equal(t, []string{"env.f"}, names)
}

func TestWhatIsRefused(t *testing.T) {
	for data, want := range map[string]string{
		"\x7fELF\x02\x01\x01\x00":                       "not a WebAssembly module",
		"\x00asm\x0d\x00\x01\x00":                       "component",
		"\x00asm\x01":                                   "cut short",
		sample[:len(sample)-1]:                          "cut short",
		header + "\x02\x05\xff\xff\xff\xff\x0f":         "cut short",
		header + "\x02\x0a\x01\x03env\x01m\x02\x00\x01": `"env.m", which is not a function`,
		header + strings.Repeat("\x01\x00", 1<<20):      "too many sections",
	} {
		m, err := Parse([]byte(data))
		if err == nil {
			_, err = imports(m)
		}
		assert.ErrorContains(t, err, want)
	}
}
