package launch

import (
	"context"
	"errors"
	"log/slog"
	"math"
	"sync"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/agent/cluster"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/runs"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/sleep"
)

const (
	// exitGrace is how long workers get to exit by themselves after a Commitment.
	exitGrace = 2 * time.Second
	// failureDelay is how long a worker's failure is held back in case the host is stopping too,
	// as when a service manager signals them all. The worker is then not at fault.
	failureDelay = 100 * time.Millisecond
)

// Begin allows launches to start. Workers reach the host at url. It resumes the runs that an earlier host left open,
// unless this host is temporary and might exit before they end.
func (l *Launcher) Begin(url string, temporary bool) error {
	l.url = url
	l.failureLevel = slog.LevelError
	if temporary {
		l.failureLevel = slog.LevelInfo // each run has a command that shows them
	}
	if _, err := runs.Expire(l.ctx, l.bus); err != nil {
		return err
	}
	if !temporary {
		if err := l.resumeOpenRuns(); err != nil {
			return err
		}
	}
	l.spawn(func() { runs.RunExpiry(l.ctx, l.bus, l.log) })
	if l.cluster != nil && !temporary {
		l.spawn(func() {
			for l.ctx.Err() == nil {
				sleep.For(l.ctx, time.Second)
				_ = l.resumeOpenRuns() // the heartbeat reports a database that is unreachable
			}
		})
	}
	close(l.ready)
	return nil
}

func leaseOf(runID string) string { return bus.HostPrefix + "workers:" + runID }

// resumeOpenRuns supervises the open runs that no other host supervises.
func (l *Launcher) resumeOpenRuns() error {
	var open []store.Run
	err := l.bus.Read(l.ctx, func(t *bus.Tx) (err error) {
		open, err = t.Runs().ListOpen(math.MaxInt32)
		return err
	})
	if err != nil {
		return err
	}
	for _, run := range open {
		if l.cluster.Vacant(leaseOf(run.ID), run.CreatedAt) {
			l.track(run.ID, true)
		}
	}
	return nil
}

// supervisor runs the workers of one run, for as long as it holds the lease.
type supervisor struct {
	*Launcher
	lease *cluster.Lease
	runID string
}

// write is fenced, since another host may have given the seats to workers of its own.
func (s supervisor) write(ctx context.Context, fn func(*bus.Tx) error) error {
	return s.bus.Write(ctx, func(t *bus.Tx) error {
		if err := s.lease.Check(t); err != nil {
			return err
		}
		return fn(t)
	})
}

// supervise runs the workers of the seats that have not left, until the run is over.
func (s supervisor) supervise(resumed bool) {
	// Nothing is started once open has ended, and all is stopped once alive has.
	alive, stopWorkers := context.WithCancel(s.lease)
	open, stopStarting := context.WithCancel(alive)
	defer stopWorkers()
	exited := make(chan struct{})
	go func() {
		defer close(exited)
		s.runWorkers(open, alive, s.workersToStart(open, resumed))
	}()
	status := s.awaitEnd()
	stopStarting()
	if status == abi.RunCompleted {
		defer time.AfterFunc(exitGrace, stopWorkers).Stop()
	} else {
		stopWorkers()
	}
	<-exited
}

func (s supervisor) awaitEnd() (status string) {
	changed, cancel := runs.Watch(s.bus, s.runID)
	defer cancel()
	for {
		var run *store.Run
		ok := s.retry(s.lease, s.bus.Read, func(t *bus.Tx) (err error) {
			run, err = runs.Find(t, s.runID)
			return err
		})
		if !ok {
			return ""
		}
		if run.Ended() {
			return run.Status
		}
		select {
		case <-changed:
		case <-s.lease.Done():
		}
	}
}

// transactFunc is a function like Bus.Read or Bus.Write.
type transactFunc func(context.Context, func(*bus.Tx) error) error

// retry repeats a transaction while the store is locked or full.
func (l *Launcher) retry(ctx context.Context, transact transactFunc, fn func(*bus.Tx) error) (ok bool) {
	for ctx.Err() == nil {
		err := transact(ctx, fn)
		if err == nil || ctx.Err() != nil {
			return err == nil
		}
		l.log.Warn("cannot supervise a run's workers", "error", err)
		if !errors.Is(err, abi.ErrUnavailable) {
			break
		}
		sleep.For(ctx, time.Second)
	}
	return false
}

type worker struct {
	seat      store.Seat
	binding   runs.Binding
	bootstrap abi.Bootstrap
}

func (s supervisor) runWorkers(open, alive context.Context, workers []worker) {
	// A run's workers start together, or those of many runs could take every slot and wait forever for the rest.
	slots := min(len(workers), s.settings.MaxWorkers)
	if slots == 0 || s.workerSlots.Acquire(open, int64(slots)) != nil {
		return
	}
	defer s.workerSlots.Release(int64(slots))
	ok := s.retry(open, s.write, func(t *bus.Tx) error {
		run, err := runs.Find(t, s.runID)
		for i := 0; i < len(workers) && err == nil; i++ {
			workers[i].bootstrap, err = runs.IssueKey(t, run, &workers[i].seat, s.url)
		}
		return err
	})
	if !ok {
		return
	}
	var all sync.WaitGroup
	for _, w := range workers {
		all.Go(func() {
			s.pool.Run(alive, w.binding.Process, &w.bootstrap, func(err error) { s.recordExit(&w.seat, err) })
		})
	}
	all.Wait()
}

// workersToStart lists the processes to start. For a resumed run it also checks that the plugins are loaded.
func (s supervisor) workersToStart(ctx context.Context, resumed bool) (workers []worker) {
	var seats []store.Seat
	s.retry(ctx, s.bus.Read, func(t *bus.Tx) (err error) {
		seats, err = t.Seats().OfRun(s.runID)
		return err
	})
	for _, seat := range seats {
		b, err := runs.BindingOf(&seat)
		switch {
		case err != nil || seat.Left:
		case b.Process != nil:
			workers = append(workers, worker{seat: seat, binding: b})
		case resumed && b.Plugin != nil && s.reconciler != nil:
			_, _, err = s.reconciler.Adopt(ctx, b.Plugin.Path, []string{b.Plugin.Digest})
		case resumed && b.AgentID != "":
			_, err = s.plugins.Seatable(b.AgentID)
		}
		if err != nil && ctx.Err() == nil {
			s.recordExit(&seat, err)
		}
	}
	return workers
}

func (s supervisor) recordExit(seat *store.Seat, cause error) {
	failure := ""
	if cause != nil {
		failure = cause.Error()
		sleep.For(s.lease, failureDelay)
	}
	ok := s.retry(s.lease, s.write, func(t *bus.Tx) error { return runs.Leave(t, seat.RunID, seat.ParticipantID, failure) })
	if ok && cause != nil {
		s.log.Log(s.lease, s.failureLevel, "a worker failed", "run", seat.RunID, "participant", seat.ParticipantID, "error", failure)
	}
}
