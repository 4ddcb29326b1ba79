package sqlite

import (
	"context"

	"github.com/macp-host/macp-host/host/internal/store"
)

// Stats implements store.Maintenance.
func (s *Store) Stats(ctx context.Context) (stats store.Stats, err error) {
	stats = s.writer.counter.Stats()
	stats.LogBytes = s.writer.log.size()
	err = s.Read(ctx, func(t store.Tx) error { return t.(*tx).sizes(&stats.Bytes, &stats.FreeBytes) })
	return stats, err
}

func (t *tx) sizes(all, free *int64) error {
	const query = `
		SELECT page_count * page_size, freelist_count * page_size
		FROM pragma_page_count, pragma_freelist_count, pragma_page_size`
	_, err := t.one(query, nil, all, free)
	return err
}
