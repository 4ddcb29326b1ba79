package assistant

import (
	"context"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/host/internal/workspace"
)

// remembered is how long a process has to come back after its session lapsed.
const remembered = 30 * 24 * time.Hour

// Sweep ends the sessions whose lease has run out. Those with no lease are other programs'.
func (d Desk) Sweep(ctx context.Context) error {
	var over []store.Lease
	err := d.Dispatcher.Bus.Read(ctx, func(t *bus.Tx) (err error) {
		over, err = t.LeasesOver(t.Now)
		return err
	})
	if len(over) == 0 {
		return err
	}
	return d.Dispatcher.Bus.Write(ctx, sweep)
}

func sweep(t *bus.Tx) error {
	over, err := t.LeasesOver(t.Now)
	for _, lease := range over {
		var had *store.Lapse
		if lease.Lapse == nil {
			if had, err = end(t, lease, "its session lapsed"); err != nil {
				return err
			}
		}
		if had == nil {
			t.DeleteLease(lease.ID)
		} else {
			lease.Lapse, lease.Until = had, t.Now.Add(remembered)
			t.PutLease(lease)
		}
	}
	return err
}

// end deactivates a lease's agent, unless it has another session by now. If the session was active, it returns what that had.
func end(t *bus.Tx, lease store.Lease, reason string) (had *store.Lapse, err error) {
	s, err := t.Session(lease.AgentID)
	if s == nil || s.ID != lease.SessionID {
		return nil, err
	}
	status, err := t.StatusOf(s.AgentID)
	switch {
	case err != nil:
	case s.Active:
		had, err = holdings(t, s, status.ProfileSlug)
	case status.Status == abi.AgentInactive || status.Status == abi.AgentDeleted:
		return nil, nil // after a mere deregister, it would still have its claims
	}
	if err == nil {
		_, err = workspace.DeactivateAgent(t, bus.Caller{AgentID: s.AgentID, SessionID: s.ID}, &abi.DeactivateAgentInput{Reason: reason})
	}
	return had, err
}

func holdings(t *bus.Tx, s *store.Session, profileSlug string) (had *store.Lapse, err error) {
	had = &store.Lapse{Settings: abi.RegisterInput{
		Name: s.Name, Role: s.Role, InterestTags: s.InterestTags, MaxPendingMessages: s.MaxPending, MaxContextBytes: s.MaxContextBytes, ProfileSlug: profileSlug,
	}}
	if had.Channels, err = t.ChannelsOf(s.AgentID); err != nil {
		return nil, err
	}
	watches, err := t.WatchesOf(s.AgentID)
	if err != nil {
		return nil, err
	}
	for _, w := range watches {
		had.Watches = append(had.Watches, w.WatchInput)
	}
	return had, t.Claims(store.ClaimQuery{AgentID: s.AgentID, LiveAt: t.Now}, func(claim abi.Claim) bool {
		had.Claims = append(had.Claims, claim.FilePath)
		return true
	})
}
