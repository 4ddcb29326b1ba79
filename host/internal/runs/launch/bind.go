package launch

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"os"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/runs"
	"github.com/macp-host/macp-host/host/internal/runs/packs"
	"github.com/macp-host/macp-host/internal/shape"
)

// bind decides what fills a participant's seat: a plugin's agent, or a worker process.
func (l *Launcher) bind(ctx context.Context, o Order, manifests *packs.Manifests, p packs.ParticipantBinding) (runs.Binding, error) {
	b := runs.Binding{ScenarioRef: o.ScenarioRef, AgentRef: p.AgentRef, DisplayName: p.DisplayName}
	m, err := manifests.Find(p.AgentRef)
	if err != nil {
		return b, err
	}
	if m == nil {
		b.AgentID, err = l.pluginFor(p.AgentRef)
		if errors.Is(err, abi.ErrNotFound) {
			err = manifests.Missing(p.AgentRef)
		}
		return b, err
	}
	b.DisplayName = cmp.Or(p.DisplayName, m.Name)
	b.Agent = m.Agent()
	if !m.IsPlugin() {
		b.Process, err = m.Process(o.WorkDir)
		return b, err
	}
	b.AgentID, err = l.pluginFor(m.Entrypoint.Value)
	if errors.Is(err, abi.ErrNotFound) {
		b.AgentID, b.Plugin, err = l.loadPlugin(ctx, o, m)
	}
	return b, err
}

// loadPlugin loads the plugin that a manifest names by its path, and picks one of its agents.
func (l *Launcher) loadPlugin(ctx context.Context, o Order, m *packs.Manifest) (agentID string, plugin *runs.PluginRef, err error) {
	name := m.Entrypoint.Value
	path := m.Resolve(o.WorkDir, name)
	field := m.Path + ": entrypoint.value: "
	if _, err := os.Stat(path); err != nil && shape.CheckSlug("", name) == nil {
		return "", nil, runs.Errorf(runs.AgentNotFound, "%sthere is no loaded plugin %q, and no such file or folder", field, name)
	}
	if l.reconciler == nil {
		return "", nil, runs.Errorf(runs.AgentUnavailable, "%sthe program that embeds this host has not loaded a plugin %q", field, name)
	}
	entryID, digest, err := l.reconciler.Adopt(ctx, path, o.Approved)
	if err != nil {
		return "", nil, unavailable(err, field)
	}
	agentID, err = l.pluginFor(entryID)
	return agentID, &runs.PluginRef{Path: path, Digest: digest}, err
}

// pluginFor picks an agent of a loaded plugin.
func (l *Launcher) pluginFor(name string) (agentID string, err error) {
	agents, err := l.plugins.Seatable(name)
	if err != nil {
		return "", unavailable(err, "")
	}
	return agents[l.nextReplica.Add(1)%uint64(len(agents))], nil
}

// unavailable converts an ErrWrongState to an AgentUnavailable. It returns any other error unchanged.
func unavailable(cause error, prefix string) error {
	known, ok := errors.AsType[*abi.Error](cause)
	if !ok || known.ReasonCode != abi.ErrWrongState {
		return cause
	}
	refusal, _ := errors.AsType[*abi.Error](runs.Errorf(runs.AgentUnavailable, "%s%s", prefix, known.Message))
	maps.Copy(refusal.Metadata, known.Metadata)
	return refusal
}
