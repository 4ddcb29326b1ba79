package sqlite

import (
	"runtime"
	"testing"
	"testing/synctest"
	"time"

	"github.com/fsnotify/fsnotify"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPollerIsFastOnlyAfterAWrite(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		p := newPoller("", Options{AlwaysPoll: true}.withDefaults())
		p.watcher = &fsnotify.Watcher{Events: make(chan fsnotify.Event)}
		closing := make(chan struct{})
		defer close(closing)
		go p.run(closing)
		countPolls := func(span time.Duration) (n int, longestGap time.Duration) {
			last := time.Now()
			for end := last.Add(span); last.Before(end); n++ {
				<-p.due
				longestGap = max(longestGap, time.Since(last))
				last = time.Now()
			}
			return n, longestGap
		}
		for _, pause := range []time.Duration{time.Millisecond, 300 * time.Millisecond, 999 * time.Millisecond} {
			countPolls(fastPollPeriod)
			n, _ := countPolls(time.Minute)
			assert.LessOrEqual(t, n, 61, "with no write")

			time.Sleep(pause)
			p.watcher.Events <- fsnotify.Event{Op: fsnotify.Write}
			_, gap := countPolls(fastPollPeriod - 25*time.Millisecond)
			assert.LessOrEqual(t, gap, 25*time.Millisecond, "the commit may become visible at any time during its sync")
		}
	})
}

func TestWatcherReportsAnotherProgramsCommit(t *testing.T) {
	t.Parallel()
	s, file := open(t, Options{})
	p := newPoller(s.writer.log.path, Options{})
	defer p.close()
	if runtime.GOOS != "linux" {
		require.Nil(t, p.watcher, "a watcher could drop SQLite's locks")
		return
	}
	require.NotNil(t, p.watcher)
	assert.False(t, p.awaitChange(nil), "nothing was written")
	file.Run(`INSERT INTO audit_log (event_type, timestamp) VALUES ('message.ack', '')`)
	assert.True(t, p.awaitChange(nil))
}
