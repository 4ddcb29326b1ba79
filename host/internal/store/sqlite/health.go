package sqlite

import (
	"context"
	"errors"
	"log/slog"
	"path/filepath"
	"sync"
	"time"

	"github.com/macp-host/macp-host/host/internal/store"
)

const (
	// minFreeBytes is the size of the largest content.
	minFreeBytes = 1 << 20
	// probeInterval bounds the work that Ping causes, since anyone may request a health check.
	probeInterval = time.Second
)

// health remembers that the disk has refused a write, until a probe succeeds. A
// small write that succeeds in between would prove nothing.
type health struct {
	mu       sync.Mutex
	failure  error
	probedAt time.Time
}

func (h *health) observe(jobs []*job, log *slog.Logger) {
	for _, j := range jobs {
		if _, refused := errors.AsType[diskError](j.err); refused {
			h.fail(j.err, log)
			return
		}
	}
}

func (h *health) fail(err error, log *slog.Logger) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.failure == nil {
		log.Error("cannot write to the database", "error", err)
	}
	h.failure = err
}

// state returns the last failure, and whether the caller should probe the disk now.
func (h *health) state() (probe bool, failure error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	probe = h.failure != nil && time.Since(h.probedAt) >= probeInterval
	if probe {
		h.probedAt = time.Now()
	}
	return probe, h.failure
}

func (h *health) clear(log *slog.Logger) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.failure = nil
	log.Info("the database can be written again")
}

// Ping implements store.Maintenance.
func (s *Store) Ping(ctx context.Context) error {
	w := s.writer
	if err := w.checkFilesForRead(); err != nil {
		return err
	}
	if free, known := freeBytes(filepath.Dir(w.files.target)); known && free < minFreeBytes {
		w.health.fail(errDiskFull, w.options.Log)
		return errDiskFull
	}
	probe, failure := w.health.state()
	if !probe {
		return failure
	}
	if err := s.Write(ctx, probeDiskSpace); err != nil {
		return err
	}
	w.health.clear(w.options.Log)
	return nil
}

// probeDiskSpace writes as much as the largest message would, and leaves nothing behind.
func probeDiskSpace(rows store.Tx) error {
	t := rows.(*tx)
	t.Write(`INSERT INTO macp_host_migrations (version, applied_at) VALUES (-1, zeroblob(?))`, minFreeBytes)
	t.Write(`DELETE FROM macp_host_migrations WHERE version = -1`)
	return t.err
}
