package catalog

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/internal/shape"
)

func TestBeyondFindsEachKindOfRevocation(t *testing.T) {
	resolve := func(text string) *Resolved {
		var entry config.Entry
		require.NoError(t, shape.Decode([]byte(text), &entry))
		resolved, err := Resolve(abi.Manifest{Tools: []abi.Tool{{Name: "a"}, {Name: "b"}}}, entry, ".")
		require.NoError(t, err)
		return &resolved
	}
	const origin = `"permissions": {"http": ["https://a.example"]}`
	for more, less := range map[string]string{
		`{"permissions": {"http": ["https://a.example", "https://b.example"]}}`:        `{` + origin + `}`,
		`{"permissions": {"channels": ["a", "b"]}}`:                                    `{"permissions": {"channels": ["b"]}}`,
		`{"permissions": {"direct": ["a"]}}`:                                           `{}`,
		`{"permissions": {"tools": ["a"]}}`:                                            `{}`,
		`{"permissions": {"evict": true}}`:                                             `{}`,
		`{"permissions": {"runs": true}}`:                                              `{}`,
		`{"permissions": {"maxPriority": "interrupt"}}`:                                `{}`,
		`{"permissions": {}}`:                                                          `{"permissions": {"maxPriority": "info"}}`,
		`{"permissions": {"workspace": {"tasks": "write"}}}`:                           `{"permissions": {"workspace": {"tasks": "read"}}}`,
		`{"permissions": {"intercept": {"agents": ["a"]}}}`:                            `{}`,
		`{"permissions": {"intercept": {"channels": ["a"]}}}`:                          `{}`,
		`{"permissions": {"intercept": {"tools": ["a"]}}}`:                             `{}`,
		`{"permissions": {"read": {"r": {"path": "a"}}}}`:                              `{}`,
		`{` + origin + `, "secrets": [{"env": "KEY", "origin": "https://a.example"}]}`: `{` + origin + `}`,
		`{"agent": {"profileSlug": "a"}}`:                                              `{}`,
		`{"tools": ["a", "b"]}`:                                                        `{"tools": ["a"]}`,
		`{"limits": {"httpPerDay": 20000}}`:                                            `{}`,
		`{"limits": {"httpPerMinute": 601}}`:                                           `{}`,
		`{"limits": {"stateMB": 65}}`:                                                  `{}`,
		`{"limits": {"writesPerSecond": 0}}`:                                           `{}`,
		`{"limits": {"sendMBPerHour": 257}}`:                                           `{}`,
	} {
		assert.NotEmpty(t, resolve(more).Beyond(resolve(less)), more)
		assert.Empty(t, resolve(less).Beyond(resolve(more)), more)
		assert.Empty(t, resolve(more).Beyond(resolve(more)), more)
	}
}
