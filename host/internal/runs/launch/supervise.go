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
	// linger is how long workers get to exit by themselves after a Commitment.
	linger = 2 * time.Second
	// doubt is how long a worker's failure waits for word that the host is stopping too,
	// as when a service manager signals them all. It is then no fault of the worker's.
	doubt = 100 * time.Millisecond
)

// Begin lets launches go ahead. Workers reach the host at url. Unless it is
// temporary, and so would not see them through, it takes up the runs that an earlier host left open.
func (l *Launcher) Begin(url string, temporary bool) error {
	if l.url, l.failures = url, slog.LevelError; temporary {
		l.failures = slog.LevelInfo // each run has a command that shows them
	}
	_, err := runs.Expire(l.ctx, l.bus)
	if err == nil && !temporary {
		err = l.takeUp()
	}
	if err != nil {
		return err
	}
	l.job(func() { runs.RunExpiry(l.ctx, l.bus, l.log) })
	if l.cluster != nil && !temporary {
		l.job(func() {
			for l.ctx.Err() == nil {
				sleep.For(l.ctx, time.Second)
				_ = l.takeUp() // the heartbeat reports a database that is away
			}
		})
	}
	close(l.begun)
	return nil
}

func leaseOf(runID string) string { return bus.HostPrefix + "workers:" + runID }

// takeUp supervises the open runs that no host does.
func (l *Launcher) takeUp() error {
	var open []store.Run
	err := l.bus.Read(l.ctx, func(t *bus.Tx) (err error) {
		open, err = t.Runs().ListOpen(math.MaxInt32)
		return err
	})
	for _, run := range open {
		if err == nil && l.cluster.Vacant(leaseOf(run.ID), run.CreatedAt) {
			l.track(run.ID, true)
		}
	}
	return err
}

// supervisor sees to one run, for as long as its lease lasts.
type supervisor struct {
	*Launcher
	lease *cluster.Lease
	runID string
}

// write is fenced, since another host may have given the seats to workers of its own.
func (l supervisor) write(ctx context.Context, fn func(*bus.Tx) error) error {
	return l.bus.Write(ctx, func(t *bus.Tx) error {
		if err := l.lease.Check(t); err != nil {
			return err
		}
		return fn(t)
	})
}

// supervise runs the workers of the seats that have not left, until the run is over.
func (l supervisor) supervise(resumed bool) {
	// Nothing is started once open has ended, and all is stopped once alive has.
	alive, stopWorkers := context.WithCancel(l.lease)
	open, over := context.WithCancel(alive)
	defer stopWorkers()
	gone := make(chan struct{})
	go func() {
		defer close(gone)
		l.staff(open, alive, l.vacancies(open, resumed))
	}()
	status := l.awaitEnd()
	if over(); status == abi.RunCompleted {
		defer time.AfterFunc(linger, stopWorkers).Stop()
	} else {
		stopWorkers()
	}
	<-gone
}

func (l supervisor) awaitEnd() (status string) {
	changed, cancel := runs.Watch(l.bus, l.runID)
	defer cancel()
	for {
		var run *store.Run
		if !l.persist(l.lease, l.bus.Read, func(t *bus.Tx) (err error) {
			run, err = runs.Find(t, l.runID)
			return err
		}) {
			return ""
		} else if run.Ended() {
			return run.Status
		}
		select {
		case <-changed:
		case <-l.lease.Done():
		}
	}
}

// persist tries a transaction again while the store is locked or full.
func (l *Launcher) persist(ctx context.Context, transact func(context.Context, func(*bus.Tx) error) error, fn func(*bus.Tx) error) (done bool) {
	for ctx.Err() == nil {
		err := transact(ctx, fn)
		if err == nil || ctx.Err() != nil {
			return err == nil
		}
		if l.log.Warn("cannot see to a run's workers", "error", err); !errors.Is(err, abi.ErrUnavailable) {
			break
		}
		sleep.For(ctx, time.Second)
	}
	return false
}

type hire struct {
	seat      store.Seat
	binding   runs.Binding
	bootstrap abi.Bootstrap
}

func (l supervisor) staff(open, alive context.Context, hires []hire) {
	// A run's workers start together, or those of many runs could fill the room and wait for the rest.
	slots := min(len(hires), l.settings.MaxWorkers)
	if slots == 0 || l.room.Acquire(open, int64(slots)) != nil {
		return
	}
	defer l.room.Release(int64(slots))
	if !l.persist(open, l.write, func(t *bus.Tx) error {
		run, err := runs.Find(t, l.runID)
		for i := 0; i < len(hires) && err == nil; i++ {
			hires[i].bootstrap, err = runs.IssueKey(t, run, &hires[i].seat, l.url)
		}
		return err
	}) {
		return
	}
	var all sync.WaitGroup
	for _, h := range hires {
		all.Go(func() {
			l.pool.Run(alive, h.binding.Process, &h.bootstrap, func(err error) { l.noteExit(&h.seat, err) })
		})
	}
	all.Wait()
}

// vacancies lists the processes to start. For a run of an earlier host it also makes sure of the plugins.
func (l supervisor) vacancies(ctx context.Context, resumed bool) (hires []hire) {
	var seats []store.Seat
	l.persist(ctx, l.bus.Read, func(t *bus.Tx) (err error) {
		seats, err = t.Seats().OfRun(l.runID)
		return err
	})
	for _, seat := range seats {
		b, err := runs.BindingOf(&seat)
		switch {
		case err != nil || seat.Left:
		case b.Process != nil:
			hires = append(hires, hire{seat: seat, binding: b})
		case resumed && b.Plugin != nil && l.reconciler != nil:
			_, _, err = l.reconciler.Adopt(ctx, b.Plugin.Path, []string{b.Plugin.Digest})
		case resumed && b.AgentID != "":
			_, err = l.plugins.Seatable(b.AgentID)
		}
		if err != nil && ctx.Err() == nil {
			l.noteExit(&seat, err)
		}
	}
	return hires
}

func (l supervisor) noteExit(seat *store.Seat, cause error) {
	failure := ""
	if cause != nil {
		failure = cause.Error()
		sleep.For(l.lease, doubt)
	}
	if l.persist(l.lease, l.write, func(t *bus.Tx) error { return runs.Leave(t, seat.RunID, seat.ParticipantID, failure) }) && cause != nil {
		l.log.Log(l.lease, l.failures, "a worker failed", "run", seat.RunID, "participant", seat.ParticipantID, "error", failure)
	}
}
