package cluster

import (
	"cmp"
	"context"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/store/postgres"
	"github.com/macp-host/macp-host/internal/sleep"
)

// Lease is the right to do a job that only one host may do. With no cluster, it is always had.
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
	m.mu.Lock()
	life := m.life
	if m.mu.Unlock(); life == nil {
		return nil, nil
	}
	if taken, err := m.store.TakeLease(ctx, name, life.id); !taken {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	unlink := context.AfterFunc(life, cancel)
	return &Lease{Context: ctx, end: func() { unlink(); cancel() }, member: m, name: name, hostID: life.id}, nil
}

// Check fences a transaction.
func (l *Lease) Check(t *bus.Tx) error {
	if l.member == nil {
		return nil
	}
	if has, err := postgres.HasLease(t.Tx, l.name, l.hostID); !has {
		return cmp.Or(err, error(abi.Errorf(abi.ErrUnavailable, "this host has lost the lease %s", l.name)))
	}
	return nil
}

// Release tries until the lease is given up or gone, as it is when the host leaves.
func (l *Lease) Release() {
	if l.member == nil {
		return
	}
	defer l.end()
	for l.Err() == nil && l.member.store.ReleaseLease(l, l.name, l.hostID) != nil {
		sleep.For(l, time.Second)
	}
}

// Vacant reports whether a job that came up at a time has no host. Its own host has a term to take the lease.
func (m *Member) Vacant(name string, since time.Time) bool {
	if m == nil {
		return true
	}
	v := m.look()
	return v.leases[name] == "" && (len(v.others) == 0 || v.asked.Sub(since) > term)
}
