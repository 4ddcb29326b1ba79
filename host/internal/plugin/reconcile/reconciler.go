// Package reconcile keeps a host's plugins as macp.yaml, macp.lock and the files on disk say that they should be. It
// keeps no state of its own about them: each time, it makes a plan from the files and compares that with what package
// lifecycle has loaded. It works without a serving host too, and then starts nothing.
package reconcile

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"sync"

	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/host/internal/ops"
	"github.com/macp-host/macp-host/host/internal/plugin/build"
	"github.com/macp-host/macp-host/host/internal/plugin/catalog"
	"github.com/macp-host/macp-host/host/internal/plugin/hostlock"
	"github.com/macp-host/macp-host/host/internal/plugin/lifecycle"
)

// Options says where plugins come from.
type Options struct {
	Plugins   *lifecycle.Manager
	Guards    *ops.Guards
	Ownership *hostlock.Ownership
	// InCluster reports that other hosts may share the bus.
	InCluster bool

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
	// Progress gets the output of builds.
	Progress io.Writer
}

// Reconciler is safe for concurrent use.
type Reconciler struct {
	plugins *lifecycle.Manager
	options Options

	adopting sync.Mutex

	mu sync.Mutex
	// adopted lists the paths of the plugins that runs have asked for.
	adopted []string
	// granted holds the approvals for this run, by plugin.
	granted map[string]catalog.Requested
	// entryLocks keeps two changes of one entry from overlapping.
	entryLocks map[string]*sync.Mutex
	// idAt holds the id that each path had when it was last readable.
	idAt map[string]string
}

// New returns a reconciler.
func New(options Options) *Reconciler {
	return &Reconciler{
		plugins:    options.Plugins,
		options:    options,
		granted:    map[string]catalog.Requested{},
		entryLocks: map[string]*sync.Mutex{},
		idAt:       map[string]string{},
	}
}

func (f *Reconciler) lockEntry(id string) (unlock func()) {
	f.mu.Lock()
	lock := cmp.Or(f.entryLocks[id], new(sync.Mutex))
	f.entryLocks[id] = lock
	f.mu.Unlock()
	lock.Lock()
	return lock.Unlock
}

// Admit is app.Admit, for every plugin that there is.
func (f *Reconciler) Admit(ctx context.Context) (finish func() error, err error) {
	p, err := f.plan()
	if err != nil {
		return nil, err
	}
	if err := f.liftUnwantedGuards(ctx, p); err != nil {
		return nil, err
	}
	var candidates []lifecycle.Candidate
	for _, s := range p.slots {
		f.offerApproval(p, s)
		if err := f.requireGuard(ctx, p, s); err != nil {
			return nil, err
		}
		for _, warning := range warningsOf(s) {
			f.options.Log.Warn(warning, "plugin", s.ID)
		}
		if s.missing && s.Off == nil {
			f.options.Log.Warn("a plugin is missing", "plugin", s.ID, "reason", s.Err)
		} else if !s.idle {
			candidates = append(candidates, f.candidate(ctx, p, s))
		}
	}
	return f.plugins.Admit(ctx, candidates...)
}

func (f *Reconciler) offerApproval(p *plan, s *slot) {
	if s.origin == FromArgument && len(s.pending) > 0 && s.Off == nil && s.Entry.IsEnabled() && f.options.Approve(s.ID, s.pending) {
		f.grant(p, s)
	}
}

func (f *Reconciler) grant(p *plan, s *slot) {
	f.mu.Lock()
	f.granted[s.Manifest.ID] = catalog.RequestedBy(s.Manifest)
	f.mu.Unlock()
	f.judge(p, s)
}

// candidate builds a bundled plugin, if it is going to run.
func (f *Reconciler) candidate(ctx context.Context, p *plan, s *slot) lifecycle.Candidate {
	c := s.Candidate
	c.Fingerprint = s.fingerprint()
	if off, err := f.plugins.Check(ctx, c, false); s.origin == FromBundle && off == nil && err == nil {
		modules, err := build.Bundled.Build(ctx, cmp.Or(p.config.CacheDir, config.DefaultCacheDir()), f.options.Progress, s.Manifest.ID)
		if c.Err = err; err == nil {
			c.Plugin.Code = modules[0]
		}
	}
	return c
}
