package journal

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestDeltaRestoresAnyEdit(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(19, 1))
	text := func(maxLength int) []byte {
		data := make([]byte, random.IntN(maxLength))
		letters := 1 + random.IntN(3) // few, so that blocks repeat
		for i := range data {
			data[i] = byte(random.IntN(letters))
		}
		return data
	}
	for range 2000 {
		base := text(400)
		data := slices.Clone(base)
		for range random.IntN(4) {
			from := random.IntN(len(data) + 1)
			data = slices.Replace(data, from, from+random.IntN(len(data)-from+1), text(50)...)
		}
		delta := encodeDelta(base, data)
		restored, err := decodeDelta(base, delta)
		require.NoError(t, err)
		require.Equal(t, string(data), string(restored))

		delta[random.IntN(len(delta))] ^= 0x95
		assert.NotPanics(t, func() { _, _ = decodeDelta(base, delta) })
	}
}

func TestPromptsOfToolLoopsAreStoredInLinearSpace(t *testing.T) {
	t.Parallel()
	stored := func(calls int) (total int) {
		var bodies recentBodies
		var histories [2]string // two agents take turns, and each prompt begins with a new time
		for i := range calls {
			histories[i%2] += fmt.Sprintf(`{"role":"tool","content":"%s"},`, strings.Repeat(fmt.Sprint(i*7919, " "), 300)[:500])
			body := fmt.Appendf(nil, `{"system":"It is %d.","messages":[%s],"tools":["%d"]}`, i, histories[i%2], i%2)
			s := &step{position: i}
			total += len(bodies.encode(s, body))
			bodies.add(s, body)
		}
		return total
	}
	assert.Less(t, stored(100), 12*stored(10))
}
