package cluster

import (
	"context"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/store/postgres"
	"github.com/macp-host/macp-host/internal/sleep"
)

// Lease is the right to do a job that only one host may do. With no cluster, it is always granted.
type Lease struct {
	// Context ends when the lease is known to be lost.
	context.Context
	end          func()
	member       *Member
	name, hostID string
}

// Hold takes a lease whose name starts with bus.HostPrefix. It returns nil if another host has it.
func (m *Member) Hold(ctx context.Context, name string) (*Lease, error) {
	if m == nil {
		return &Lease{Context: ctx}, nil
	}
	return m.holdUntil(ctx, ctx, name)
}

// holdUntil takes a lease within ctx. The lease's context is a child of parent.
func (m *Member) holdUntil(ctx, parent context.Context, name string) (*Lease, error) {
	m.mu.Lock()
	self := m.membership
	m.mu.Unlock()
	if self == nil {
		return nil, nil
	}
	if taken, err := m.store.TakeLease(ctx, name, self.id); !taken {
		return nil, err
	}
	ctx, cancel := context.WithCancel(parent)
	unlink := context.AfterFunc(self, cancel)
	end := func() {
		unlink()
		cancel()
	}
	return &Lease{Context: ctx, end: end, member: m, name: name, hostID: self.id}, nil
}

// Check fences a transaction: it fails unless this host still holds the lease.
func (l *Lease) Check(t *bus.Tx) error {
	if l.member == nil {
		return nil
	}
	has, err := postgres.HasLease(t.Tx, l.name, l.hostID)
	if err != nil {
		return err
	}
	if !has {
		return abi.Errorf(abi.ErrUnavailable, "this host has lost the lease %s", l.name)
	}
	return nil
}

// Release gives up the lease. It retries until that succeeds or the lease is lost, as it is when the host leaves.
func (l *Lease) Release() {
	if l.member == nil {
		return
	}
	defer l.end()
	for l.Err() == nil && l.member.store.ReleaseLease(l, l.name, l.hostID) != nil {
		sleep.For(l, time.Second)
	}
}

// Vacant reports whether no host holds the lease of a job that was created at since.
// The host that created the job gets one lease term to take the lease first.
func (m *Member) Vacant(name string, since time.Time) bool {
	if m == nil {
		return true
	}
	v := m.currentView()
	return v.leases[name] == "" && (len(v.others) == 0 || v.readAt.Sub(since) > leaseTerm)
}
