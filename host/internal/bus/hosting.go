package bus

import (
	"cmp"
	"maps"
	"math"
	"reflect"
	"slices"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/glob"
)

// hostedMaxPending is the size of a plugin's queue unless its settings give one.
const hostedMaxPending = 10_000

// HostedAgent is what the bus knows of an agent that the host runs.
type HostedAgent struct {
	AgentID  string
	Settings abi.AgentSettings
	Grant    abi.Permissions
	Timers   []abi.Interval
	Watches  []abi.WatchInput
	// StorageBytes is limits.stateMB.
	StorageBytes int64
	// Digest is that of its module. AuditAll has every operation recorded.
	Digest   string
	AuditAll bool
	// Source and Managed are those of store.Origin.
	Source  string
	Managed bool
	// MayInherit lets it have whatever its id holds, as when the operator chose that id.
	MayInherit bool
	// Lease is the token under which this host runs it. It is empty with no cluster.
	Lease string
}

// CheckLease refuses a plugin whose lease has gone to another host. Once it has passed, the lease stays until the commit.
func (t *Tx) CheckLease(p *HostedAgent) error {
	if p.Lease == "" {
		return nil
	}
	s, err := t.Sessions().Get(p.AgentID)
	if s != nil && s.Lease != p.Lease {
		return storeFailure{abi.Errorf(abi.ErrUnavailable, "this host has lost the lease of %q", p.AgentID)}
	}
	return err
}

// RegisterPlugin reserves the plugin's id and gives it its session, channels and timers.
// The session outlives the process, so that mail queues while the host is down.
// A plugin that has deregistered gets none of this, and is reported as stopped.
func (t *Tx) RegisterPlugin(p *HostedAgent) (stopped bool, err error) {
	h, err := t.Reservations().Get(p.AgentID)
	switch {
	case err != nil:
		return false, err
	case h == nil:
		if err := t.vacant(p.AgentID); err != nil {
			return false, err
		}
		h = &store.Reservation{AgentID: p.AgentID, SessionID: NewID(), Since: t.Now}
	case h.Stopped:
		return true, t.EndPluginSession(p.AgentID)
	}
	if err := t.mayInherit(p); err != nil {
		return false, err
	}
	// At each load the manifest's channels are joined, even if it left them before.
	maps.DeleteFunc(h.Channels, func(_ string, joined bool) bool { return !joined })
	t.Reservations().Put(*h)
	t.Owners().Put(store.Owner{AgentID: p.AgentID, SessionID: h.SessionID, Origin: store.Origin{Source: p.Source, Digest: p.Digest, Managed: p.Managed}})
	if err := t.seat(p, h); err != nil {
		return false, err
	}
	return false, t.setIntervals(p)
}

// seat writes only what differs, so that a restart leaves no audit rows.
func (t *Tx) seat(p *HostedAgent, h *store.Reservation) error {
	want := store.Session{
		AgentID: p.AgentID, ID: h.SessionID, Name: cmp.Or(p.Settings.Name, p.AgentID), RegisteredAt: t.Now,
		Settings: store.Settings{
			Role:            cmp.Or(p.Settings.Role, DefaultRole),
			InterestTags:    append([]string{}, p.Settings.InterestTags...),
			MaxPending:      cmp.Or(p.Settings.MaxPendingMessages, hostedMaxPending),
			MaxContextBytes: store.DefaultContextBytes,
		},
	}
	have, err := t.Sessions().Get(p.AgentID)
	if err != nil {
		return err
	}
	if have != nil && have.Active && have.ID != want.ID {
		t.Warn("another program holds a plugin's session; registering it again", "agent", p.AgentID)
		t.Channels().LeaveAll(p.AgentID)
	}
	if have == nil || !have.Active || have.ID != want.ID || have.Name != want.Name || !reflect.DeepEqual(have.Settings, want.Settings) {
		t.Sessions().Put(want)
		t.activate(p.AgentID, "")
		t.auditAgent("session.register", p.AgentID, "")
	}
	return t.seatInChannels(p, h)
}

func (t *Tx) seatInChannels(p *HostedAgent, h *store.Reservation) error {
	channels := slices.Concat(p.Settings.Channels, slices.Sorted(maps.Keys(h.Channels)))
	channels = slices.DeleteFunc(channels, func(id string) bool {
		joined, chose := h.Channels[id]
		return chose && !joined || !glob.Covers(p.Grant.Channels, id)
	})
	current, err := t.Channels().OfAgent(p.AgentID)
	for _, id := range current {
		if !slices.Contains(channels, id) {
			t.leave(id, p.AgentID)
		}
	}
	for _, id := range channels {
		if !slices.Contains(current, id) {
			t.join(id, p.AgentID, h.SessionID)
			current = append(current, id)
		}
	}
	return err
}

// reclaim takes back a session that another program has replaced or ended.
func (t *Tx) reclaim(p *HostedAgent) (sessionID string, err error) {
	h, err := t.Reservations().Get(p.AgentID)
	if h == nil {
		return "", cmp.Or(err, staleSession(Caller{AgentID: p.AgentID}, abi.ErrSessionUnknown))
	}
	if s, _ := t.Sessions().Get(p.AgentID); s == nil || !s.Active {
		t.Warn("another program ended a plugin's session; registering it again", "agent", p.AgentID)
	}
	return h.SessionID, t.seat(p, h)
}

// setIntervals makes the repeating timers those of the manifest. One that has
// not changed keeps its place across a restart.
func (t *Tx) setIntervals(p *HostedAgent) error {
	timers, err := t.Timers().List(p.AgentID, math.MaxInt)
	kept := map[abi.Interval]bool{}
	for _, timer := range timers {
		interval := abi.Interval{Name: timer.Name, EveryMs: timer.Every.Milliseconds()}
		if kept[interval] = slices.Contains(p.Timers, interval); !kept[interval] && timer.Every > 0 {
			t.Timers().Delete(p.AgentID, timer.Name)
		}
	}
	for _, interval := range p.Timers {
		if every := time.Duration(interval.EveryMs) * time.Millisecond; !kept[interval] {
			t.Timers().Put(store.Timer{AgentID: p.AgentID, Name: interval.Name, Token: NewID(), Due: t.Now.Add(every), Every: every, Data: jsonNull})
		}
	}
	return err
}

// Repair makes up for what other programs may have done to a plugin that has
// its session: it rejoins its channels, and mail that they evicted or expired
// becomes dead letters.
func (t *Tx) Repair(p *HostedAgent) error {
	h, err := t.Reservations().Get(p.AgentID)
	if h == nil {
		return err
	}
	if err := t.seatInChannels(p, h); err != nil {
		return err
	}
	lost, err := t.Deliveries().Lost(p.AgentID, h.Since)
	for _, ref := range lost {
		reason := ReasonEvicted
		if ref.State == store.Expired {
			reason = ReasonExpired
		}
		if err := t.bury(ref.DeliveryID, reason, "", 0); err != nil {
			return err
		}
	}
	return err
}

// EndPluginSession ends a plugin's session. Its id stays reserved, and its mail, state
// and timers wait for it. An agent that is no plugin is left alone.
func (t *Tx) EndPluginSession(agentID string) error {
	s, err := t.Sessions().Get(agentID)
	if s.Hosted() {
		t.endSession(s)
	}
	return err
}

// Reinstate lets a plugin that has deregistered be hosted again.
func (t *Tx) Reinstate(agentID string) error {
	return t.updateHosted(agentID, func(h *store.Reservation) { h.Stopped = false })
}

// EndAgent ends any agent's session. A plugin's id is free again afterwards.
func (t *Tx) EndAgent(agentID string) error {
	s, err := t.Sessions().Get(agentID)
	if s == nil {
		return cmp.Or(err, error(abi.Errorf(abi.ErrNotFound, "there is no agent %q", agentID).With("agentId", agentID)))
	}
	t.endSession(s)
	if s.Hosted() {
		t.Reservations().Delete(agentID)
	}
	return nil
}

func (t *Tx) updateHosted(agentID string, change func(*store.Reservation)) error {
	h, err := t.Reservations().Get(agentID)
	if h == nil {
		return cmp.Or(err, error(abi.Errorf(abi.ErrNotFound, "no plugin has run as %q on this bus", agentID).With("agentId", agentID)))
	}
	change(h)
	t.Reservations().Put(*h)
	return nil
}
