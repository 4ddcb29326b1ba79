package admin

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/ops"
	"github.com/macp-host/macp-host/host/internal/store"
)

// Maintenance expires messages and removes what is past its retention. It is safe for concurrent use.
type Maintenance struct {
	ops   ops.Dispatcher
	store store.Maintenance
	// mayBeInCall reports whether a plugin could be working on its messages, which must not expire meanwhile.
	mayBeInCall func(*store.Session) bool

	mu     sync.Mutex
	pruned store.Pruned
}

// NewMaintenance returns the maintenance of a bus. It leaves alone the messages of a session for which mayBeInCall is true.
func NewMaintenance(d ops.Dispatcher, s store.Maintenance, mayBeInCall func(*store.Session) bool) *Maintenance {
	return &Maintenance{ops: d, store: s, mayBeInCall: mayBeInCall}
}

// Ping fails while the database is unreachable, or cannot take writes.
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
	// No queue's size bounds the overdue messages of agents that do not poll, so all of them are expired first.
	if err := m.expireMessages(ctx, true); err != nil {
		return store.Pruned{}, err
	}
	before := time.Now().Add(-age)
	pruned, err := m.store.Prune(ctx, before)
	if err == nil {
		pruned.Conversations, err = m.ops.Bus.PruneConversations(ctx, before)
	}
	if err == nil {
		pruned.Journals, err = m.ops.Bus.PruneJournals(ctx, before, math.MaxInt64)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.pruned.Deliveries += pruned.Deliveries
	m.pruned.AuditRows += pruned.AuditRows
	m.pruned.AuditEntries += pruned.AuditEntries
	m.pruned.Receipts += pruned.Receipts
	m.pruned.Journals += pruned.Journals
	m.pruned.Runs += pruned.Runs
	m.pruned.Conversations += pruned.Conversations
	return pruned, err
}

// ExpireMessages expires the overdue messages that the host must act on, and that no poll or running plugin will expire.
func (m *Maintenance) ExpireMessages(ctx context.Context) error { return m.expireMessages(ctx, false) }

func (m *Maintenance) expireMessages(ctx context.Context, all bool) error {
	var agentIDs []string
	err := m.ops.Bus.Read(ctx, func(t *bus.Tx) (err error) {
		agentIDs, err = t.Deliveries().AgentsWithOverdue(all, t.Now)
		return err
	})
	if err != nil {
		return err
	}
	for _, id := range agentIDs {
		if err := m.expireMessagesOf(ctx, id); err != nil {
			return err
		}
	}
	return nil
}

func (m *Maintenance) expireMessagesOf(ctx context.Context, agentID string) error {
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
