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
	// lapseRetention is how long a process has to resume its session after the session has lapsed.
	lapseRetention = 30 * 24 * time.Hour
	// idReservation is how long a numbered id stays reserved after its session has lapsed. It is shorter, because most
	// such processes have died and the numbers should stay small.
	idReservation = 3 * 24 * time.Hour
)

// Sweep ends the sessions whose lease has expired. It leaves alone sessions with no lease, which belong to other programs.
func (s Service) Sweep(ctx context.Context) error {
	var expired []store.Lease
	err := s.Dispatcher.Bus.Read(ctx, func(t *bus.Tx) (err error) {
		expired, err = t.Leases().Expired(t.Now)
		return err
	})
	if err != nil || len(expired) == 0 {
		return err
	}
	return s.Dispatcher.Bus.Write(ctx, sweep)
}

// sweep marks each expired lease as lapsed, and deletes the lapsed leases whose retention is over.
func sweep(t *bus.Tx) error {
	expired, err := t.Leases().Expired(t.Now)
	if err != nil {
		return err
	}
	for _, lease := range expired {
		if lease.Lapse != nil {
			t.Leases().Delete(lease.ID)
			continue
		}
		snapshot, err := endSession(t, lease, "its session lapsed")
		if err != nil {
			return err
		}
		markLapsed(t, lease, snapshot)
	}
	return nil
}

// markLapsed keeps a lease with a snapshot of its session, so that its process can resume.
// With no snapshot there is nothing to resume, and the lease is deleted.
func markLapsed(t *bus.Tx, lease store.Lease, snapshot *store.Lapse) {
	if snapshot == nil {
		t.Leases().Delete(lease.ID)
		return
	}
	lease.Lapse = snapshot
	lease.Until = t.Now.Add(lapseRetention)
	t.Leases().Put(lease)
}

// endSession deactivates a lease's agent, unless the agent has another session by now.
// It returns a snapshot of the session if the session was still active.
func endSession(t *bus.Tx, lease store.Lease, reason string) (*store.Lapse, error) {
	session, err := t.Sessions().Get(lease.AgentID)
	if err != nil || session == nil || session.ID != lease.SessionID {
		return nil, err
	}
	status, err := t.StatusOf(session.AgentID)
	if err != nil {
		return nil, err
	}
	// An agent that has only deregistered still has its claims, so it must be deactivated too.
	if !session.Active && (status.Status == abi.AgentInactive || status.Status == abi.AgentDeleted) {
		return nil, nil
	}
	snapshot, err := snapshotSession(t, lease)
	if err != nil {
		return nil, err
	}
	caller := bus.Caller{Kind: bus.OperatorCaller, AgentID: session.AgentID, SessionID: session.ID}
	_, err = workspace.DeactivateAgent(t, caller, &abi.DeactivateAgentInput{Reason: reason})
	return snapshot, err
}

// snapshotSession returns the settings, channels, watches and claims of a lease's session, or nil if it is not active.
func snapshotSession(t *bus.Tx, lease store.Lease) (*store.Lapse, error) {
	session, err := t.Sessions().Get(lease.AgentID)
	if err != nil || session == nil || !session.Active || session.ID != lease.SessionID {
		return nil, err
	}
	status, err := t.StatusOf(session.AgentID)
	if err != nil {
		return nil, err
	}
	channels, err := t.Channels().OfAgent(session.AgentID)
	if err != nil {
		return nil, err
	}
	watches, err := t.Watches().OfAgent(session.AgentID)
	if err != nil {
		return nil, err
	}
	snapshot := &store.Lapse{
		Settings: abi.RegisterInput{
			Name:               session.Name,
			Role:               session.Role,
			InterestTags:       session.InterestTags,
			MaxPendingMessages: session.MaxPending,
			MaxContextBytes:    session.MaxContextBytes,
			ProfileSlug:        status.ProfileSlug,
		},
		Channels: channels,
	}
	for _, watch := range watches {
		snapshot.Watches = append(snapshot.Watches, watch.WatchInput)
	}
	err = t.Claims().Scan(store.ClaimQuery{AgentID: session.AgentID, LiveAt: t.Now}, func(claim abi.Claim) bool {
		snapshot.Claims = append(snapshot.Claims, claim.FilePath)
		return true
	})
	return snapshot, err
}
