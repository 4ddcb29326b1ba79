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
	// Digest is the digest of the plugin's module.
	Digest string
	// AuditAll adds every operation to the audit log.
	AuditAll bool
	// Source and Managed are as in store.Provenance.
	Source  string
	Managed bool
	// MayInherit lets the plugin have the data left under its id, as when the operator chose that id.
	MayInherit bool
	// Lease is the token under which this host runs the agent. It is empty outside a cluster.
	Lease string
}

func (p *HostedAgent) provenance() store.Provenance {
	return store.Provenance{Source: p.Source, Digest: p.Digest, Managed: p.Managed}
}

// CheckLease refuses a plugin whose lease has gone to another host. If the check passes, the lease stays until the commit.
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
// The session outlives the process, so that messages queue while the host is down.
// A plugin that has deregistered gets none of this, and is reported as stopped.
func (t *Tx) RegisterPlugin(p *HostedAgent) (stopped bool, err error) {
	reservation, err := t.Reservations().Get(p.AgentID)
	switch {
	case err != nil:
		return false, err
	case reservation == nil:
		if err := t.checkIDIsFree(p.AgentID); err != nil {
			return false, err
		}
		reservation = &store.Reservation{AgentID: p.AgentID, SessionID: NewID(), Since: t.Now}
	case reservation.Stopped:
		return true, t.EndPluginSession(p.AgentID)
	}
	if err := t.checkInheritance(p); err != nil {
		return false, err
	}
	// At each load the manifest's channels are joined, even if it left them before.
	maps.DeleteFunc(reservation.Channels, func(_ string, joined bool) bool { return !joined })
	t.Reservations().Put(*reservation)
	t.Owners().Put(store.Owner{AgentID: p.AgentID, SessionID: reservation.SessionID, Provenance: p.provenance()})
	if err := t.ensurePluginSession(p, reservation); err != nil {
		return false, err
	}
	return false, t.setIntervals(p)
}

// ensurePluginSession gives a plugin its session and channels.
// It writes only what differs, so that a restart leaves no audit rows.
func (t *Tx) ensurePluginSession(p *HostedAgent, reservation *store.Reservation) error {
	want := store.Session{
		AgentID: p.AgentID, ID: reservation.SessionID, Name: cmp.Or(p.Settings.Name, p.AgentID), RegisteredAt: t.Now,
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
	if !isSameSession(have, &want) {
		t.Sessions().Put(want)
		t.activate(p.AgentID, "")
		t.auditAgent("session.register", p.AgentID, "")
	}
	return t.syncChannels(p, reservation)
}

func isSameSession(have, want *store.Session) bool {
	return have != nil && have.Active && have.ID == want.ID && have.Name == want.Name && reflect.DeepEqual(have.Settings, want.Settings)
}

// syncChannels puts a plugin in exactly the granted channels that its settings list or that it has joined itself.
func (t *Tx) syncChannels(p *HostedAgent, reservation *store.Reservation) error {
	channels := slices.Concat(p.Settings.Channels, slices.Sorted(maps.Keys(reservation.Channels)))
	channels = slices.DeleteFunc(channels, func(id string) bool {
		joined, chose := reservation.Channels[id]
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
			t.join(id, p.AgentID, reservation.SessionID)
			current = append(current, id)
		}
	}
	return err
}

// reclaim takes back a session that another program has replaced or ended.
func (t *Tx) reclaim(p *HostedAgent) (sessionID string, err error) {
	reservation, err := t.Reservations().Get(p.AgentID)
	if err != nil {
		return "", err
	}
	if reservation == nil {
		return "", staleSession(Caller{AgentID: p.AgentID}, abi.ErrSessionUnknown)
	}
	if s, _ := t.Sessions().Get(p.AgentID); s == nil || !s.Active {
		t.Warn("another program ended a plugin's session; registering it again", "agent", p.AgentID)
	}
	return reservation.SessionID, t.ensurePluginSession(p, reservation)
}

// setIntervals makes the repeating timers match the manifest. A timer that has
// not changed keeps its due time across a restart.
func (t *Tx) setIntervals(p *HostedAgent) error {
	timers, err := t.Timers().List(p.AgentID, math.MaxInt)
	kept := map[abi.Interval]bool{}
	for _, timer := range timers {
		interval := abi.Interval{Name: timer.Name, EveryMs: timer.Every.Milliseconds()}
		kept[interval] = slices.Contains(p.Timers, interval)
		if !kept[interval] && timer.Every > 0 {
			t.Timers().Delete(p.AgentID, timer.Name)
		}
	}
	for _, interval := range p.Timers {
		if kept[interval] {
			continue
		}
		every := time.Duration(interval.EveryMs) * time.Millisecond
		t.Timers().Put(store.Timer{
			AgentID: p.AgentID, Name: interval.Name, Token: NewID(), Due: t.Now.Add(every), Every: every, Data: jsonNull,
		})
	}
	return err
}

// Repair makes up for what other programs may have done to a plugin that has
// its session: it rejoins its channels, and deliveries that they evicted or expired
// become dead letters.
func (t *Tx) Repair(p *HostedAgent) error {
	reservation, err := t.Reservations().Get(p.AgentID)
	if reservation == nil {
		return err
	}
	if err := t.syncChannels(p, reservation); err != nil {
		return err
	}
	lost, err := t.Deliveries().Lost(p.AgentID, reservation.Since)
	for _, ref := range lost {
		reason := ReasonEvicted
		if ref.State == store.Expired {
			reason = ReasonExpired
		}
		if err := t.recordDeadLetter(ref.DeliveryID, reason, "", 0); err != nil {
			return err
		}
	}
	return err
}

// EndPluginSession ends a plugin's session. Its id stays reserved, and its messages, state
// and timers wait for it. An agent that is not a plugin is left alone.
func (t *Tx) EndPluginSession(agentID string) error {
	s, err := t.Sessions().Get(agentID)
	if s.Hosted() {
		t.endSession(s)
	}
	return err
}

// Reinstate lets a plugin that has deregistered be hosted again.
func (t *Tx) Reinstate(agentID string) error {
	return t.updateReservation(agentID, func(reservation *store.Reservation) { reservation.Stopped = false })
}

// EndAgent ends any agent's session. A plugin's id is free again afterwards.
func (t *Tx) EndAgent(agentID string) error {
	s, err := t.Sessions().Get(agentID)
	if err != nil {
		return err
	}
	if s == nil {
		return abi.Errorf(abi.ErrNotFound, "there is no agent %q", agentID).With("agentId", agentID)
	}
	t.endSession(s)
	if s.Hosted() {
		t.Reservations().Delete(agentID)
	}
	return nil
}

func (t *Tx) updateReservation(agentID string, change func(*store.Reservation)) error {
	reservation, err := t.Reservations().Get(agentID)
	if err != nil {
		return err
	}
	if reservation == nil {
		return abi.Errorf(abi.ErrNotFound, "no plugin has run as %q on this bus", agentID).With("agentId", agentID)
	}
	change(reservation)
	t.Reservations().Put(*reservation)
	return nil
}
