package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/macp-host/macp-host/host/internal/plugin/catalog"
)

// Reload runs a candidate in place of whatever its entry runs now. Messages, state and timers carry over. If the
// candidate cannot run, the running version goes on and kept is true, unless the candidate's settings revoke anything.
//
// The new version is compiled first. It starts only when the old one has
// finished its call: an agent has one call at a time, and on_start is one.
func (m *Manager) Reload(ctx context.Context, candidate Candidate) (kept bool, err error) {
	// Once the old version is stopped, only a shutdown may cut this short.
	ctx, done, err := m.beginChange(context.WithoutCancel(ctx))
	if err != nil {
		return false, err
	}
	defer done()
	next := m.newVersion(candidate)
	running := m.runningVersion(next.ID)
	if next.Off != nil || running == nil {
		return false, m.loadAnew(ctx, next, candidate)
	}
	revoked := running.revokedBy(next, m.options.Project)
	err = next.Err
	if err == nil {
		err = m.prepare(ctx, next)
	}
	if err == nil {
		err = m.swap(ctx, next, revoked == "")
	}
	if err == nil {
		return false, nil
	}
	// What the operator has added to a guard is refused until a version covers it.
	if !next.OnTrial && next.Entry.Permissions != nil {
		err = errors.Join(err, m.options.Ops.Guards.Widen(ctx, next.guard))
	}
	if revoked != "" {
		err = fmt.Errorf("its last version was stopped, since it may no longer %s, and this one cannot run: %w", revoked, err)
		return false, errors.Join(fmt.Errorf("plugin %s: %w", next.ID, err), next.release(), m.stopRevoked(ctx, running, next, err))
	}
	m.log.Error("a plugin was not reloaded, and runs as it was", "plugin", next.ID, "reason", err)
	m.mu.Lock()
	running.failedReload = &FailedReload{Fingerprint: next.Fingerprint, Err: err}
	m.mu.Unlock()
	return true, errors.Join(err, next.release())
}

// loadAnew reloads an entry that does not run now, or is not to run.
func (m *Manager) loadAnew(ctx context.Context, v *version, candidate Candidate) error {
	ids, err := m.unload(ctx, v.ID, v.Off != nil)
	if err != nil {
		return err
	}
	if err := m.endSessionsOfDropped(ctx, without(ids, v.agents)); err != nil {
		return err
	}
	return m.Load(ctx, candidate)
}

// runningVersion returns nil if none of the entry's agents is running.
func (m *Manager) runningVersion(entryID string) *version {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, a := range m.agents {
		if a.version.ID == entryID && a.state == Running {
			return a.version
		}
	}
	return nil
}

// revokedBy names something that this version may do and that the next one's settings or manifest no longer allow.
func (v *version) revokedBy(next *version, project string) string {
	// An entry with a fault still says what it grants.
	allowed, _ := catalog.Resolve(v.Plugin.Manifest, next.Entry, project)
	sameModule := v.agents[0].spec.Digest == next.agents[0].spec.Digest
	approvalWithdrawn := next.NoApproval || sameModule && !next.Approved
	for _, request := range allowed.Requests {
		if approvalWithdrawn || !sameModule && !slices.Contains(v.resolved.Requests, request) {
			return request
		}
	}
	if revoked := v.resolved.Beyond(&allowed); revoked != "" {
		return revoked
	}
	// An update that is undone brings the last manifest back, and a manifest that cannot be read says nothing.
	if next.OnTrial || next.Plugin.Manifest.Entry == "" {
		return ""
	}
	return v.resolved.GrantBeyond(&next.resolved)
}

// stopRevoked fails a running version that has more than the next one's settings allow. Its call finishes first.
func (m *Manager) stopRevoked(ctx context.Context, v, next *version, cause error) error {
	agents, _, err := m.markStopping(v.ID)
	if err != nil {
		return err
	}
	m.scheduler.Remove(max(m.options.Grace, v.callTimeout()), idsOf(agents)...)
	m.fail(ctx, v, agents, cause)
	m.scheduler.Withdraw(v.ID)
	m.mu.Lock()
	defer m.mu.Unlock()
	// The failure is that of the next settings. Without its module, only a load under those can start it again.
	v.Fingerprint = next.Fingerprint
	v.failedReload = nil
	for _, a := range agents {
		a.spec.Module = nil
	}
	return nil
}

// without returns the ids that are none of the agents'.
func without(ids []string, agents []*agent) []string {
	excluded := map[string]bool{}
	for _, a := range agents {
		excluded[a.spec.AgentID] = true
	}
	return slices.DeleteFunc(ids, func(id string) bool { return excluded[id] })
}
