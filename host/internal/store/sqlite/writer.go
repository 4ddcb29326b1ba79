package sqlite

import (
	"context"
	"errors"
	"runtime"
	"sync"
	"sync/atomic"
	"time"

	"github.com/macp-host/macp-host/host/internal/store"
)

// writer owns the write connection. It takes whatever jobs are waiting, runs
// them in one transaction and answers after the commit, so that one sync
// serves them all and none waits for a timer.
type writer struct {
	options  Options
	conn     *conn
	files    *openFiles
	loss     loss
	health   health
	cache    *cache
	external externalCommits
	poller   *poller
	sharing  sharing
	log      writeAheadLog
	counter  store.CommitCounter
	listener atomic.Pointer[func([]store.Event)]
	// filesCheckedAt is when the last commit ended with its check of the files.
	filesCheckedAt time.Time
	// savepointsLeft is how many more transactions will use savepoints.
	savepointsLeft int

	// jobs is unbuffered, so that a job is either taken or never will be.
	jobs    chan *job
	waiters waiters
	// woken holds jobs that were waiting and now have a message, for the next transaction.
	woken   []*job
	closing chan struct{}
	running sync.WaitGroup
}

// job is one call of Write or Await.
type job struct {
	ctx context.Context
	fn  func(store.Tx) (done bool, err error)
	// awaitedAgent is the agent whose messages the job waits for. It is empty for Write.
	awaitedAgent string

	done     bool
	err      error
	answered chan struct{}
}

func (j *job) fail(err error) {
	j.err = err
	close(j.answered)
}

func startWriter(c *conn, file identity, opts Options) (*writer, error) {
	w := &writer{
		options: opts, conn: c, cache: newCache(), loss: loss{happened: make(chan struct{})},
		jobs: make(chan *job), closing: make(chan struct{}),
	}
	if err := errors.Join(w.external.start(&tx{conn: c}), w.log.start(&tx{conn: c}, opts)); err != nil {
		return nil, err
	}
	var createdAt string
	_, err := (&tx{conn: c}).one(selectCreatedAt, nil, &createdAt)
	if err != nil {
		return nil, err
	}
	w.files, err = trackFiles(file, createdAt)
	if err != nil {
		return nil, err
	}
	w.poller = newPoller(w.log.path, opts)
	w.running.Go(func() { w.poller.run(w.closing) })
	w.running.Go(w.run)
	return w, nil
}

func (w *writer) submit(j *job) error {
	if err := j.ctx.Err(); err != nil {
		return err
	}
	j.answered = make(chan struct{})
	select {
	case w.jobs <- j:
	case <-w.closing:
		return w.closedError()
	case <-j.ctx.Done():
		return j.ctx.Err()
	}
	if j.awaitedAgent != "" {
		select {
		case <-j.answered:
		case <-j.ctx.Done():
			w.waiters.cancel(j)
		}
	}
	// A job that is running may commit, so its caller has to learn the outcome.
	<-j.answered
	return j.err
}

func (w *writer) stop() {
	close(w.closing)
	w.poller.close()
	w.running.Wait()
}

func (w *writer) run() {
	for {
		select {
		case <-w.closing:
			for _, j := range w.waiters.takeAll() {
				j.fail(w.closedError())
			}
			return
		case <-w.poller.due:
			if w.checkFiles() == nil {
				w.checkExternalCommits(&tx{conn: w.conn})
			}
		case j := <-w.jobs:
			w.serve(j)
		}
		for len(w.woken) > 0 {
			w.serve(nil)
		}
	}
}

// serve commits a group that starts with j, if there is one, and answers it.
func (w *writer) serve(j *job) {
	time.Sleep(w.sharing.pauseLeft(time.Now(), w.external.lastSeen))
	// Callers that the last commit answered are runnable now. Let them queue
	// their next job, or they would each wait for a sync of their own.
	runtime.Gosched()
	g := &group{began: time.Now()}
	if j != nil {
		g.add(j)
	}
	events, late := w.commitWithFileChecks(g)
	w.publish(events)
	w.health.observe(g.jobs, w.options.Log)
	for _, j := range g.jobs {
		if j.done || j.err != nil {
			close(j.answered)
		} else {
			w.waiters.add(j)
		}
	}
	w.woken = append(w.woken, w.waiters.take(late)...)
	if w.loss.error() == nil {
		w.log.limitSize(w.conn) // which can hold the lock for a second
	}
	w.sharing.recordTransaction(g.began, time.Now())
}

// commitWithFileChecks is commit, between two checks of the files. The first prevents
// writing into a file that was replaced, and the second prevents confirming a write to a file that is gone.
func (w *writer) commitWithFileChecks(g *group) (events, late []store.Event) {
	err := w.loss.error()
	if time.Since(w.filesCheckedAt) > 200*time.Microsecond { // under load, the last commit's second check serves as the first
		err = w.checkFiles()
	}
	if err == nil {
		events, late = w.commit(g)
		err = w.checkFiles()
		w.filesCheckedAt = time.Now()
	}
	if err != nil {
		w.failGroup(g, err)
		return nil, nil
	}
	return events, late
}

func (w *writer) checkExternalCommits(t *tx) {
	if events, changed := w.external.check(t); changed {
		w.cache.clear()
		w.publish(events)
	}
}

func (w *writer) publish(events []store.Event) {
	w.woken = append(w.woken, w.waiters.take(events)...)
	if listener := w.listener.Load(); listener != nil && len(events) > 0 {
		(*listener)(events)
	}
}
