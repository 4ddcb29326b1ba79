package journal

import (
	"context"
	"crypto/sha256"
	"encoding/binary"
	"math/rand/v2"
	"time"

	"github.com/macp-host/macp-host/abi"
)

// A guest's clocks stand still while it computes. They move when it waits: by exactly the timeout, which needs no
// record, or to the time of an event. So a replay reads the same times, however fast it runs and however often it asks.

// instant is a point in a turn: the milliseconds that it has run, followed by a count of the waits that took no time.
// The time between attempts does not count, or a guest's timeouts would all fire as it resumes.
type instant int64

const millisecond instant = 1 << 20

func (i instant) milliseconds() int64 { return int64(i / millisecond) }

// after returns the end of a wait that begins at i. It is always later than i.
func (i instant) after(ms int64) instant { return max(i+1, instant(i.milliseconds()+ms)*millisecond) }

// event is something that a guest has learnt by waiting, or a correction of its clocks.
type event struct {
	// From is when the wait began, and To is when it ended. WallMs is the wall clock at To.
	From   instant `json:"from,omitzero"`
	To     instant `json:"to,omitzero"`
	WallMs int64   `json:"wall"`
	// Nonce selects the random numbers until the next event.
	Nonce uint32 `json:"nonce"`

	// Step is the position of the call that has made progress. Upto is how much of its response has arrived, unless all has.
	Step *int `json:"step,omitzero"`
	Upto *int `json:"upto,omitzero"`
	Mail bool `json:"mail,omitzero"`
	// Readings is set for a correction during a long computation, and says after how many readings of the clocks it came.
	Readings int `json:"readings,omitzero"`
}

func newStart() event { return event{WallMs: time.Now().UnixMilli(), Nonce: rand.Uint32()} }

const (
	// maxDrift is how far the guest's clocks may be behind after a call or a wait.
	maxDrift = 100 * time.Millisecond
	// maxComputation is how long a guest computes before its clocks move without a wait.
	maxComputation = 500 * time.Millisecond
	// Each reading of the wall clock is a microsecond later, so that timestamps differ. The monotonic clock
	// does the same only after stillReadings, when the guest seems to be spinning: it has to be exact for timers.
	stillReadings = 1000
)

type clock struct {
	seed []byte
	now  instant
	// last is the last event, and wallMs is the wall clock at now.
	last   event
	wallMs int64
	// latestWall keeps the wall clock from going back between two events.
	latestWall time.Time

	// These count from the last time that the clock has moved. workBefore is the guest's work at the first reading.
	wallReadings, monotonicReadings int
	workBefore                      time.Duration
	// draws counts the requests for randomness since the last event, by their size.
	draws map[int]uint64

	// At the real time syncedAt, the clock was at syncedTo.
	syncedAt time.Time
	syncedTo instant
}

func (c *clock) start(seed []byte, start event) {
	*c = clock{seed: seed, draws: map[int]uint64{}}
	c.apply(start)
}

func (c *clock) moveTo(to instant) {
	c.wallMs += to.milliseconds() - c.now.milliseconds()
	c.now = to
	c.wallReadings = 0
	c.monotonicReadings = 0
}

// skipTo is moveTo for time that has not really passed.
func (c *clock) skipTo(to instant) {
	c.moveTo(to)
	c.resync()
}

// rewindWall takes back the time that the guest has waited for an inserted read, though never past an event.
func (c *clock) rewindWall(wallMs int64) {
	wallMs = max(wallMs, c.last.WallMs)
	if wallMs < c.wallMs {
		c.wallMs = wallMs
		c.wallReadings = 0
		c.latestWall = time.Time{}
	}
}

func (c *clock) resync() {
	c.syncedAt = time.Now()
	c.syncedTo = c.now
}

func (c *clock) apply(e event) {
	c.skipTo(max(e.To, c.now))
	c.last = e
	c.wallMs = e.WallMs
	c.latestWall = time.Time{}
	clear(c.draws)
}

// stamp gives an event the real time. Its wait has begun at the clock's time, and has lasted at least until earliest.
func (c *clock) stamp(e event, earliest instant) event {
	e.From = c.now
	e.To = max(earliest, c.syncedTo.after(time.Since(c.syncedAt).Milliseconds()))
	e.WallMs = max(time.Now().UnixMilli(), c.wallMs+earliest.milliseconds()-c.now.milliseconds())
	if !c.latestWall.IsZero() {
		e.WallMs = max(e.WallMs, c.latestWall.UnixMilli()+1) // past the microseconds that the readings have added
	}
	e.Nonce = rand.Uint32()
	return e
}

// isBehindAt reports whether the wall clock would be too far from the real time at an instant.
func (c *clock) isBehindAt(at instant) bool {
	return time.Since(time.UnixMilli(c.wallMs+at.milliseconds()-c.now.milliseconds())) > maxDrift
}

// randomBytes fills p from the seed and the given numbers alone.
func randomBytes(p, seed []byte, numbers ...uint64) {
	key, _ := binary.Append(seed[:len(seed):len(seed)], binary.LittleEndian, numbers) // it fails only for a type of no fixed size
	_, _ = rand.NewChaCha8(sha256.Sum256(key)).Read(p)
}

// Random implements runtime.Sources. Each size of request has its own sequence, and each event starts new ones,
// so code that draws a little more or less than it did before still gets the same id for its payment.
func (j *Journal) Random(p []byte) {
	c := &j.clock
	c.draws[len(p)]++
	randomBytes(p, c.seed, uint64(c.last.To), uint64(c.last.Nonce), uint64(len(p)), c.draws[len(p)])
}

// Wall implements runtime.Sources.
func (j *Journal) Wall(work time.Duration) time.Time {
	c := &j.clock
	j.correctDuringComputation(work)
	now := time.UnixMilli(c.wallMs).Add(time.Duration(c.wallReadings) * time.Microsecond)
	c.wallReadings++
	if !now.After(c.latestWall) {
		now = c.latestWall.Add(time.Microsecond)
	}
	c.latestWall = now
	return now
}

// Monotonic implements runtime.Sources.
func (j *Journal) Monotonic(work time.Duration) time.Duration {
	c := &j.clock
	j.correctDuringComputation(work)
	c.monotonicReadings++
	return time.Duration(c.now.milliseconds())*time.Millisecond + time.Duration(max(0, c.monotonicReadings-stillReadings))*time.Microsecond
}

func (j *Journal) correctDuringComputation(work time.Duration) {
	c := &j.clock
	readings := c.wallReadings + c.monotonicReadings
	if readings == 0 {
		c.workBefore = work
	}
	next := j.script.nextLoose()
	isRecorded := next != nil && next.Readings > 0 && next.From == c.now
	switch {
	case isRecorded && readings >= next.Readings:
		j.script.loose = j.script.loose[1:]
		c.apply(next.event)
	case isRecorded, work-c.workBefore < maxComputation:
	case !j.isReplaying() || work-c.workBefore > 4*maxComputation: // a new instance does more work than the one that was recorded
		j.addEvent(c.stamp(event{Readings: readings}, c.now+1))
	}
}

// Sleep implements runtime.Sources.
func (j *Journal) Sleep(ctx context.Context, d time.Duration) error {
	if j.stopped != nil {
		return j.stopped
	}
	_, err := j.wait(ctx, &abi.WaitInput{TimeoutMs: min((d + time.Millisecond - 1).Milliseconds(), maxWaitMs-1)})
	return err
}
