package hostlock

import (
	"context"
	"sync"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/agent/cluster"
	"github.com/macp-host/macp-host/host/internal/bus"
)

// Ownership is this process's right to run plugins on a bus. An SQLite file has one host, which holds its lock. A
// PostgreSQL bus has any number of hosts, which join a cluster, and whose locks only let commands find them.
type Ownership struct {
	// db is the database's path, or on PostgreSQL the stem of the lock files' names, which may be empty.
	db  string
	bus *bus.Bus
	// cluster is nil on SQLite.
	cluster *cluster.Member
	claimed chan struct{}

	mu   sync.Mutex
	lock *Lock
}

// NewOwnership returns an ownership that is not claimed yet.
func NewOwnership(db string, b *bus.Bus, member *cluster.Member) *Ownership {
	return &Ownership{db: db, bus: b, cluster: member, claimed: make(chan struct{})}
}

// Claim makes this process a host, until Release. It may be called again.
func (o *Ownership) Claim(ctx context.Context) error {
	if err := o.takeLock(); err != nil || o.cluster == nil {
		return err
	}
	return o.cluster.Join(ctx)
}

func (o *Ownership) takeLock() (err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case o.Held():
		return nil
	case o.db == "":
	case o.cluster == nil:
		o.lock, err = Acquire(o.db)
	default:
		o.lock, err = AcquireAny(o.db)
	}
	if err != nil {
		return err
	}
	o.bus.ConfirmServing()
	close(o.claimed)
	return nil
}

// Claimed is closed once this process is a host.
func (o *Ownership) Claimed() <-chan struct{} { return o.claimed }

// Held reports whether this process is a host.
func (o *Ownership) Held() bool {
	select {
	case <-o.claimed:
		return true
	default:
		return false
	}
}

// Lock returns nil before Claim, and for a PostgreSQL bus with no lock files.
func (o *Ownership) Lock() *Lock {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.lock
}

// Release gives up the lock, if there is one.
func (o *Ownership) Release() error {
	if lock := o.Lock(); lock != nil {
		return lock.Release()
	}
	return nil
}

// HasHost reports whether this process or any other is a host of the bus.
func (o *Ownership) HasHost() bool {
	return o.Held() || o.cluster.HasOtherHosts() || o.CheckNoOtherHolder() != nil
}

// CheckNoOtherHolder returns an error if another process holds the SQLite file, or if that cannot be told.
func (o *Ownership) CheckNoOtherHolder() error {
	if o.Held() || o.cluster != nil {
		return nil
	}
	holder, err := Find(o.db)
	if holder != nil {
		return abi.Errorf(abi.ErrWrongState, "a host holds the file and runs its plugins (%v); stop that first", holder)
	}
	return err
}
