package schema

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPlain(t *testing.T) {
	for name, c := range map[string]struct{ given, properties, example string }{
		"a list of types": {
			`{"properties":{"a":{"type":["array","null"],"description":"d"}}}`,
			`{"a":{"description":"d","anyOf":[{"type":"array","items":{}},{"type":"null"}]}}`, `{"a":null}`,
		},
		"references": {
			`{"allOf":[{"$ref":"#/$defs/a"},{"properties":{"b":true}}],
				"$defs":{"a":{"properties":{"a":{"$ref":"#/$defs/n"}}},"n":{"type":"number"}}}`,
			`{"a":{"type":"number"},"b":{}}`, `{"a":1,"b":[]}`,
		},
		"a choice at the root": {
			`{"oneOf":[{"properties":{"a":{"const":1}},"required":["a"]},{"properties":{"a":{"const":2},"b":{"type":"array"}}}]}`,
			`{"a":{"anyOf":[{"const":1},{"const":2}]},"b":{"type":"array","items":{}}}`, `{"b":[]}`,
		},
		"a tuple": {
			`{"properties":{"a":{"type":"array","prefixItems":[{"type":"string"}],"items":{"type":"number"}}}}`,
			`{"a":{"type":"array","items":{}}}`, `{"a":["x",1]}`,
		},
	} {
		original, err := Compile([]byte(c.given))
		require.NoError(t, err, name)
		require.NoError(t, original.Check("", []byte(c.example)), name)
		text := Plain(original.Text())
		assert.JSONEq(t, `{"type":"object","properties":`+c.properties+`}`, string(text), name)
		plain, err := Compile(text)
		require.NoError(t, err, name)
		assert.NoError(t, plain.Check("", []byte(c.example)), name)
	}
}
