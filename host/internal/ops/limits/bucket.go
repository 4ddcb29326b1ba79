package limits

import (
	"sync"
	"time"
)

// byteBucket holds an hour's bytes, and refills evenly. Unlike a rate.Limiter it can
// go into debt, so that a message larger than the bucket passes in the end.
type byteBucket struct {
	// perHour is 0 for no limit.
	perHour float64

	mu sync.Mutex
	// fullAt is when the bucket will have refilled.
	fullAt time.Time
}

// take spends bytes if there is room. Otherwise it spends nothing, and returns how long until there is.
func (b *byteBucket) take(bytes int64) (wait time.Duration) {
	if b.perHour == 0 || bytes == 0 {
		return 0
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	untilFull, cost := b.untilFull(), b.refillTime(bytes)
	if wait := untilFull + min(cost, time.Hour) - time.Hour; wait > 0 {
		return wait
	}
	b.fullAt = time.Now().Add(untilFull + cost)
	return 0
}

func (b *byteBucket) refund(bytes int64) {
	if b.perHour == 0 || bytes == 0 {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.fullAt = b.fullAt.Add(-b.refillTime(bytes))
}

// spent returns the bytes that have yet to be refilled.
func (b *byteBucket) spent() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return int64(b.untilFull().Hours() * b.perHour)
}

func (b *byteBucket) untilFull() time.Duration { return max(0, time.Until(b.fullAt)) }

func (b *byteBucket) refillTime(bytes int64) time.Duration {
	const hoursInYear = 24 * 365 // keeps the duration from overflowing
	return time.Duration(min(float64(bytes)/b.perHour, hoursInYear) * float64(time.Hour))
}
