package schema

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestDefaultsAndErrors(t *testing.T) {
	s, err := Compile([]byte(`{
		"$schema": "http://json-schema.org/draft-07/schema#", "$id": "https://example.test/s",
		"type": "object", "additionalProperties": false,
		"properties": {
			"model": {"type": "string", "default": "small"}, "id": {"type": "integer"}, "$ref": {"type": "string"},
			"retry": {"$ref": "#/definitions/retry"}, "tags": {"type": "array", "items": {"enum": ["a"]}},
			"proxy": {"type": "object", "required": ["url"], "properties": {"port": {"default": 80}}}
		},
		"definitions": {"retry": {"type": "object", "properties": {"times": {"type": "integer", "minimum": 1, "default": 3}}}}
	}`))
	require.NoError(t, err)
	for given, want := range map[string]string{
		`{}`: `{"model":"small","retry":{"times":3}}`,
		`{"model":null,"id":9007199254740993,"proxy":{"url":"é"}}`: `{"id":9007199254740993,"model":"small",` +
			`"proxy":{"port":80,"url":"é"},"retry":{"times":3}}`,
	} {
		assert.Equal(t, want, string(s.WithDefaults([]byte(given))))
		assert.NoError(t, s.Check("config", []byte(want)))
	}
	for given, want := range map[string]string{
		`{"model":5}`:           "config.model: got number, want string",
		`{"retry":{"times":0}}`: "config.retry.times: minimum",
		`{"mode":""}`:           "'mode' not allowed",
		`{"tags":["a","b"]}`:    "config.tags.1: ",
		`[]`:                    "config: got array, want object",
		`{"id":1e999999999}`:    "out of range",
	} {
		assert.ErrorContains(t, s.Check("config", s.WithDefaults([]byte(given))), want)
	}
}

func TestSchemasThatAreRefused(t *testing.T) {
	doubling := `"d40": {}`
	for i := range 40 {
		doubling += fmt.Sprintf(`, "d%d": {"allOf": [{"$ref": "#/$defs/d%d"}, {"$ref": "#/$defs/d%[2]d"}]}`, i, i+1)
	}
	for text, want := range map[string]string{
		`{"$ref": "#/$defs/d0", "$defs": {` + doubling + `}}`:     "over 5000 parts",
		`{"anyOf": [{"$ref": "#"}]}`:                              "refers to itself",
		`{"properties": {"$ref": {"$ref": "#/properties/$ref"}}}`: "refers to itself",
		`{"dependentSchemas": {"properties": {"$ref": "#"}}}`:     "refers to itself",
		`{"$ref": "file:///schema.json"}`:                         "must point into the schema itself",
		`{"$ref": "#/nowhere"}`:                                   "points to nothing",
		`{"items": {"$dynamicRef": "#a"}}`:                        "$dynamicRef",
		`{"type": "text"}`:                                        "the schema.type",
		`{"pattern": "("}`:                                        "the schema.pattern",
		`true`:                                                    "must be an object",
	} {
		_, err := Compile([]byte(text))
		assert.ErrorContains(t, err, want)
	}
}
