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

	// Config reads the settings again.
	Config func() (*config.Config, error)
	// Args lists the plugins on the command line. Approve is asked about their
	// requests at the start. With Yes, it is asked again whenever they request more.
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

// Reconciler loads, reloads and removes plugins to match the project's files. It is safe for concurrent use.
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

func (r *Reconciler) lockEntry(id string) (unlock func()) {
	r.mu.Lock()
	lock := cmp.Or(r.entryLocks[id], new(sync.Mutex))
	r.entryLocks[id] = lock
	r.mu.Unlock()
	lock.Lock()
	return lock.Unlock
}

// Admit passes every plugin of the project to [lifecycle.Manager.Admit].
func (r *Reconciler) Admit(ctx context.Context) (finish func() error, err error) {
	p, err := r.plan()
	if err != nil {
		return nil, err
	}
	if err := r.liftUnwantedGuards(ctx, p); err != nil {
		return nil, err
	}
	var candidates []lifecycle.Candidate
	for _, s := range p.slots {
		r.offerApproval(p, s)
		if err := r.requireGuard(ctx, p, s); err != nil {
			return nil, err
		}
		for _, warning := range warningsOf(s) {
			r.options.Log.Warn(warning, "plugin", s.ID)
		}
		if s.missing && s.Off == nil {
			r.options.Log.Warn("a plugin is missing", "plugin", s.ID, "reason", s.Err)
		} else if !s.idle {
			candidates = append(candidates, r.candidate(ctx, p, s))
		}
	}
	return r.plugins.Admit(ctx, candidates...)
}

// candidate returns a slot's candidate. It first builds a bundled plugin that is going to run.
func (r *Reconciler) candidate(ctx context.Context, p *plan, s *slot) lifecycle.Candidate {
	c := s.Candidate
	c.Fingerprint = s.fingerprint()
	if off, err := r.plugins.Check(ctx, c, false); s.origin == FromBundle && off == nil && err == nil {
		modules, err := build.Bundled.Build(ctx, cmp.Or(p.config.CacheDir, config.DefaultCacheDir()), r.options.Progress, s.Manifest.ID)
		c.Err = err
		if err == nil {
			c.Plugin.Code = modules[0]
		}
	}
	return c
}
