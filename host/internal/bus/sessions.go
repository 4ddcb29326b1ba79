package bus

import (
	"cmp"
	"slices"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/glob"
	"github.com/macp-host/macp-host/internal/jstext"
)

// OperatorID is the agent that a person at the command line acts as.
const OperatorID = "operator"

// DefaultRole is the role of an agent that names none.
const DefaultRole = "participant"

func defaultSettings(agentID string) store.Settings {
	s := store.Settings{Role: DefaultRole, MaxPending: store.DefaultMaxPending, MaxContextBytes: store.DefaultContextBytes}
	if agentID == OperatorID {
		// Nobody polls for the answers to "send", and they must not block plugins.
		s.MaxPending = hostedMaxPending
	}
	return s
}

// Register implements register.
func (t *Tx) Register(c Caller, in *abi.RegisterInput) (result abi.RegisterResult, err error) {
	s, err := t.Sessions().Get(c.AgentID)
	if err != nil {
		return result, err
	}
	slug, err := t.chooseProfile(c, jstext.Fold(in.ProfileSlug))
	switch {
	case err != nil:
		return result, err
	case c.Call != nil:
		changed := *s
		changed.InterestTags = in.InterestTags
		t.Sessions().Put(changed)
		t.activate(c.AgentID, slug)
	case c.SessionID != "" && s != nil && s.ID != c.SessionID:
		return result, staleSession(c, abi.ErrSessionUnknown)
	default:
		if c.SessionID == "" || c.NewSession {
			c.SessionID = NewID()
			t.Watches().DeleteAll(c.AgentID)
		}
		t.startSession(c, cmp.Or(in.Name, c.AgentID), slug, settingsOf(in))
	}
	result = abi.RegisterResult{AgentID: c.AgentID, SessionID: c.SessionID, Status: abi.AgentActive}
	if slug != "" {
		result.ProfileSlug = &slug
	}
	return result, nil
}

// OpenSession starts the caller's session, under the id that it names, in place of any other.
func (t *Tx) OpenSession(c Caller, in *abi.RegisterInput) error {
	slug, err := t.chooseProfile(c, jstext.Fold(in.ProfileSlug))
	if err == nil {
		t.Watches().DeleteAll(c.AgentID)
		t.startSession(c, cmp.Or(in.Name, c.AgentID), slug, settingsOf(in))
	}
	return err
}

func settingsOf(in *abi.RegisterInput) store.Settings {
	return store.Settings{
		Role:            in.Role,
		InterestTags:    in.InterestTags,
		MaxPending:      in.MaxPendingMessages,
		MaxContextBytes: in.MaxContextBytes,
	}
}

// chooseProfile returns the profile that an agent has after asking for one, or for none.
func (t *Tx) chooseProfile(c Caller, slug string) (string, error) {
	status, err := t.StatusOf(c.AgentID)
	if current := jstext.Fold(status.ProfileSlug); err != nil || slug == "" || slug == current {
		return current, err
	}
	if c.Call != nil {
		return "", abi.Errorf(abi.ErrForbidden, "a plugin's profile is agent.profileSlug in its manifest or its entry").
			With("field", "profileSlug")
	}
	if c.Token != nil && slug != c.Token.ProfileSlug {
		return "", abi.Errorf(abi.ErrForbidden, "the token is not for the profile %q", slug).With("field", "profileSlug")
	}
	profile, err := t.Profiles().Get(slug)
	if profile == nil && err == nil {
		err = abi.Errorf(abi.ErrNotFound, "there is no profile %q; register_profile creates it", slug).
			With("field", "profileSlug").With("profileSlug", slug)
	}
	return slug, err
}

// StatusOf returns an agent's status. An agent that has no row is active, with no profile.
func (t *Tx) StatusOf(agentID string) (store.Status, error) {
	status, err := t.Statuses().Get(agentID)
	return *cmp.Or(status, &store.Status{AgentID: agentID, Status: abi.AgentActive}), err
}

// activate is a step of every registration. With no slug, the profile stays.
func (t *Tx) activate(agentID, slug string) {
	status, _ := t.StatusOf(agentID) // errors are sticky
	slug = cmp.Or(slug, status.ProfileSlug)
	t.Statuses().Put(store.Status{AgentID: agentID, Status: abi.AgentActive, ProfileSlug: slug, ChangedAt: t.Now})
}

func (t *Tx) startSession(c Caller, name, slug string, settings store.Settings) {
	t.Channels().LeaveAll(c.AgentID)
	t.Sessions().Put(store.Session{AgentID: c.AgentID, ID: c.SessionID, Name: name, RegisteredAt: t.Now, Settings: settings})
	t.activate(c.AgentID, slug)
	t.auditAgent("session.register", c.AgentID, "")
	// The operator does not poll, so a channel's messages would only pile up.
	if c.DefaultChannel != "" && c.AgentID != OperatorID && (c.IsOperator() || glob.Covers(c.Grant.Channels, c.DefaultChannel)) {
		t.join(c.DefaultChannel, c.AgentID, c.SessionID)
	}
}

// Deregister implements deregister.
func (t *Tx) Deregister(c Caller, _ *abi.Empty) (result abi.DeregisterResult, err error) {
	s, err := t.Sessions().Get(c.AgentID)
	switch {
	case err != nil:
		return result, err
	case s == nil || s.ID != c.SessionID:
		return result, staleSession(c, abi.ErrSessionUnknown)
	case c.Call != nil:
		// The session lasts until the call's outcomes have committed.
		t.After(func() { c.Call.Stopped = true })
		err = t.updateReservation(c.AgentID, func(r *store.Reservation) { r.Stopped = true })
	default:
		t.endSession(s)
	}
	return abi.DeregisterResult{AgentID: c.AgentID, SessionID: c.SessionID}, err
}

func (t *Tx) endSession(s *store.Session) {
	if s != nil && s.Active {
		t.Channels().LeaveAll(s.AgentID)
		t.Watches().DeleteAll(s.AgentID)
		t.Sessions().End(s.AgentID)
		t.auditAgent("session.deregister", s.AgentID, "")
	}
}

// JoinChannel implements join_channel.
func (t *Tx) JoinChannel(c Caller, in *abi.JoinChannelInput) (result abi.JoinChannelResult, err error) {
	if _, err := t.ActiveSession(c, abi.ErrSessionUnknown); err != nil {
		return result, err
	}
	t.join(in.ChannelID, c.AgentID, c.SessionID)
	if c.Call != nil {
		if err := t.updateReservation(c.AgentID, func(r *store.Reservation) { r.Channels[in.ChannelID] = true }); err != nil {
			return result, err
		}
	}
	members, err := t.Channels().Members(in.ChannelID)
	return abi.JoinChannelResult{ChannelID: in.ChannelID, PeerAgentIDs: without(members, c.AgentID)}, err
}

func (t *Tx) join(channelID, agentID, sessionID string) {
	t.Channels().Join(channelID, agentID, sessionID, t.Now)
	t.auditAgent("channel.join", agentID, channelID)
}

// LeaveChannel implements leave_channel.
func (t *Tx) LeaveChannel(c Caller, in *abi.LeaveChannelInput) (result abi.LeaveChannelResult, err error) {
	if _, err := t.ActiveSession(c, abi.ErrSessionUnknown); err != nil {
		return result, err
	}
	t.leave(in.ChannelID, c.AgentID)
	if c.Call != nil {
		err = t.updateReservation(c.AgentID, func(r *store.Reservation) { r.Channels[in.ChannelID] = false })
	}
	return abi.LeaveChannelResult{ChannelID: in.ChannelID}, err
}

// LeaveWhere takes an agent out of some of its channels.
func (t *Tx) LeaveWhere(agentID string, leaves func(channelID string) bool) error {
	channels, err := t.Channels().OfAgent(agentID)
	for _, id := range channels {
		if leaves(id) {
			t.leave(id, agentID)
		}
	}
	return err
}

func (t *Tx) leave(channelID, agentID string) {
	t.Channels().Leave(channelID, agentID)
	t.auditAgent("channel.leave", agentID, channelID)
}

func without(list []string, item string) []string {
	return slices.DeleteFunc(list, func(s string) bool { return s == item })
}
