package bus

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/store"
)

// Bus runs transactions and tells subscribers of commits.
type Bus struct {
	store  store.Store
	log    *slog.Logger
	now    func() time.Time
	uptime uptime
	// nameKeys caches store.Owner.NameKey, which never changes, by agent.
	nameKeys sync.Map
	// DropJournals removes each journal as it is finished. Set it before the bus is used.
	DropJournals bool
	// journalFinished is set when this process has finished a journal.
	journalFinished atomic.Bool
	subscribers
}

// New returns the bus on s. It sets itself as the store's listener.
func New(s store.Store, log *slog.Logger, now func() time.Time) *Bus {
	b := &Bus{store: s, log: log, now: now}
	s.Listen(b.publish)
	return b
}

// Tx is a transaction, in which the time is fixed at Now.
type Tx struct {
	store.Tx
	Now time.Time
	// Replayed reports that the last send was answered from its receipt, and so sent nothing.
	Replayed bool

	bus     *Bus
	refusal error
	// rejections are audited even though the send that met them is undone.
	rejections []store.AuditEvent
	after      []func()
	warnings   int
	// written has the keys of state that have passed checkWrite.
	written map[stateKey]bool
}

// Write runs fn atomically and returns once its writes are durable. It may run
// fn more than once: see store.Store. The error is an *abi.Error or ctx's.
func (b *Bus) Write(ctx context.Context, fn func(*Tx) error) error {
	var t *Tx
	err := b.store.Write(ctx, func(rows store.Tx) error {
		t = b.apply(rows, fn)
		return nil
	})
	return b.finishTx(t, err)
}

// Await runs fn as Write does, and again after each new message for the agent, until fn
// is done or has called After.
func (b *Bus) Await(ctx context.Context, agentID string, fn func(*Tx) (done bool, err error)) error {
	var t *Tx
	err := b.store.Await(ctx, agentID, func(rows store.Tx) (done bool, _ error) {
		t = b.apply(rows, func(t *Tx) (err error) {
			done, err = fn(t)
			return err
		})
		return done || t.refusal != nil || len(t.after) > 0, nil
	})
	return b.finishTx(t, err)
}

func (b *Bus) newTx(rows store.Tx) *Tx {
	return &Tx{Tx: rows, Now: b.now(), bus: b}
}

func (b *Bus) apply(rows store.Tx, fn func(*Tx) error) *Tx {
	t := b.newTx(rows)
	t.refusal = t.Atomic(func() error { return fn(t) })
	for _, event := range t.rejections {
		t.Audit(event)
	}
	return t
}

// finishTx runs the functions given to After, and returns the error for the caller.
func (b *Bus) finishTx(t *Tx, err error) error {
	if err != nil {
		return b.classify(err)
	}
	for _, fn := range t.after {
		fn()
	}
	return b.classify(t.refusal)
}

// Read runs fn on one snapshot. The error is an *abi.Error or ctx's.
func (b *Bus) Read(ctx context.Context, fn func(*Tx) error) error {
	var t *Tx
	err := b.store.Read(ctx, func(rows store.Tx) error {
		t = b.newTx(rows)
		return fn(t)
	})
	return b.finishTx(t, err)
}

func (b *Bus) classify(err error) error {
	if _, ok := errors.AsType[*abi.Error](err); ok || err == nil {
		return err
	}
	switch {
	case errors.Is(err, context.Canceled), errors.Is(err, context.DeadlineExceeded),
		errors.Is(err, ErrConflict), errors.Is(err, ErrTurnOver):
		return err
	case errors.Is(err, store.ErrUnavailable):
		return storeFailure{abi.Errorf(abi.ErrUnavailable, "%v", err)}
	case errors.Is(err, store.ErrInDoubt):
		// Not "unavailable", which promises that a retry is safe.
		return storeFailure{abi.Errorf(abi.ErrInternal, "%v", err)}
	}
	b.log.Error("a transaction failed", "error", err)
	return abi.Errorf(abi.ErrInternal, "the store failed; the host's log has the cause")
}

type storeFailure struct{ error }

func (f storeFailure) Unwrap() error { return f.error }

// StoreFailed reports whether an operation failed because the database was unreachable, or closed to this host.
func StoreFailed(err error) bool { return errors.As(err, new(storeFailure)) }

// Atomic runs fn, and undoes all that it did if it returns an error.
func (t *Tx) Atomic(fn func() error) error {
	after := len(t.after)
	err := t.Tx.Atomic(fn)
	if err != nil {
		t.after = t.after[:after]
	}
	return err
}

// After has fn run once, after the commit, unless this part is undone. It is
// the place for whatever must not be repeated or undone, such as logging.
func (t *Tx) After(fn func()) { t.after = append(t.after, fn) }

// maxWarnings keeps a list of many bad rows from flooding the log.
const maxWarnings = 100

// Warn logs after the commit.
func (t *Tx) Warn(message string, args ...any) {
	t.warnings++
	if t.warnings <= maxWarnings {
		t.After(func() { t.bus.log.Warn(message, args...) })
	}
}

func (t *Tx) auditDelivery(event string, ref store.Ref, code abi.Code, metadata map[string]string) {
	t.Audit(store.AuditEvent{
		Type: event, MessageID: ref.MessageID, DeliveryID: ref.DeliveryID, AgentID: ref.AgentID,
		ChannelID: ref.ChannelID, Code: code, At: t.Now, Metadata: metadata,
	})
}

func (t *Tx) auditAgent(event, agentID, channelID string) {
	t.Audit(store.AuditEvent{Type: event, AgentID: agentID, ChannelID: channelID, At: t.Now})
}

// NewID returns an id that is ordered by time, which keeps index inserts on the same few pages.
func NewID() string { return uuid.Must(uuid.NewV7()).String() }
