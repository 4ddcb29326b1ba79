// Package fleet keeps a host's plugins as macp.yaml, macp.lock and the files on
// disk say that they should be. It works without a serving host too, and then
// starts nothing.
package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/build"
	"github.com/macp-host/macp-host/host/internal/catalog"
	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/host/internal/core"
	"github.com/macp-host/macp-host/host/internal/lockfile"
)

// Options says where plugins come from.
type Options struct {
	// Config reads the settings anew.
	Config func() (*config.Config, error)
	// Args lists the plugins on the command line. Approve is asked about what
	// they request, at the start; and with Yes also when they ask for more.
	Args    []string
	Approve func(id string, requests []string) bool
	Yes     bool
	// Serving is false for a command that has opened the file by itself.
	Serving bool
	Watch   bool
	Log     *slog.Logger
	Logs    *Logs
	// Progress gets the output of builds.
	Progress io.Writer
}

// Fleet is safe for concurrent use.
type Fleet struct {
	core    *core.Core
	options Options

	adopting sync.Mutex

	mu sync.Mutex
	// adopted lists the paths of the plugins that runs have asked for.
	adopted []string
	// granted holds the approvals for this run, by plugin.
	granted map[string]catalog.Asks
	entries map[string]*progress
	// idAt holds the id that each path had when it was last readable.
	idAt map[string]string
}

// progress is what has been done for an entry. Busy is held while it is changed, and Fleet.mu guards the rest.
type progress struct {
	busy sync.Mutex
	// loaded and tried are the fingerprints of what runs, and of the last attempt.
	loaded, tried [32]byte
	// kept is why the last attempt left the version before it running.
	kept error
}

// New returns a fleet on a host.
func New(c *core.Core, options Options) *Fleet {
	return &Fleet{core: c, options: options, granted: map[string]catalog.Asks{}, entries: map[string]*progress{}, idAt: map[string]string{}}
}

func (f *Fleet) progressOf(id string) *progress {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.entries[id] == nil {
		f.entries[id] = new(progress)
	}
	return f.entries[id]
}

func (f *Fleet) note(s *slot, kept error) {
	p, fingerprint := f.progressOf(s.ID), s.fingerprint()
	f.mu.Lock()
	defer f.mu.Unlock()
	if p.tried, p.kept = fingerprint, kept; kept == nil {
		p.loaded = fingerprint
	}
}

// Admit is core.Admit, for every plugin that there is.
func (f *Fleet) Admit(ctx context.Context) (finish func() error, err error) {
	p, err := f.plan()
	if err != nil {
		return nil, err
	}
	var candidates []core.Candidate
	for _, s := range p.slots {
		f.offerApproval(p, s)
		for _, warning := range warningsOf(s) {
			f.options.Log.Warn(warning, "plugin", s.ID)
		}
		if f.note(s, nil); s.missing && s.Off == nil {
			f.options.Log.Warn("a plugin is missing", "plugin", s.ID, "reason", s.Err)
		} else if !s.idle {
			candidates = append(candidates, f.candidate(ctx, p, s))
		}
	}
	return f.core.Admit(ctx, candidates...)
}

func (f *Fleet) offerApproval(p *plan, s *slot) {
	if s.origin == FromArgument && len(s.pending) > 0 && s.Off == nil && s.Entry.IsEnabled() && f.options.Approve(s.ID, s.pending) {
		f.grant(p, s)
	}
}

func (f *Fleet) grant(p *plan, s *slot) {
	f.mu.Lock()
	f.granted[s.Manifest.ID] = catalog.AsksOf(s.Manifest)
	f.mu.Unlock()
	f.judge(p, s)
}

// candidate builds a bundled plugin, if it is going to run.
func (f *Fleet) candidate(ctx context.Context, p *plan, s *slot) core.Candidate {
	c := s.Candidate
	if off, err := f.core.Check(ctx, c, false); s.origin == FromBundle && off == nil && err == nil {
		modules, err := build.ReadyMade.Build(ctx, cmp.Or(p.config.CacheDir, core.DefaultCacheDir()), f.options.Progress, s.Manifest.ID)
		if c.Err = err; err == nil {
			c.Plugin.Wasm = modules[0]
		}
	}
	return c
}

// Reload restarts an entry, or a plugin's entries, from the files as they are
// now. With no name it takes those that have changed or failed, and stops those
// that are gone.
func (f *Fleet) Reload(ctx context.Context, name string) error {
	p, err := f.plan()
	if err != nil {
		return abi.Errorf(abi.ErrInvalid, "%v", err)
	}
	if name == "" {
		return f.reloadChanged(ctx, p, true)
	}
	slots := p.named(name)
	if len(slots) == 0 {
		return p.unknown(name)
	}
	return f.apply(ctx, p, slots)
}

func (f *Fleet) reloadChanged(ctx context.Context, p *plan, retry bool) (err error) {
	failed := map[string]bool{}
	for _, a := range f.core.Plugins() {
		failed[a.Entry] = failed[a.Entry] || a.State == core.StateFailed
	}
	for id := range failed {
		if !slices.ContainsFunc(p.slots, func(s *slot) bool { return s.ID == id }) {
			err = errors.Join(err, f.core.Remove(ctx, id, nil, false))
		}
	}
	return refusal(errors.Join(err, f.apply(ctx, p, slices.DeleteFunc(slices.Clone(p.slots), func(s *slot) bool {
		done, fingerprint := f.progressOf(s.ID), s.fingerprint()
		_, loaded := failed[s.ID]
		f.mu.Lock()
		defer f.mu.Unlock()
		return s.idle && !loaded || loaded && (!retry && done.tried == fingerprint || done.loaded == fingerprint && !failed[s.ID] && done.kept == nil)
	}))))
}

// refusal makes one error of the protocol out of any number.
func refusal(err error) error {
	if _, already := err.(*abi.Error); already || err == nil { //nolint:errorlint // one that is wrapped would lose what is around it
		return err
	}
	return abi.Errorf(abi.ErrWrongState, "%s", strings.ReplaceAll(err.Error(), " ("+string(abi.ErrWrongState)+")", ""))
}

// apply changes entries side by side, since each may wait for a long call.
func (f *Fleet) apply(ctx context.Context, p *plan, slots []*slot) error {
	failures := make([]error, len(slots))
	var all sync.WaitGroup
	for i, s := range slots {
		all.Go(func() { failures[i] = f.applyOne(ctx, p, s) })
	}
	all.Wait()
	return refusal(errors.Join(failures...))
}

func (f *Fleet) applyOne(ctx context.Context, p *plan, s *slot) error {
	done := f.progressOf(s.ID)
	done.busy.Lock()
	defer done.busy.Unlock()
	switch off := s.Off != nil || !s.Entry.IsEnabled(); {
	case off && (s.idle || !f.options.Serving):
		return f.core.Remove(ctx, s.ID, s.Entry.AgentIDs(s.ID), false)
	case s.missing:
		return fmt.Errorf("plugin %s: %w", s.ID, s.Err)
	case !f.options.Serving:
		return nil
	case f.options.Yes:
		f.offerApproval(p, s)
	}
	kept, err := f.core.Reload(ctx, f.candidate(ctx, p, s))
	if kept {
		f.note(s, err)
		return fmt.Errorf("plugin %s was not reloaded, and runs as it was: %w", s.ID, err)
	}
	f.note(s, nil)
	return err
}

// SetEnabled turns an entry, or a plugin's entries, on or off for good. To turn
// one on also starts its agents that have deregistered or were ended; the name may be one of those.
func (f *Fleet) SetEnabled(ctx context.Context, name string, enabled bool) error {
	p, err := f.plan()
	if err != nil {
		return abi.Errorf(abi.ErrInvalid, "%v", err)
	}
	slots := p.entryNamed(name)
	if len(slots) == 0 && enabled {
		// A replica, or a plugin that serve is given by its path.
		if err := f.core.EnablePlugin(ctx, name); errors.Is(err, abi.ErrNotFound) {
			return p.unknown(name)
		} else if err != nil {
			return err
		}
		return lockfile.Update(p.config.Project, func(l *lockfile.Lock) error {
			delete(l.Enabled, name)
			return nil
		})
	} else if len(slots) == 0 {
		return p.unknown(name)
	}
	if err := lockfile.Update(p.config.Project, func(l *lockfile.Lock) error {
		for _, s := range slots {
			if off, _ := f.core.Check(ctx, core.Candidate{ID: s.ID, Entry: s.Entry, Off: p.forbids(s)}, false); off != nil && enabled {
				return fmt.Errorf("plugin %s stays off: %w", s.ID, off)
			}
			if l.Enabled[s.ID] = enabled; enabled && s.origin != FromBundle {
				delete(l.Enabled, s.ID)
			}
		}
		return nil
	}); err != nil {
		return refusal(err)
	}
	if p, err = f.plan(); err != nil {
		return abi.Errorf(abi.ErrInvalid, "%v", err)
	}
	var changing []*slot
	for _, s := range p.entryNamed(name) {
		if enabled {
			err = errors.Join(err, f.core.Reinstate(ctx, s.Entry.AgentIDs(s.ID)))
		}
		if !enabled || !f.runsWhole(s) {
			changing = append(changing, s)
		}
	}
	return refusal(errors.Join(err, f.apply(ctx, p, changing)))
}

func (f *Fleet) runsWhole(s *slot) bool {
	agents := f.agentsByEntry()[s.ID]
	return len(agents) > 0 && !slices.ContainsFunc(agents, func(a core.PluginInfo) bool { return !working(a.State) })
}

// Uninstall stops an installed plugin, frees its agents' ids, and removes its file. Their mail and state stay.
func (f *Fleet) Uninstall(ctx context.Context, id string) error {
	p, err := f.plan()
	if err != nil {
		return abi.Errorf(abi.ErrInvalid, "%v", err)
	}
	slots := p.named(id)
	if _, installed := p.lock.Installed[id]; !installed && len(slots) == 0 {
		return p.unknown(id)
	} else if !installed {
		return abi.Errorf(abi.ErrWrongState, `%q is not the id of an installed plugin; "macp-host plugins disable" turns any off`, id)
	}
	slots = slices.DeleteFunc(slots, func(s *slot) bool { return s.origin != FromInstalled })
	for _, s := range slots {
		if err := f.core.Remove(ctx, s.ID, s.Entry.AgentIDs(s.ID), true); err != nil {
			return err
		}
	}
	return refusal(lockfile.Update(p.config.Project, func(l *lockfile.Lock) error {
		delete(l.Installed, id)
		for _, s := range slots {
			delete(l.Enabled, s.ID)
			delete(l.Approved, id)
		}
		if err := os.Remove(lockfile.ModulePath(p.config.Project, id)); !errors.Is(err, fs.ErrNotExist) {
			return err
		}
		return nil
	}))
}
