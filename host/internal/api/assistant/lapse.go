package assistant

import (
	"context"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/bus/workspace"
	"github.com/macp-host/macp-host/host/internal/store"
)

const (
	// remembered is how long a process has to come back after its session lapsed.
	remembered = 30 * 24 * time.Hour
	// idKept is how long its numbered id waits for it. Most have died, and the numbers should stay small.
	idKept = 3 * 24 * time.Hour
)

// Sweep ends the sessions whose lease has run out. Those with no lease are other programs'.
func (d Service) Sweep(ctx context.Context) error {
	var over []store.Lease
	err := d.Dispatcher.Bus.Read(ctx, func(t *bus.Tx) (err error) {
		over, err = t.Leases().Expired(t.Now)
		return err
	})
	if len(over) == 0 {
		return err
	}
	return d.Dispatcher.Bus.Write(ctx, sweep)
}

func sweep(t *bus.Tx) error {
	over, err := t.Leases().Expired(t.Now)
	for _, lease := range over {
		var had *store.Lapse
		if lease.Lapse == nil {
			if had, err = end(t, lease, "its session lapsed"); err != nil {
				return err
			}
		}
		remember(t, lease, had)
	}
	return err
}

// remember keeps a lease for its process to come back to, if its session had anything.
func remember(t *bus.Tx, lease store.Lease, had *store.Lapse) {
	if had == nil {
		t.Leases().Delete(lease.ID)
		return
	}
	lease.Lapse, lease.Until = had, t.Now.Add(remembered)
	t.Leases().Put(lease)
}

// end deactivates a lease's agent, unless it has another session by now, and returns its holdings.
func end(t *bus.Tx, lease store.Lease, reason string) (had *store.Lapse, err error) {
	s, err := t.Sessions().Get(lease.AgentID)
	if s == nil || s.ID != lease.SessionID {
		return nil, err
	}
	status, err := t.StatusOf(s.AgentID)
	if err != nil || !s.Active && (status.Status == abi.AgentInactive || status.Status == abi.AgentDeleted) {
		return nil, err // after a mere deregister, it would still have its claims
	}
	if had, err = holdings(t, lease); err == nil {
		_, err = workspace.DeactivateAgent(t, bus.Caller{Kind: bus.OperatorCaller, AgentID: s.AgentID, SessionID: s.ID}, &abi.DeactivateAgentInput{Reason: reason})
	}
	return had, err
}

// holdings is nil unless the lease's session is active.
func holdings(t *bus.Tx, lease store.Lease) (had *store.Lapse, err error) {
	s, err := t.Sessions().Get(lease.AgentID)
	if s == nil || !s.Active || s.ID != lease.SessionID {
		return nil, err
	}
	status, err := t.StatusOf(s.AgentID)
	if err != nil {
		return nil, err
	}
	had = &store.Lapse{Settings: abi.RegisterInput{
		Name: s.Name, Role: s.Role, InterestTags: s.InterestTags, MaxPendingMessages: s.MaxPending, MaxContextBytes: s.MaxContextBytes, ProfileSlug: status.ProfileSlug,
	}}
	if had.Channels, err = t.Channels().OfAgent(s.AgentID); err != nil {
		return nil, err
	}
	watches, err := t.Watches().OfAgent(s.AgentID)
	if err != nil {
		return nil, err
	}
	for _, w := range watches {
		had.Watches = append(had.Watches, w.WatchInput)
	}
	return had, t.Claims().Scan(store.ClaimQuery{AgentID: s.AgentID, LiveAt: t.Now}, func(claim abi.Claim) bool {
		had.Claims = append(had.Claims, claim.FilePath)
		return true
	})
}
