package ops

import (
	"sync"
	"time"
)

// ByteBucket holds an hour's bytes, and refills evenly. Unlike a rate.Limiter it can
// go into debt, so that what is larger than the bucket passes in the end.
type ByteBucket struct {
	perHour float64

	mu sync.Mutex
	// fullAt is when all that was spent has been made up for.
	fullAt time.Time
}

// Unlimited reports that there is no limit.
func (b *ByteBucket) Unlimited() bool { return b.perHour == 0 }

// Wait is how long until there is room for so many bytes, beside those about to be spent.
func (b *ByteBucket) Wait(unspent, bytes int64) time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.wait(unspent, bytes)
}

// Spend takes bytes whether or not there is room. A negative number gives them back.
func (b *ByteBucket) Spend(bytes int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.spend(bytes)
}

// Spent is the bytes that have yet to be made up for.
func (b *ByteBucket) Spent() int64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	return int64(b.debt().Hours() * b.perHour)
}

// take spends bytes if there is room. It is one step, since a token's requests run side by side.
func (b *ByteBucket) take(bytes int64) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.wait(0, bytes) > 0 {
		return false
	}
	b.spend(bytes)
	return true
}

func (b *ByteBucket) debt() time.Duration { return max(0, time.Until(b.fullAt)) }

func (b *ByteBucket) refill(bytes int64) time.Duration {
	return time.Duration(min(float64(bytes)/b.perHour, 24*365) * float64(time.Hour))
}

func (b *ByteBucket) wait(unspent, bytes int64) time.Duration {
	if b.Unlimited() || bytes == 0 {
		return 0
	}
	return b.debt() + b.refill(unspent) + min(b.refill(bytes), time.Hour) - time.Hour
}

func (b *ByteBucket) spend(bytes int64) {
	if !b.Unlimited() && bytes != 0 {
		b.fullAt = time.Now().Add(b.debt() + b.refill(bytes))
	}
}
