package lifecycle

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/agent/scheduler"
	"github.com/macp-host/macp-host/host/internal/ops"
	"github.com/macp-host/macp-host/host/internal/plugin/catalog"
)

// AgentStatus describes one agent of a plugin that this host has loaded.
type AgentStatus struct {
	AgentID string `json:"agentId"`
	// Entry is the plugin's name in the configuration, which its replicas share.
	Entry   string `json:"entry"`
	Plugin  string `json:"plugin"`
	Digest  string `json:"digest"`
	Version string `json:"version,omitzero"`
	Path    string `json:"path"`
	State   State  `json:"state"`
	Reason  string `json:"reason,omitzero"`
	// Fix is what to do about the reason.
	Fix string `json:"fix,omitzero"`
	// Resident reports that the agent holds an instance.
	Resident bool `json:"resident"`
	// BusyMs is how long it has been in its present call.
	BusyMs int64 `json:"busyMs,omitzero"`
	// RunsOn is the host that runs an agent which is on standby here.
	RunsOn string `json:"runsOn,omitzero"`
}

// Agents lists the agents of the plugins that this host has loaded, by id.
func (m *Manager) Agents() (agents []AgentStatus) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, id := range slices.Sorted(maps.Keys(m.agents)) {
		agents = append(agents, m.statusOf(m.agents[id]))
	}
	return agents
}

// statusOf is called with mu held.
func (m *Manager) statusOf(a *agent) AgentStatus {
	plugin := &a.version.Plugin
	status := AgentStatus{
		AgentID: a.spec.AgentID,
		Entry:   a.version.ID,
		Plugin:  plugin.Manifest.ID,
		Digest:  a.spec.Digest,
		Version: plugin.Manifest.Version,
		Path:    plugin.Path,
		State:   a.state,
	}
	if a.cause != nil {
		status.Reason, status.Fix = catalog.Explain(a.cause)
	}
	if a.state != Running {
		return status
	}
	activity, found := m.scheduler.Activity(status.AgentID)
	status.Resident = activity.Resident
	status.BusyMs = activity.Busy.Milliseconds()
	status.RunsOn = activity.Host
	switch {
	case !found:
		status.State = Stopped
		status.Reason = ops.Closing().Message
	case activity.Deregistered:
		status.State = Stopped
		status.Reason, status.Fix = catalog.Explain(errDeregistered(status.AgentID))
	case activity.PausedBecause != "":
		status.State = Paused
		status.Reason = activity.PausedBecause
	case activity.Standby:
		status.State = Standby
	}
	return status
}

// EntryStatus describes an entry that this host has loaded.
type EntryStatus struct {
	// Agents is by id, and not empty.
	Agents []AgentStatus
	// Fingerprint is that of the candidate that is loaded.
	Fingerprint [32]byte
	// FailedReload is nil unless a reload has failed since then, and left this version running.
	FailedReload *FailedReload
}

// FailedReload is a candidate that could not replace the running version.
type FailedReload struct {
	Fingerprint [32]byte
	Err         error
}

// Entries returns the entries that this host has loaded, by name.
func (m *Manager) Entries() map[string]EntryStatus {
	m.mu.Lock()
	defer m.mu.Unlock()
	entries := map[string]EntryStatus{}
	for _, id := range slices.Sorted(maps.Keys(m.agents)) {
		a := m.agents[id]
		entries[a.version.ID] = EntryStatus{
			Agents:       append(entries[a.version.ID].Agents, m.statusOf(a)),
			Fingerprint:  a.version.Fingerprint,
			FailedReload: a.version.failedReload,
		}
	}
	return entries
}

// Any reports whether the state of any of the entry's agents passes a test.
func (e EntryStatus) Any(test func(State) bool) bool {
	return slices.ContainsFunc(e.Agents, func(a AgentStatus) bool { return test(a.State) })
}

// Worst returns the entry's first agent that is neither running nor on standby, or else the first that is running.
func (e EntryStatus) Worst() AgentStatus {
	health := func(a AgentStatus) int { return slices.Index([]State{Running, Standby}, a.State) }
	return slices.MinFunc(e.Agents, func(a, b AgentStatus) int { return cmp.Compare(health(a), health(b)) })
}

// Usage returns what an agent has used on this host.
func (m *Manager) Usage(agentID string) scheduler.Usage { return m.scheduler.Usage(agentID) }

// Resolved returns the grant and the limits that an agent was loaded with.
func (m *Manager) Resolved(agentID string) (catalog.Resolved, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	a := m.agents[agentID]
	if a == nil {
		return catalog.Resolved{}, abi.Errorf(abi.ErrNotFound, "the host has not loaded a plugin %.256q", agentID)
	}
	return a.version.resolved, nil
}

// IsLoaded reports whether this host has loaded the plugin of an agent.
func (m *Manager) IsLoaded(agentID string) bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.agents[agentID] != nil
}

// Serving reports whether the bus has a host, which may be another process.
func (m *Manager) Serving() bool { return m.options.Ownership.HasHost() }

// Serves reports whether any host may have loaded the plugin of an agent. Another process that holds the file may have any.
func (m *Manager) Serves(agentID string) bool {
	return m.IsLoaded(agentID) || m.cluster.RunsElsewhere(agentID) || m.options.Ownership.CheckNoOtherHolder() != nil
}

// Seatable lists the agents of an entry, or the agent with that id, that can take a seat in a run.
func (m *Manager) Seatable(name string) (agentIDs []string, err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	err = abi.Errorf(abi.ErrNotFound, "no plugin %q is loaded", name)
	for id, a := range m.agents {
		if id != name && a.version.ID != name {
			continue
		}
		switch status := m.statusOf(a); {
		case status.State == Failed, status.State == Disabled, status.State == Stopped:
			why := strings.TrimSuffix(status.Reason+"; "+status.Fix, "; ")
			err = abi.Errorf(abi.ErrWrongState, "plugin %s is %s: %s", name, status.State, why)
		case !a.spec.Grant.Runs:
			const format = "plugin %s may not take part in runs; it needs permissions.runs: true, in its manifest or its entry"
			err = abi.Errorf(abi.ErrWrongState, format, name)
		default:
			agentIDs = append(agentIDs, id)
		}
	}
	if agentIDs == nil {
		agentIDs = m.cluster.Seatable(name)
	}
	if agentIDs == nil {
		return nil, err
	}
	slices.Sort(agentIDs)
	return agentIDs, nil
}
