package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/plugin/build"
	"github.com/macp-host/macp-host/host/internal/plugin/catalog"
	"github.com/macp-host/macp-host/host/internal/plugin/lifecycle"
	"github.com/macp-host/macp-host/internal/plain"
)

// Inventory is every entry, by name.
type Inventory struct {
	// Project is the folder of macp.lock.
	Project string   `json:"project"`
	Serving bool     `json:"serving"`
	Plugins []Report `json:"plugins"`
}

// Report is an entry, as the operator sees it.
type Report struct {
	ID      string `json:"id"`
	Plugin  string `json:"plugin"`
	Version string `json:"version,omitzero"`
	Origin  string `json:"origin,omitzero"`
	Path    string `json:"path,omitzero"`
	// Source is where an installed plugin came from.
	Source string `json:"source,omitzero"`
	// Digest is that of the file as it is now.
	Digest string `json:"digest,omitzero"`

	// State is the worst state of any of its agents.
	State    lifecycle.State `json:"state"`
	Reason   string          `json:"reason,omitzero"`
	Fix      string          `json:"fix,omitzero"`
	Warnings []string        `json:"warnings"`
	Agents   []string        `json:"agents"`
	// Outdated reports that what runs is not what the files say.
	Outdated bool `json:"outdated"`

	// Given is what its entry grants to whichever plugin has its id.
	Given []string `json:"given"`
	// May describes its grant in words. Requests is what its manifest asks for,
	// and Unapproved the requests that the operator has yet to approve.
	May           []string     `json:"may"`
	Requests      []string     `json:"requests"`
	Unapproved    []string     `json:"unapproved"`
	NeedsApproval bool         `json:"needsApproval"`
	Limits        abi.Limits   `json:"limits"`
	Manifest      abi.Manifest `json:"manifest"`
}

// Broken reports that it is meant to run, and does not.
func (r Report) Broken() bool { return r.State == lifecycle.Failed || r.State == lifecycle.Missing }

// Running reports that a serving host has started it.
func (r Report) Running() bool { return r.State.Working() }

// Inventory reports on every entry. If thorough, it compiles those that are not loaded, and looks for their secrets.
func (r *Reconciler) Inventory(ctx context.Context, thorough bool) (Inventory, error) {
	p, err := r.plan()
	if err != nil {
		return Inventory{}, invalid(err)
	}
	inventory := Inventory{Project: p.config.Project, Serving: r.options.Serving}
	agents := r.plugins.Entries()
	for _, s := range p.slots {
		report := describe(p, s)
		if loaded, isLoaded := agents[s.ID]; isLoaded {
			r.describeLoaded(&report, s, loaded)
		} else {
			r.describeUnloaded(ctx, &report, p, s, thorough)
		}
		delete(agents, s.ID)
		inventory.Plugins = append(inventory.Plugins, report)
	}
	for id, loaded := range agents {
		a := loaded.Worst()
		inventory.Plugins = append(inventory.Plugins, Report{
			ID: id, Plugin: a.Plugin, Version: a.Version, Path: a.Path, State: a.State, Reason: a.Reason, Fix: a.Fix,
			Warnings: []string{"its entry or its file is gone; to stop it, run: macp-host plugins reload"},
		})
	}
	slices.SortFunc(inventory.Plugins, func(a, b Report) int { return cmp.Compare(a.ID, b.ID) })
	return inventory, ctx.Err()
}

func describe(p *plan, s *slot) Report {
	report := Report{
		ID: s.ID, Plugin: s.Manifest.ID, Version: s.Manifest.Version, Origin: s.origin, Path: s.Path, Source: s.source,
		Warnings: warningsOf(s), Agents: s.Entry.AgentIDs(s.ID), Manifest: s.Manifest, Given: catalog.GrantedBy(s.Entry),
		Requests: s.requests, Unapproved: s.pending, NeedsApproval: s.changed || len(s.pending) > 0,
	}
	if resolved, err := catalog.Resolve(s.Manifest, s.Entry, p.config.Project); s.err == nil {
		report.Digest = s.digest()
		if err == nil {
			report.May, report.Limits = catalog.Describe(resolved.Grant), resolved.Limits
		}
	}
	return report
}

func warningsOf(s *slot) (warnings []string) {
	for _, path := range s.shadowed {
		warnings = append(warnings, fmt.Sprintf("%s has the same id, and is not used", path))
	}
	if s.drifted {
		warnings = append(warnings, "its file is approved, but is not the one that macp.lock installs; "+
			"run: macp-host plugins update "+s.Manifest.ID+" SOURCE")
	}
	if source := build.NewerSource(s.Path, s.Manifest.Entry); s.err == nil && source != "" {
		const format = "the source has changed since the plugin was built (%s); run: macp-host plugins build %s"
		warnings = append(warnings, fmt.Sprintf(format, source, plain.ShellWord(s.Path)))
	}
	grant := cmp.Or(s.Entry.Permissions, &s.Manifest.Permissions)
	if len(s.Manifest.Hooks) > 0 && reflect.ValueOf(grant.Intercept).IsZero() {
		warnings = append(warnings, "its hooks are never called, since it has no permissions.intercept")
	}
	return warnings
}

func (r *Reconciler) describeLoaded(report *Report, s *slot, entry lifecycle.EntryStatus) {
	a := entry.Worst()
	report.State = a.State
	report.Reason = a.Reason
	report.Fix = a.Fix
	report.Version = a.Version
	if a.Reason != "" && a.AgentID != s.ID {
		report.Reason = a.AgentID + ": " + a.Reason
	}
	switch a.State {
	case lifecycle.Paused:
		report.Fix = "it resumes by itself; see: macp-host plugins logs " + s.ID
	case lifecycle.Starting:
		report.Reason, report.Fix = "it is being compiled, or is in on_start", "wait, and see: macp-host plugins logs "+s.ID
	case lifecycle.Stopping:
		report.Reason, report.Fix = "it is finishing its call, or its next version is starting", "wait; its limits.timeoutMs bounds that"
	}
	fingerprint := s.fingerprint()
	report.Outdated = entry.Fingerprint != fingerprint
	switch failed := entry.FailedReload; {
	case failed != nil && failed.Fingerprint == fingerprint:
		report.Warnings = append(report.Warnings, fmt.Sprintf("it was not reloaded, and runs as it was: %v", failed.Err))
	case report.Outdated && s.Err != nil:
		report.Warnings = append(report.Warnings, fmt.Sprintf("as its files are now, it would not load: %v", s.Err))
	case report.Outdated:
		report.Warnings = append(report.Warnings, "its file or its settings have changed; run: macp-host plugins reload "+s.ID)
	}
}

func (r *Reconciler) describeUnloaded(ctx context.Context, report *Report, p *plan, s *slot, thorough bool) {
	c := s.Candidate
	if thorough {
		c = r.candidate(ctx, p, s)
	}
	off, err := r.plugins.Check(ctx, c, thorough)
	switch {
	case off != nil && s.idle && !s.missing:
		report.State, err = lifecycle.Available, off
	case off != nil:
		report.State, err = lifecycle.Disabled, off
	case s.missing:
		report.State = lifecycle.Missing
	case err != nil:
		report.State = lifecycle.Failed
	case r.options.Serving:
		report.State = lifecycle.Ready
		err = catalog.WithFix(errors.New("it was found after the host started"), "run: macp-host plugins reload %s", s.ID)
	default:
		report.State = lifecycle.Ready
		err = r.lastStartError(ctx, report)
		if err != nil {
			report.State = lifecycle.Failed
		}
	}
	if err != nil {
		report.Reason, report.Fix = catalog.Explain(err)
	}
}

// lastStartError returns why this same module did not start under the last host, which only running it could show.
func (r *Reconciler) lastStartError(ctx context.Context, report *Report) error {
	cause, err := r.plugins.LastStartError(ctx, report.Agents[0], report.Digest)
	if err != nil || cause == "" {
		return err
	}
	return catalog.WithFix(errors.New("the last time, it did not start: "+cause), "fix the plugin or its entry, and serve it again")
}
