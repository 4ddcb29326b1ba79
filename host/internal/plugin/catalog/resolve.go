package catalog

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus/workspace"
	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/host/internal/egress"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/glob"
)

// Resolved holds the settings that a plugin runs under: its manifest combined with the operator's entry.
type Resolved struct {
	Agent abi.AgentSettings
	// Grant is what the plugin may do. Its paths are absolute.
	Grant abi.Permissions
	// Origins is Grant.HTTP, parsed.
	Origins egress.Origins
	Secrets []abi.Secret
	Tools   []abi.Tool
	// Limits has every field set.
	Limits abi.Limits
	// Requests describes each right that comes from the manifest alone, and so needs the operator's approval.
	Requests []string
}

// Resolve combines what a manifest asks for with the operator's entry. Relative paths start from the project's folder.
// With an error, the result holds what was resolved before the error.
func Resolve(m abi.Manifest, e config.Entry, project string) (Resolved, error) {
	r := Resolved{Agent: resolveAgent(m.Agent, e.Agent), Secrets: override(e.Secrets, m.Secrets)}
	if err := r.resolveGrant(m, e); err != nil {
		return r, err
	}
	// Both steps run even if the first fails, since callers compare the grant of a faulty entry too.
	foldersErr := r.resolveFolders(project)
	networkErr := r.resolveNetwork(e)
	if foldersErr != nil {
		return r, foldersErr
	}
	if networkErr != nil {
		return r, networkErr
	}

	if e.Permissions == nil {
		r.Requests = Describe(r.Grant)
	}
	if e.Secrets == nil {
		for _, s := range m.Secrets {
			r.Requests = append(r.Requests, describeSecret(s))
		}
	}
	if e.Agent.ProfileSlug == "" && m.Agent.ProfileSlug != "" {
		r.Requests = append(r.Requests, fmt.Sprintf("take the profile %q, and so its tasks", m.Agent.ProfileSlug))
	}
	r.resolveLimits(m.Limits, e.Limits)
	err := r.resolveTools(m.Tools, e.Tools)
	return r, err
}

func resolveAgent(manifest, entry abi.AgentSettings) abi.AgentSettings {
	return abi.AgentSettings{
		Name:               cmp.Or(entry.Name, manifest.Name),
		Role:               cmp.Or(entry.Role, manifest.Role),
		Channels:           override(entry.Channels, manifest.Channels),
		InterestTags:       override(entry.InterestTags, manifest.InterestTags),
		MaxPendingMessages: cmp.Or(entry.MaxPendingMessages, manifest.MaxPendingMessages),
		ProfileSlug:        cmp.Or(entry.ProfileSlug, manifest.ProfileSlug),
	}
}

// override returns the entry's list if it has one, even an empty one, and otherwise the manifest's.
func override[T any](entry, manifest []T) []T {
	if entry != nil {
		return entry
	}
	return manifest
}

// resolveGrant takes the entry's permissions, or else the manifest's. Joining a channel and watching the workspace
// need rights too. Those are added to the manifest's permissions, but the entry's permissions must already have them.
func (r *Resolved) resolveGrant(m abi.Manifest, e config.Entry) error {
	byOperator := e.Permissions != nil
	if byOperator {
		r.Grant = *e.Permissions
	} else {
		r.Grant = m.Permissions
		r.Grant.Channels = slices.Clone(r.Grant.Channels)
	}
	for _, channel := range r.Agent.Channels {
		if glob.Covers(r.Grant.Channels, channel) {
			continue
		}
		if byOperator {
			return fmt.Errorf("it joins channel %q, which permissions.channels does not grant; "+
				"grant it, or set agent.channels", channel)
		}
		r.Grant.Channels = append(r.Grant.Channels, channel)
	}
	for _, watch := range m.Watches {
		part := workspace.Watched[watch.Kind]
		if workspace.Allows(&r.Grant, part, workspace.Read) {
			continue
		}
		if byOperator {
			return fmt.Errorf("it watches %s, which needs permissions.%s: read", watch.Kind, part)
		}
		*workspace.Level(&r.Grant.Workspace, part) = workspace.Read
	}
	return nil
}

// resolveLimits takes each limit from the entry, or else the manifest, or else the default.
// A manifest that goes above a default makes a request.
func (r *Resolved) resolveLimits(manifest, entry abi.Limits) {
	limit := func(key string, asked, set, standard int) int {
		if set == 0 && asked > standard {
			r.requestRaise(key, standard, asked)
		}
		return cmp.Or(set, asked, standard)
	}
	// A rate is nil if it is unset, since 0 means no limit.
	rate := func(key string, asked, set *int, standard int) *int {
		switch {
		case set != nil:
			return set
		case asked == nil:
			return &standard
		case *asked == 0:
			r.Requests = append(r.Requests, "lift limits."+key)
		case *asked > standard:
			r.requestRaise(key, standard, *asked)
		}
		return asked
	}
	r.Limits = abi.Limits{
		MemoryMB:        limit("memoryMB", manifest.MemoryMB, entry.MemoryMB, 128),
		CPUMs:           limit("cpuMs", manifest.CPUMs, entry.CPUMs, 10_000),
		TimeoutMs:       limit("timeoutMs", manifest.TimeoutMs, entry.TimeoutMs, 300_000),
		Batch:           limit("batch", manifest.Batch, entry.Batch, 64),
		Concurrency:     limit("concurrency", manifest.Concurrency, entry.Concurrency, 64),
		MaxAttempts:     limit("maxAttempts", manifest.MaxAttempts, entry.MaxAttempts, 5),
		WritesPerSecond: rate("writesPerSecond", manifest.WritesPerSecond, entry.WritesPerSecond, store.DefaultWritesPerSecond),
		StateMB:         limit("stateMB", manifest.StateMB, entry.StateMB, store.DefaultStateMB),
		SendMBPerHour:   rate("sendMBPerHour", manifest.SendMBPerHour, entry.SendMBPerHour, store.DefaultSendMBPerHour),
		HTTPPerMinute:   limit("httpPerMinute", manifest.HTTPPerMinute, entry.HTTPPerMinute, 600),
		HTTPPerDay:      limit("httpPerDay", manifest.HTTPPerDay, entry.HTTPPerDay, 10_000),
		JournalSteps:    limit("journalSteps", manifest.JournalSteps, entry.JournalSteps, 100_000),
		JournalMB:       limit("journalMB", manifest.JournalMB, entry.JournalMB, 256),
	}
}

func (r *Resolved) requestRaise(key string, from, to int) {
	r.Requests = append(r.Requests, fmt.Sprintf("raise limits.%s from %d to %d", key, from, to))
}

// resolveTools takes the tools that the operator has chosen. If chosen is nil, it takes them all, and makes a request.
func (r *Resolved) resolveTools(offered []abi.Tool, chosen []string) error {
	var names []string
	for _, tool := range offered {
		names = append(names, tool.Name)
		if chosen == nil || slices.Contains(chosen, tool.Name) {
			r.Tools = append(r.Tools, tool)
		}
	}
	for _, name := range chosen {
		if !slices.Contains(names, name) {
			return fmt.Errorf("tools names %q, which the plugin does not have", name)
		}
	}
	if chosen == nil && names != nil {
		r.Requests = append(r.Requests, "offer other agents the tools "+quoteAll(names))
	}
	return nil
}
