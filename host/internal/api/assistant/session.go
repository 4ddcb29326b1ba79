package assistant

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/ops"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/shape"
)

// ensureSession makes sure that the assistant has a session, and sets h.caller. Most requests need no write for that,
// so it first plans in a read transaction. If a write is needed, it plans again in a write transaction.
func (h *handler) ensureSession(ctx context.Context) error {
	var needsWrite bool
	err := h.Dispatcher.Bus.Read(ctx, func(t *bus.Tx) error {
		write, err := h.plan(t)
		needsWrite = write != nil
		return err
	})
	if err != nil || !needsWrite {
		return err
	}
	return h.Dispatcher.Bus.Write(ctx, func(t *bus.Tx) error {
		write, err := h.plan(t)
		if err != nil || write == nil {
			return err
		}
		return write()
	})
}

// plan works out who is calling. It returns the write that must come before the request, or nil if none is needed.
func (h *handler) plan(t *bus.Tx) (write func() error, err error) {
	r := &h.request
	lease, session, err := h.identify(t)
	if err != nil {
		return nil, err
	}
	active := session != nil && session.Active
	lapsed := lease != nil && lease.Lapse != nil
	ownsSession := active && lease != nil && !lapsed && lease.SessionID == session.ID
	switch {
	case ownsSession:
		h.caller.SessionID = session.ID
		if !h.needsRenewal(lease, t.Now) {
			return nil, nil
		}
		return func() error { return h.renew(t, *lease) }, nil
	case active && r.Shared:
		h.caller.SessionID = session.ID
		return nil, nil
	case active && r.Stem == "" && !r.Join:
		const format = "another process is on the bus as %q now. " +
			"Once that one has left, macp_register joins again; to run both, give each its own agent id"
		return nil, abi.Errorf(abi.ErrSessionUnknown, format, session.AgentID).With("agentId", session.AgentID)
	case lapsed:
		return func() error { return h.resume(t, lease.Lapse) }, nil
	case r.Join || r.Op == "register":
		return func() error { return h.openSession(t, &r.Settings) }, nil
	}
	return nil, abi.Errorf(abi.ErrSessionUnknown, "the session of %q has ended; macp_register starts it again", h.caller.AgentID).
		With("agentId", h.caller.AgentID)
}

// identify resets h.caller to the lease's agent, or to the claimed agent if there is no lease.
// It returns the lease and that agent's session, either of which may be nil.
func (h *handler) identify(t *bus.Tx) (*store.Lease, *store.Session, error) {
	h.caller = h.claimed
	lease, err := t.Leases().Get(h.request.LeaseID)
	if err != nil {
		return nil, nil, err
	}
	if lease != nil {
		h.caller.AgentID = lease.AgentID
	}
	session, err := t.Sessions().Get(h.caller.AgentID)
	if err != nil {
		return nil, nil, err
	}
	// With a stem there is no id to check yet, since chooseAgentID may still replace it.
	if h.request.Stem == "" {
		if _, err := t.Identify(h.caller); err != nil {
			return nil, nil, err
		}
	}
	return lease, session, nil
}

func (h *handler) leaseDuration() time.Duration {
	return time.Duration(h.request.LeaseMs) * time.Millisecond
}

// needsRenewal reports whether a third of the lease has passed, or the lease is longer than the request asks for.
func (h *handler) needsRenewal(lease *store.Lease, now time.Time) bool {
	left := lease.Until.Sub(now)
	return left <= h.leaseDuration()*2/3 || left > h.leaseDuration()
}

// renew extends the lease, and takes the opportunity to end the sessions of expired leases.
func (h *handler) renew(t *bus.Tx, lease store.Lease) error {
	overdue := lease.Until.Before(t.Now)
	lease.Until = t.Now.Add(h.leaseDuration())
	t.Leases().Put(lease)
	if overdue {
		return nil // the machine may have slept, which makes the other assistants just as late
	}
	return sweep(t)
}

// openSession starts a new session and a lease on it.
func (h *handler) openSession(t *bus.Tx, settings *abi.RegisterInput) error {
	if err := sweep(t); err != nil {
		return err
	}
	formerID := h.caller.AgentID
	if err := h.chooseAgentID(t); err != nil {
		return err
	}
	if err := h.chooseSessionID(t); err != nil {
		return err
	}
	if err := h.displaceOthers(t); err != nil {
		return err
	}
	if err := t.OpenSession(h.caller, settings); err != nil {
		return err
	}
	t.Leases().Put(store.Lease{
		ID:        h.request.LeaseID,
		AgentID:   h.caller.AgentID,
		SessionID: h.caller.SessionID,
		Until:     t.Now.Add(h.leaseDuration()),
	})
	if formerID != "" && formerID != h.caller.AgentID {
		h.addNote(t, "Another agent has the id %q now, with its mail and memories. Yours is %q.", formerID, h.caller.AgentID)
	}
	return nil
}

// chooseAgentID gives an assistant with a stem the first free id STEM-N, unless its current id is still free.
func (h *handler) chooseAgentID(t *bus.Tx) error {
	if h.request.Stem == "" {
		return nil
	}
	tokens, err := t.Tokens().List()
	if err != nil {
		return err
	}
	for n := 1; ; n++ {
		if h.caller.AgentID != "" {
			taken, err := h.isTaken(t, h.caller.AgentID, tokens)
			if err != nil || !taken {
				return err
			}
		}
		h.caller.AgentID = fmt.Sprintf("%s-%d", h.request.Stem, n)
	}
}

// isTaken reports whether a numbered id belongs to another agent, or is reserved for a process that may still resume.
func (h *handler) isTaken(t *bus.Tx, agentID string, tokens []store.Token) (bool, error) {
	session, err := t.Sessions().Get(agentID)
	if err != nil {
		return false, err
	}
	leases, err := t.Leases().OfAgent(agentID)
	if err != nil {
		return false, err
	}
	inUse := session != nil && (session.Active || session.Hosted())
	hasToken := slices.ContainsFunc(tokens, func(token store.Token) bool { return token.AgentID == agentID })
	reserved := slices.ContainsFunc(leases, func(lease store.Lease) bool {
		return lease.ID != h.request.LeaseID && reservesID(lease, t.Now)
	})
	return inUse || hasToken || reserved, nil
}

// reservesID reports whether a lease is live or has lapsed only recently.
func reservesID(lease store.Lease, now time.Time) bool {
	if lease.Lapse == nil {
		return true
	}
	lapsedAt := lease.Until.Add(-lapseRetention)
	return now.Sub(lapsedAt) < idReservation
}

// chooseSessionID uses the requested session id unless it belongs to another agent.
func (h *handler) chooseSessionID(t *bus.Tx) error {
	id := cmp.Or(h.request.SessionID, bus.NewID())
	owner, err := t.Sessions().Owner(id)
	if err != nil {
		return err
	}
	if owner != "" && owner != h.caller.AgentID {
		if h.request.Stem == "" {
			return abi.Errorf(abi.ErrInvalid, "the session id %q is that of agent %q; give another, or none", id, owner).
				With("field", "sessionId")
		}
		id = bus.NewID()
	}
	h.caller.SessionID = id
	return nil
}

// displaceOthers marks the other live leases on the agent's id as lapsed, so that their processes resume after this one leaves.
func (h *handler) displaceOthers(t *bus.Tx) error {
	leases, err := t.Leases().OfAgent(h.caller.AgentID)
	if err != nil {
		return err
	}
	for _, lease := range leases {
		if lease.ID == h.request.LeaseID || lease.Lapse != nil {
			continue
		}
		snapshot, err := snapshotSession(t, lease)
		if err != nil {
			return err
		}
		markLapsed(t, lease, snapshot)
		if snapshot != nil && len(snapshot.Claims) > 0 {
			h.addNote(t, "You have taken over this id from another process, with its file claims. Release those that you do not need.")
		}
	}
	return nil
}

// resume restores a lapsed session's settings, channels and watches.
// It does not restore the claims, because other agents may have edited those files since.
func (h *handler) resume(t *bus.Tx, snapshot *store.Lapse) error {
	if h.caller.Token != nil {
		snapshot.Settings.ProfileSlug = "" // the agent keeps its profile anyway, unless a newer token has taken it away
	}
	if err := h.openSession(t, &snapshot.Settings); err != nil {
		return err
	}
	wasNotMember := func(channelID string) bool { return !slices.Contains(snapshot.Channels, channelID) }
	if err := t.LeaveWhere(h.caller.AgentID, wasNotMember); err != nil {
		return err
	}
	for _, id := range snapshot.Channels {
		h.tryOperation(t, "join_channel", abi.JoinChannelInput{ChannelID: id})
	}
	for _, watch := range snapshot.Watches {
		h.tryOperation(t, "watch", watch)
	}
	h.addNote(t, "Your session lapsed, while the machine slept or another process had your id, and has been started again. "+
		"You may have missed mail.")
	if len(snapshot.Claims) > 0 {
		h.addNote(t, "Your file claims were released: lostClaims lists them. Claim again those that you still need.")
		t.After(func() { h.answer.Notice.LostClaims = snapshot.Claims })
	}
	return nil
}

// tryOperation applies an operation and ignores a refusal, so that what the grant no longer covers is not restored.
// A store error is not lost, since the transaction keeps it and fails with it.
func (h *handler) tryOperation(t *bus.Tx, op string, input any) {
	operation, err := ops.Parse(op, shape.Encode(input))
	if err != nil {
		return
	}
	_ = t.Atomic(func() error {
		_, err := h.Dispatcher.Apply(t, h.caller, operation)
		return err
	})
}

// leave deletes the lease, and ends its session unless that has already lapsed.
func (h *handler) leave(t *bus.Tx) error {
	lease, err := t.Leases().Get(h.request.LeaseID)
	if err != nil || lease == nil {
		return err
	}
	t.Leases().Delete(lease.ID)
	if lease.Lapse != nil {
		return nil
	}
	_, err = endSession(t, *lease, "signed off")
	return err
}
