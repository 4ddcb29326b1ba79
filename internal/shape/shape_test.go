package shape

import (
	"encoding/json"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type part struct {
	Size int `json:"size" check:"required,min=1"`
}

type sample struct {
	Count int             `json:"count" check:"min=1,max=9,default=3"`
	Share *float64        `json:"share" check:"max=1,default=1"`
	Tags  []string        `json:"tags" check:"items=2,name"`
	Parts []part          `json:"parts"`
	ByID  map[string]part `json:"byId"`
	Any   json.RawMessage `json:"any"`
}

func TestDecodeTellsAbsentFromZero(t *testing.T) {
	for text, want := range map[string]sample{
		``:                            {Count: 3, Share: new(1.0)},
		`{"count":null,"share":null}`: {Count: 3, Share: new(1.0)},
		`{"count":5.0,"share":0}`:     {Count: 5, Share: new(0.0)},
		`{"tags":[],"any":null}`:      {Count: 3, Share: new(1.0), Tags: []string{}, Any: []byte("null")},
	} {
		var got sample
		require.NoError(t, Decode([]byte(text), &got))
		assert.Equal(t, want, got, text)
	}
}

func TestErrorsNameThePath(t *testing.T) {
	for text, want := range map[string]string{
		`{"count":0}`:                          "count must be at least 1",
		`{"count":"3"}`:                        "count must be a whole number",
		`{"Count":3}`:                          `Count is not a known key; the nearest is "count"`,
		`{"tags":"a"}`:                         "tags must be a list",
		`{"tags":["a",null]}`:                  "tags[1] must be a string",
		`{"tags":["a\n"]}`:                     "tags[0] must not hold control characters",
		`{"tags":["a","b","c"]}`:               "tags has more than 2 items",
		`{"parts":[{"size":1},{}]}`:            "parts[1].size is required",
		`{"parts":[{"size":1e300}]}`:           "parts[0].size is out of range",
		`{"byId":{"x":{"sise":1}}}`:            `byId.x.sise is not a known key; the nearest is "size"`,
		"{\n\"count\":1,\n}":                   "not valid JSON, at line 2",
		`{"count":1,"count":2}`:                "duplicate",
		`{"tags":[`:                            "unexpected EOF",
		`7`:                                    "the JSON must be an object",
		strings.Repeat(" ", 9<<20):             "the JSON has 9437184 bytes",
		`{"any":` + strings.Repeat("[", 1<<20): "64 levels",
	} {
		assert.ErrorContains(t, Decode([]byte(text), new(sample)), want)
	}
	assert.NoError(t, Decode([]byte(`{"any":"\"`+strings.Repeat("[", 99)+`"}`), new(sample)), "brackets in text are no nesting")
	assert.NoError(t, DecodeKnown([]byte(`{"later":{"a":[1]},"count":1}`), new(sample)))
}

func TestCheckAppliesTheSameRulesToGoValues(t *testing.T) {
	var empty sample
	require.NoError(t, Check(&empty))
	assert.Equal(t, sample{Count: 3, Share: new(1.0)}, empty)
	for want, value := range map[string]sample{
		"count must be at most 9":    {Count: 10},
		"share must be a number":     {Share: new(math.NaN())},
		"tags[0] is not valid UTF-8": {Tags: []string{"\xff"}},
		"tags has 3 items":           {Tags: []string{"a", "b", "c"}},
		"parts[0].size is required":  {Parts: []part{{}}},
		"any is not valid JSON":      {Any: []byte("{")},
	} {
		assert.ErrorContains(t, Check(&value), want)
	}
}

func FuzzDecode(f *testing.F) {
	f.Add(`{"count":2,"share":0.5,"tags":["a"],"parts":[{"size":1}],"byId":{"x":null},"any":{"a":[]}}`)
	f.Fuzz(func(t *testing.T, text string) {
		var s sample
		if Decode([]byte(text), &s) == nil {
			assert.True(t, strings.TrimSpace(text) == "" || json.Valid([]byte(text)))
			assert.NoError(t, Check(&s))
		}
	})
}
