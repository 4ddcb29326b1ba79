package workspace

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/jstext"
)

// SetUpPlugin gives a plugin that has its session the profile and the watches that it
// declares. Its own watches stay, unless its grant no longer covers them: other
// processes send notices too, and know nothing of grants.
func SetUpPlugin(t *bus.Tx, p *bus.HostedAgent) error {
	s, err := t.Sessions().Get(p.AgentID)
	if err != nil {
		return err
	}
	c := bus.Caller{Kind: bus.OperatorCaller, AgentID: p.AgentID, SessionID: s.ID}
	changed, err := assignProfile(t, c, p.Settings)
	if err != nil {
		return err
	}
	if err := dropWatches(t, p, changed); err != nil {
		return err
	}
	for i, in := range p.Watches {
		if in.OwnProfile && p.Settings.ProfileSlug == "" {
			return invalid("ownProfile", "in watches[%d] needs agent.profileSlug", i)
		}
		if _, err := setWatch(t, c, in, true); err != nil {
			if refusal, ok := errors.AsType[*abi.Error](err); ok {
				refusal.Message = fmt.Sprintf("watches[%d]: %s", i, refusal.Message)
			}
			return err
		}
	}
	return nil
}

// assignProfile creates a profile that is missing, so that the order in which
// plugins start does not matter.
func assignProfile(t *bus.Tx, c bus.Caller, agent abi.AgentSettings) (changed bool, err error) {
	slug := jstext.Fold(agent.ProfileSlug)
	if profile, err := t.Profiles().Get(slug); err != nil {
		return false, err
	} else if profile == nil && slug != "" {
		_, _ = RegisterProfile(t, c, &abi.RegisterProfileInput{Slug: slug, Name: slug, Role: cmp.Or(agent.Role, bus.DefaultRole)})
	}
	status, err := t.StatusOf(c.AgentID)
	changed = status.ProfileSlug != slug
	if changed {
		status.ProfileSlug = slug
		status.ChangedAt = t.Now
		t.Statuses().Put(status)
	}
	return changed, err
}

func dropWatches(t *bus.Tx, p *bus.HostedAgent, profileChanged bool) error {
	stillDeclared := func(w store.Watch) bool {
		// A watch that is set again brings the new profile's backlog.
		return (!profileChanged || !w.OwnProfile) && slices.ContainsFunc(p.Watches, func(in abi.WatchInput) bool {
			in, _ = normalizeWatch(in)
			return in.WatchID == w.WatchID
		})
	}
	own, err := t.Watches().OfAgent(p.AgentID)
	for _, w := range own {
		if !Allows(&p.Grant, Watched[w.Kind], Read) || w.Declared && !stillDeclared(w) {
			t.Watches().Delete(p.AgentID, w.WatchID)
		}
	}
	return err
}

// RestrictToGrant ends an agent's watches that a grant does not cover, and takes away any profile other than profileSlug.
func RestrictToGrant(t *bus.Tx, agentID string, grant *abi.Permissions, profileSlug string) error {
	status, _ := t.Statuses().Get(agentID) // errors are sticky
	if status != nil && status.ProfileSlug != "" && jstext.Fold(status.ProfileSlug) != profileSlug {
		status.ProfileSlug = ""
		status.ChangedAt = t.Now
		t.Statuses().Put(*status)
	}
	return dropWatches(t, &bus.HostedAgent{AgentID: agentID, Grant: *grant}, false)
}
