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

	// State is that of its agent that is worst off.
	State    lifecycle.State `json:"state"`
	Reason   string          `json:"reason,omitzero"`
	Fix      string          `json:"fix,omitzero"`
	Warnings []string        `json:"warnings"`
	Agents   []string        `json:"agents"`
	// Outdated reports that what runs is not what the files say.
	Outdated bool `json:"outdated"`

	// Given is what its entry grants to whichever plugin has its id.
	Given []string `json:"given"`
	// May is its grant in words, Requests what of its terms the manifest asks
	// for, and Unapproved the part of that which waits for the operator.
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
func (f *Reconciler) Inventory(ctx context.Context, thorough bool) (Inventory, error) {
	p, err := f.plan()
	if err != nil {
		return Inventory{}, invalid(err)
	}
	survey, agents := Inventory{Project: p.config.Project, Serving: f.options.Serving}, f.plugins.Entries()
	for _, s := range p.slots {
		r := describe(p, s)
		if loaded, isLoaded := agents[s.ID]; isLoaded {
			f.describeLoaded(&r, s, loaded)
		} else {
			f.describeUnloaded(ctx, &r, p, s, thorough)
		}
		delete(agents, s.ID)
		survey.Plugins = append(survey.Plugins, r)
	}
	for id, loaded := range agents {
		a := loaded.Worst()
		survey.Plugins = append(survey.Plugins, Report{
			ID: id, Plugin: a.Plugin, Version: a.Version, Path: a.Path, State: a.State, Reason: a.Reason, Fix: a.Fix,
			Warnings: []string{"its entry or its file is gone; to stop it, run: macp-host plugins reload"},
		})
	}
	slices.SortFunc(survey.Plugins, func(a, b Report) int { return cmp.Compare(a.ID, b.ID) })
	return survey, ctx.Err()
}

func describe(p *plan, s *slot) Report {
	r := Report{
		ID: s.ID, Plugin: s.Manifest.ID, Version: s.Manifest.Version, Origin: s.origin, Path: s.Path, Source: s.source,
		Warnings: warningsOf(s), Agents: s.Entry.AgentIDs(s.ID), Manifest: s.Manifest, Given: catalog.GrantedBy(s.Entry),
		Requests: s.requests, Unapproved: s.pending, NeedsApproval: s.changed || len(s.pending) > 0,
	}
	if terms, err := catalog.Resolve(s.Manifest, s.Entry, p.config.Project); s.err == nil {
		if r.Digest = s.digest(); err == nil {
			r.May, r.Limits = catalog.Describe(terms.Grant), terms.Limits
		}
	}
	return r
}

func warningsOf(s *slot) (warnings []string) {
	for _, path := range s.shadowed {
		warnings = append(warnings, fmt.Sprintf("%s has the same id, and is not used", path))
	}
	if s.drifted {
		warnings = append(warnings, "its file is approved, but is not the one that macp.lock installs; run: macp-host plugins update "+s.Manifest.ID+" SOURCE")
	}
	if source := build.NewerSource(s.Path, s.Manifest.Entry); s.err == nil && source != "" {
		warnings = append(warnings, fmt.Sprintf("the source has changed since the plugin was built (%s); run: macp-host plugins build %s", source, plain.ShellWord(s.Path)))
	}
	if grant := cmp.Or(s.Entry.Permissions, &s.Manifest.Permissions); len(s.Manifest.Hooks) > 0 && reflect.ValueOf(grant.Intercept).IsZero() {
		warnings = append(warnings, "its hooks are never called, since it has no permissions.intercept")
	}
	return warnings
}

func (f *Reconciler) describeLoaded(r *Report, s *slot, entry lifecycle.EntryStatus) {
	a := entry.Worst()
	if r.State, r.Reason, r.Fix, r.Version = a.State, a.Reason, a.Fix, a.Version; a.Reason != "" && a.AgentID != s.ID {
		r.Reason = a.AgentID + ": " + a.Reason
	}
	switch a.State {
	case lifecycle.Paused:
		r.Fix = "it resumes by itself; see: macp-host plugins logs " + s.ID
	case lifecycle.Starting:
		r.Reason, r.Fix = "it is being compiled, or is in on_start", "wait, and see: macp-host plugins logs "+s.ID
	case lifecycle.Stopping:
		r.Reason, r.Fix = "it is finishing its call, or its next version is starting", "wait; its limits.timeoutMs bounds that"
	}
	fingerprint := s.fingerprint()
	r.Outdated = entry.Fingerprint != fingerprint
	switch failed := entry.FailedReload; {
	case failed != nil && failed.Fingerprint == fingerprint:
		r.Warnings = append(r.Warnings, fmt.Sprintf("it was not reloaded, and runs as it was: %v", failed.Err))
	case r.Outdated && s.Err != nil:
		r.Warnings = append(r.Warnings, fmt.Sprintf("as its files are now, it would not load: %v", s.Err))
	case r.Outdated:
		r.Warnings = append(r.Warnings, "its file or its settings have changed; run: macp-host plugins reload "+s.ID)
	}
}

func (f *Reconciler) describeUnloaded(ctx context.Context, r *Report, p *plan, s *slot, thorough bool) {
	c := s.Candidate
	if thorough {
		c = f.candidate(ctx, p, s)
	}
	off, err := f.plugins.Check(ctx, c, thorough)
	switch {
	case off != nil && s.idle && !s.missing:
		r.State, err = lifecycle.Available, off
	case off != nil:
		r.State, err = lifecycle.Disabled, off
	case s.missing:
		r.State = lifecycle.Missing
	case err != nil:
		r.State = lifecycle.Failed
	case f.options.Serving:
		r.State, err = lifecycle.Ready, catalog.WithFix(errors.New("it was found after the host started"), "run: macp-host plugins reload %s", s.ID)
	default:
		if r.State, err = lifecycle.Ready, f.lastStartError(ctx, r); err != nil {
			r.State = lifecycle.Failed
		}
	}
	if err != nil {
		r.Reason, r.Fix = catalog.Explain(err)
	}
}

// lastStartError returns why this very module did not start under the last host, which only running it could show.
func (f *Reconciler) lastStartError(ctx context.Context, r *Report) error {
	cause, err := f.plugins.LastStartError(ctx, r.Agents[0], r.Digest)
	if err != nil || cause == "" {
		return err
	}
	return catalog.WithFix(errors.New("the last time, it did not start: "+cause), "fix the plugin or its entry, and serve it again")
}
