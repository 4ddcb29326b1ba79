package sqlite

import (
	"context"
	"maps"
	"sync"
	"time"

	"github.com/macp-host/macp-host/host/internal/store"
)

// tally counts what the writer has committed.
type tally struct {
	mu    sync.Mutex
	stats store.Stats
}

func (y *tally) add(writes int, took time.Duration, audited []string) {
	y.mu.Lock()
	defer y.mu.Unlock()
	s := &y.stats
	s.Commits, s.Writes, s.WriteTime = s.Commits+1, s.Writes+int64(writes), s.WriteTime+took
	if s.Audited == nil {
		s.Audited = map[string]int64{}
	}
	for _, kind := range audited {
		s.Audited[kind]++
	}
}

// Stats implements store.Upkeep.
func (s *Store) Stats(ctx context.Context) (stats store.Stats, err error) {
	y := &s.writer.tally
	y.mu.Lock()
	stats = y.stats
	stats.Audited = maps.Clone(stats.Audited)
	y.mu.Unlock()
	stats.LogBytes = s.writer.log.size()
	err = s.Read(ctx, func(t store.Tx) error { return t.(*tx).sizes(&stats.Bytes, &stats.FreeBytes) })
	return stats, err
}

func (t *tx) sizes(all, free *int64) error {
	_, err := t.one(`SELECT page_count * page_size, freelist_count * page_size FROM pragma_page_count, pragma_freelist_count, pragma_page_size`, nil, all, free)
	return err
}
