package sqlite

import (
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLookoutIsBriskOnlyAfterAWrite(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		system, writes := net.Pipe()
		l, closing := newLookout("", Options{AlwaysPoll: true}.withDefaults()), make(chan struct{})
		l.writes = writes
		go l.run(closing)
		defer l.close()
		defer close(closing)
		looks := func(span time.Duration) (n int, longestGap time.Duration) {
			for last, end := time.Now(), time.Now().Add(span); last.Before(end); n++ {
				<-l.due
				longestGap, last = max(longestGap, time.Since(last)), time.Now()
			}
			return n, longestGap
		}
		for _, pause := range []time.Duration{time.Millisecond, 300 * time.Millisecond, 999 * time.Millisecond} {
			looks(briskFor)
			n, _ := looks(time.Minute)
			assert.LessOrEqual(t, n, 61, "with no write")

			time.Sleep(pause)
			_, err := system.Write([]byte{1})
			require.NoError(t, err)
			_, gap := looks(briskFor - 25*time.Millisecond)
			assert.LessOrEqual(t, gap, 25*time.Millisecond, "the commit may show at any time in its sync")
		}
	})
}
