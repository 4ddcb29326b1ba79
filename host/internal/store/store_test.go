package store

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestTimesAreInUTCWithThreeDecimals(t *testing.T) {
	t.Parallel()
	for nanoseconds, want := range map[int]string{0: "000", 7_000_000: "007", 120_000_000: "120", 999_999_999: "999"} {
		at := time.Date(2026, 1, 2, 0, 4, 5, nanoseconds, time.FixedZone("", 3600))
		assert.Equal(t, "2026-01-01T23:04:05."+want+"Z", FormatTime(at))
	}
}
