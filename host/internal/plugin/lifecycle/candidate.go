package lifecycle

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/host/internal/plugin/catalog"
	"github.com/macp-host/macp-host/host/internal/store"
)

// Candidate is a plugin that the operator wants to run.
type Candidate struct {
	// ID names the entry, and its agent unless there are replicas.
	ID     string
	Plugin catalog.Package
	Entry  config.Entry
	// Approved grants what the manifest asks for.
	Approved bool
	// NoApproval reports that the operator approves no version of the plugin, not even the running one.
	NoApproval bool
	// OnTrial reports that this is an update, which is undone if it does not start.
	OnTrial bool
	// Source and Managed tell the plugin from another with the same id; see store.Provenance.
	Source  string
	Managed bool
	// NamedByOperator reports that ID is the operator's choice, and not the plugin author's.
	NamedByOperator bool
	// Fingerprint changes with whatever a reload would change. The Manager only keeps it, for EntryStatus.
	Fingerprint [32]byte
	// Err is why the plugin cannot run. It is reported like any other failure.
	Err error
	// Off is why the plugin is not to run. It need not be set for an entry with enabled: false.
	Off error
}

// Guard returns what the candidate's hooks would decide on, or nil if that is nothing.
func (c Candidate) Guard() *store.Guard {
	manifest := c.Plugin.Manifest
	covers := cmp.Or(c.Entry.Permissions, &manifest.Permissions).Intercept
	// If the manifest could not be read, only the grant tells what the plugin is for.
	unknownHooks := c.Err != nil && len(manifest.Hooks) == 0
	var hooks []string
	for _, name := range []string{abi.HookBeforeToolCall, abi.HookMessageSending} {
		if unknownHooks || slices.ContainsFunc(manifest.Hooks, func(h abi.Hook) bool { return h.Name == name }) {
			hooks = append(hooks, name)
		}
	}
	if hooks == nil || len(covers.Channels)+len(covers.Agents)+len(covers.Tools) == 0 {
		return nil
	}
	return &store.Guard{EntryID: c.ID, Hooks: hooks, Intercept: covers}
}

// Check says why a candidate is turned off or would not load, without running any of its code.
// Unless thorough, it does not look for the plugin's secrets or compile it.
func (m *Manager) Check(ctx context.Context, candidate Candidate, thorough bool) (off, failure error) {
	v := m.newVersion(candidate)
	if v.Off != nil || v.Err != nil || !thorough {
		return v.Off, v.Err
	}
	return nil, errors.Join(m.prepare(ctx, v), v.release())
}
