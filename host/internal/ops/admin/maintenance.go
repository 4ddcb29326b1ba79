package admin

import (
	"context"
	"sync"
	"time"

	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/ops"
	"github.com/macp-host/macp-host/host/internal/store"
)

// Maintenance expires mail and removes what is past its retention. It is safe for concurrent use.
type Maintenance struct {
	ops   ops.Dispatcher
	store store.Maintenance
	// mayBeInCall reports whether a plugin could be working on its mail, which must not expire under it.
	mayBeInCall func(*store.Session) bool

	mu     sync.Mutex
	pruned store.Pruned
}

// NewMaintenance returns the maintenance of a bus. It leaves alone the mail of a session for which mayBeInCall is true.
func NewMaintenance(d ops.Dispatcher, s store.Maintenance, mayBeInCall func(*store.Session) bool) *Maintenance {
	return &Maintenance{ops: d, store: s, mayBeInCall: mayBeInCall}
}

// Ping fails while the database is out of reach, or cannot take writes.
func (m *Maintenance) Ping(ctx context.Context) error { return m.store.Ping(ctx) }

// Stats returns the store's figures, and what this process has pruned.
func (m *Maintenance) Stats(ctx context.Context) (store.Stats, store.Pruned, error) {
	stats, err := m.store.Stats(ctx)
	m.mu.Lock()
	defer m.mu.Unlock()
	return stats, m.pruned, err
}

// Prune removes what was finished longer ago than age.
func (m *Maintenance) Prune(ctx context.Context, age time.Duration) (store.Pruned, error) {
	ctx, cancel := m.ops.UntilClosing(ctx)
	defer cancel()
	// No queue's size bounds the overdue mail of agents that do not poll, so all of it is expired first.
	if err := m.expireMail(ctx, true); err != nil {
		return store.Pruned{}, err
	}
	pruned, err := m.store.Prune(ctx, time.Now().Add(-age))
	m.mu.Lock()
	defer m.mu.Unlock()
	m.pruned.Deliveries += pruned.Deliveries
	m.pruned.AuditRows += pruned.AuditRows
	m.pruned.AuditEntries += pruned.AuditEntries
	m.pruned.Receipts += pruned.Receipts
	m.pruned.Runs += pruned.Runs
	return pruned, err
}

// ExpireMail expires the overdue mail that the host has to act on, and that no poll and no running plugin will see to.
func (m *Maintenance) ExpireMail(ctx context.Context) error { return m.expireMail(ctx, false) }

func (m *Maintenance) expireMail(ctx context.Context, all bool) error {
	var agentIDs []string
	err := m.ops.Bus.Read(ctx, func(t *bus.Tx) (err error) {
		agentIDs, err = t.Deliveries().AgentsWithOverdue(all, t.Now)
		return err
	})
	if err != nil {
		return err
	}
	for _, id := range agentIDs {
		if err := m.expireMailOf(ctx, id); err != nil {
			return err
		}
	}
	return nil
}

func (m *Maintenance) expireMailOf(ctx context.Context, agentID string) error {
	for more := true; more; {
		err := m.ops.Bus.Write(ctx, func(t *bus.Tx) error {
			more = false
			session, err := t.Sessions().Get(agentID)
			if err != nil || m.mayBeInCall(session) {
				return err
			}
			more, err = t.Expire(agentID)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
