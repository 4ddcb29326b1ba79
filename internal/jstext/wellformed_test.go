package jstext

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestHalfACharacterBecomesAReplacementCharacter(t *testing.T) {
	for given, want := range map[string]string{
		`"abc\ud83d"`:                   `"abc\ufffd"`,
		`"\uDE42\uD83D"`:                `"\ufffd\ufffd"`,
		`"\ud83d\ud83d\ude42"`:          `"\ufffd\ud83d\ude42"`,
		`"\ud83d\u0041\ud7ff"`:          `"\ufffd\u0041\ud7ff"`,
		`"\\ud83d \\\ud83d"`:            `"\\ud83d \\\ufffd"`,
		`{"\ud83d":"\ude42"}`:           `{"\ufffd":"\ufffd"}`,
		"\"\xed\xa0\xbd\xed\xa0\xbd🙂\"": "\"\ufffd\ufffd🙂\"",
		"\"abc\xf0\"":                   "\"abc\ufffd\"",
		`"\ud83`:                        `"\ud83`,
		`"\`:                            `"\`,
	} {
		text := []byte(given)
		assert.Equal(t, want, string(WellFormedJSON(text)))
		assert.Equal(t, given, string(text))
	}
}
