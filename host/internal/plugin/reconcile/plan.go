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
	// idle marks a slot that the host is to leave alone: its plugin is missing, or bundled and not asked for.
	idle bool
}

// fingerprint changes with whatever a reload would change.
func (s *slot) fingerprint() [32]byte {
	return sha256.Sum256(fmt.Append(shape.Encode(s.Entry), s.digest(), s.Approved, s.Err, s.Off))
}

type plan struct {
	config *config.Config
	lock   *lockfile.Lock
	// slots is sorted by id.
	slots []*slot
}

// plan reads the configuration, the lock and the plugins as they are now.
func (r *Reconciler) plan(moreArgs ...string) (*plan, error) {
	cfg, err := r.options.Config()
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
	p := &plan{config: cfg, lock: lock}
	plugins := r.discover(cfg, lock, append(r.args(), moreArgs...))
	used := p.addEntries(plugins)
	for id, plugin := range plugins {
		if _, taken := cfg.Plugins.Entries[id]; !used[id] && !taken {
			p.addWithoutEntry(id, plugin)
		}
	}
	slices.SortFunc(p.slots, func(a, b *slot) int { return cmp.Compare(a.ID, b.ID) })
	for _, s := range p.slots {
		s.Plugin = s.Package
		if s.Err == nil {
			s.Err = s.err
		}
		s.Off = p.whyOff(s)
		r.checkApproval(p, s)
	}
	return p, nil
}

// addEntries adds a slot for each entry in macp.yaml. It returns the ids of the plugins that the entries use.
func (p *plan) addEntries(plugins map[string]*found) (used map[string]bool) {
	used = map[string]bool{}
	for id := range p.config.Plugins.Entries {
		entry, err := p.config.Entry(id)
		pluginID := cmp.Or(entry.Plugin, id)
		used[pluginID] = true
		plugin := plugins[pluginID]
		if plugin == nil {
			plugin = &found{missing: true, err: notFound(id, pluginID, plugins)}
			plugin.Manifest.ID = pluginID
		}
		candidate := lifecycle.Candidate{ID: id, Entry: entry, NamedByOperator: true, Err: catalog.WithFix(err, "fix that in macp.yaml")}
		p.slots = append(p.slots, &slot{Candidate: candidate, found: plugin, idle: plugin.missing})
	}
	return used
}

// addWithoutEntry adds a slot for a plugin that macp.yaml does not mention.
func (p *plan) addWithoutEntry(id string, plugin *found) {
	s := &slot{Candidate: lifecycle.Candidate{ID: id}, found: plugin, idle: plugin.missing}
	if _, chosen := p.lock.Enabled[id]; plugin.origin == FromBundle && !chosen {
		s.idle = true
		s.Off = catalog.WithFix(errors.New("it is bundled, and off until it is asked for"),
			"give it an entry in macp.yaml, or run: macp-host plugins enable %s", id)
	}
	p.slots = append(p.slots, s)
}

// whyOff returns the first reason for which a slot is turned off, or nil.
func (p *plan) whyOff(s *slot) error {
	if err := p.forbids(s); err != nil {
		return err
	}
	if s.Off != nil {
		return s.Off
	}
	if enabled, chosen := p.lock.Enabled[s.ID]; chosen && !enabled && s.Entry.IsEnabled() {
		return catalog.WithFix(errors.New("the operator disabled it"), "run: macp-host plugins enable %s", s.ID)
	}
	return nil
}

func notFound(id, pluginID string, plugins map[string]*found) error {
	nearest := shape.Nearest(pluginID, slices.Sorted(maps.Keys(plugins)))
	return catalog.WithFix(fmt.Errorf("no plugin %q was found; the nearest is %q", pluginID, nearest),
		"install it, put it under plugins.load.paths, or remove plugins.entries.%s", id)
}

// forbids checks plugins.allow and plugins.deny against both the entry's name and its plugin's id.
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

// named lists the entry of that name, or else the entries of that plugin.
func (p *plan) named(name string) []*slot {
	if i := slices.IndexFunc(p.slots, func(s *slot) bool { return s.ID == name }); i >= 0 && p.slots[i].Manifest.ID != name {
		return p.slots[i : i+1]
	}
	return slices.DeleteFunc(slices.Clone(p.slots), func(s *slot) bool { return s.Manifest.ID != name })
}

// entryNamed is like named, but returns the one entry even if its plugin has the same id.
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

// invalid is the error for a request when the files cannot be read into a plan.
func invalid(err error) error { return abi.Errorf(abi.ErrInvalid, "%v", err) }
