package reconcile

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/host/internal/plugin/catalog"
	"github.com/macp-host/macp-host/host/internal/plugin/lifecycle"
	"github.com/macp-host/macp-host/host/internal/plugin/lockfile"
	"github.com/macp-host/macp-host/internal/shape"
)

// slot is an entry, and what the files say that it should run.
type slot struct {
	lifecycle.Candidate
	*found
	source string
	// requests is what it asks for beyond its entry, and pending the part that is not approved.
	requests, pending []string
	// changed reports that an installed file is not the one that was installed, and drifted that it was approved all the same.
	changed, drifted bool
	// idle marks one that the host is to leave alone: its plugin is missing, or bundled and not asked for.
	idle bool
}

// fingerprint changes with whatever a reload would change.
func (s *slot) fingerprint() [32]byte {
	return sha256.Sum256(fmt.Append(shape.Encode(s.Entry), s.digest(), s.Approved, s.Err, s.Off))
}

type plan struct {
	config *config.Config
	lock   *lockfile.Lock
	// slots is by id.
	slots []*slot
}

// plan reads the configuration, the lock and the plugins as they are now.
func (f *Reconciler) plan(moreArgs ...string) (*plan, error) {
	cfg, err := f.options.Config()
	if err != nil {
		return nil, err
	}
	if err := lockfile.UndoInterruptedUpdate(cfg.Project); err != nil {
		return nil, err
	}
	lock, err := lockfile.Read(cfg.Project)
	if err != nil {
		return nil, err
	}
	p, plugins, used := &plan{config: cfg, lock: lock}, f.discover(cfg, lock, append(f.args(), moreArgs...)), map[string]bool{}
	for id := range cfg.Plugins.Entries {
		entry, err := cfg.Entry(id)
		pluginID := cmp.Or(entry.Plugin, id)
		s := &slot{Candidate: lifecycle.Candidate{ID: id, Entry: entry, NamedByOperator: true, Err: catalog.WithFix(err, "fix that in macp.yaml")}, found: plugins[pluginID]}
		if used[pluginID] = true; s.found == nil {
			s.found = &found{missing: true, err: notFound(id, pluginID, plugins)}
			s.Manifest.ID = pluginID
		}
		p.slots = append(p.slots, s)
	}
	for id, plugin := range plugins {
		if _, taken := cfg.Plugins.Entries[id]; !used[id] && !taken {
			s := &slot{Candidate: lifecycle.Candidate{ID: id}, found: plugin}
			_, chosen := lock.Enabled[id]
			if s.idle = plugin.origin == FromBundle && !chosen; s.idle {
				s.Off = catalog.WithFix(errors.New("it is bundled, and off until it is asked for"), "give it an entry in macp.yaml, or run: macp-host plugins enable %s", id)
			}
			p.slots = append(p.slots, s)
		}
	}
	slices.SortFunc(p.slots, func(a, b *slot) int { return cmp.Compare(a.ID, b.ID) })
	for _, s := range p.slots {
		s.Candidate.Plugin, s.Err, s.idle = s.found.Package, cmp.Or(s.Err, s.err), s.idle || s.missing
		s.Off = cmp.Or(p.forbids(s), s.Off)
		if enabled, chosen := lock.Enabled[s.ID]; chosen && !enabled && s.Entry.IsEnabled() {
			s.Off = cmp.Or(s.Off, catalog.WithFix(errors.New("the operator disabled it"), "run: macp-host plugins enable %s", s.ID))
		}
		f.judge(p, s)
	}
	return p, nil
}

func notFound(id, pluginID string, plugins map[string]*found) error {
	return catalog.WithFix(fmt.Errorf("no plugin %q was found; the nearest is %q", pluginID, shape.Nearest(pluginID, slices.Sorted(maps.Keys(plugins)))),
		"install it, put it under plugins.load.paths, or remove plugins.entries.%s", id)
}

// forbids holds allow and deny against both the entry's name and its plugin's id.
func (p *plan) forbids(s *slot) error {
	lists := func(ids []string) bool { return slices.Contains(ids, s.ID) || slices.Contains(ids, s.Manifest.ID) }
	switch settings := p.config.Plugins; {
	case lists(settings.Deny):
		return catalog.WithFix(errors.New("it is in plugins.deny"), "take it out in macp.yaml, and run: macp-host plugins reload")
	case len(settings.Allow) > 0 && !lists(settings.Allow):
		return catalog.WithFix(errors.New("it is not in plugins.allow"), "add it in macp.yaml, and run: macp-host plugins reload")
	}
	return nil
}

// judge finds what of a slot's requests has been approved.
func (f *Reconciler) judge(p *plan, s *slot) {
	if s.origin == FromInstalled {
		s.source, s.Managed, s.OnTrial = p.lock.Installed[s.Manifest.ID].Source, true, lockfile.Upgrading(p.config.Project)
	}
	s.Source = SourceOf(p.config.Project, s.origin, s.source, s.Path)
	terms, err := catalog.Resolve(s.Manifest, s.Entry, p.config.Project)
	if s.err != nil || err != nil {
		return
	}
	if s.origin == FromBundle && s.NamedByOperator {
		// Its code is the host's own, and to write its entry is to ask for it.
		s.requests, s.Approved = terms.Requests, true
		return
	}
	s.requests, s.pending, s.changed = terms.Requests, terms.Requests, s.origin == FromInstalled
	approve := func(asks catalog.Requested) { s.pending = asks.Beyond(s.pending, s.Entry, p.config.Project) }
	installed, approved := p.lock.Installed[s.Manifest.ID].Approval, p.lock.Approved[s.Manifest.ID]
	// Under --watch the operator is changing the code, so only what it asks for is held to the approval.
	if f.options.Watch && approved.Digest != "" && approved.Digest != FromBundle && (s.origin == FromArgument || s.origin == FromLoadPath) {
		approved.Digest = s.digest()
	}
	for _, approval := range []lockfile.Approval{installed, approved} {
		if approval.Digest == s.digest() {
			s.changed = false
			approve(approval.Asks)
		}
	}
	s.drifted = s.origin == FromInstalled && !s.changed && installed.Digest != s.digest()
	s.NoApproval = installed.Digest == "" && approved.Digest == ""
	if s.origin == FromArgument {
		f.mu.Lock()
		if asks, granted := f.granted[s.Manifest.ID]; granted {
			approve(asks)
			s.NoApproval = false
		}
		f.mu.Unlock()
	}
	if s.Approved = len(s.pending) == 0; s.changed {
		s.Err = cmp.Or(s.Err, catalog.WithFix(errors.New("its file has changed since it was installed"),
			"to put the file back, run: macp-host plugins install; to trust it, run: macp-host plugins approve %s", s.ID))
	}
}

// named lists the entry of that name, or else the entries of that plugin.
func (p *plan) named(name string) []*slot {
	if i := slices.IndexFunc(p.slots, func(s *slot) bool { return s.ID == name }); i >= 0 && p.slots[i].Manifest.ID != name {
		return p.slots[i : i+1]
	}
	return slices.DeleteFunc(slices.Clone(p.slots), func(s *slot) bool { return s.Manifest.ID != name })
}

// entryNamed prefers the one entry to all of its plugin's.
func (p *plan) entryNamed(name string) []*slot {
	if i := slices.IndexFunc(p.slots, func(s *slot) bool { return s.ID == name }); i >= 0 {
		return p.slots[i : i+1]
	}
	return p.named(name)
}

func (p *plan) unknown(name string) error {
	var ids []string
	for _, s := range p.slots {
		ids = append(ids, s.ID)
	}
	return abi.Errorf(abi.ErrNotFound, "there is no plugin %.80q; the nearest is %q", name, shape.Nearest(name, ids))
}

// invalid is how a request is refused when there is no plan.
func invalid(err error) error { return abi.Errorf(abi.ErrInvalid, "%v", err) }
