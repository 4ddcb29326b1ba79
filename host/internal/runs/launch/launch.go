// Package launch fills the seats of a run with plugins and processes, and keeps
// the runs of a serving host going: their deadlines, and their workers after a restart.
package launch

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"os"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/macp-host/macp-host/host/internal/agent/cluster"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/host/internal/ops"
	"github.com/macp-host/macp-host/host/internal/plugin/lifecycle"
	"github.com/macp-host/macp-host/host/internal/plugin/reconcile"
	"github.com/macp-host/macp-host/host/internal/runs"
	"github.com/macp-host/macp-host/host/internal/runs/modes"
	"github.com/macp-host/macp-host/host/internal/runs/packs"
	"github.com/macp-host/macp-host/host/internal/runs/workers"
	"github.com/macp-host/macp-host/host/internal/store"
)

// Launcher starts runs and supervises their workers. It is safe for concurrent use.
type Launcher struct {
	plugins     *lifecycle.Manager
	cluster     *cluster.Member
	bus         *bus.Bus
	reconciler  *reconcile.Reconciler
	settings    config.Runs
	log         *slog.Logger
	pool        workers.Pool
	workerSlots *semaphore.Weighted
	// nextReplica spreads runs over a plugin's replicas.
	nextReplica atomic.Uint64

	// ctx ends at Stop. Ready is closed once url is set and the runs of an earlier host are resumed.
	ctx   context.Context
	stop  func()
	ready chan struct{}
	url   string
	// failureLevel is the level at which failures of workers are logged.
	failureLevel slog.Level

	mu   sync.Mutex
	jobs sync.WaitGroup
	// active holds a channel for each run that is supervised here, until it is over and its workers are gone.
	active map[string]chan struct{}
}

// Options holds what a Launcher needs.
type Options struct {
	Bus     *bus.Bus
	Plugins *lifecycle.Manager
	// Reconciler loads the plugins that manifests name by their path. It is nil for an embedded host.
	Reconciler *reconcile.Reconciler
	// Cluster is nil on SQLite.
	Cluster  *cluster.Member
	Settings config.Runs
	Log      *slog.Logger
}

// New returns a launcher whose launches wait for Begin.
func New(options Options) *Launcher {
	settings := options.Settings
	settings.MaxWorkers = cmp.Or(settings.MaxWorkers, 256)
	l := &Launcher{
		bus:         options.Bus,
		plugins:     options.Plugins,
		reconciler:  options.Reconciler,
		cluster:     options.Cluster,
		settings:    settings,
		log:         options.Log,
		pool:        workers.Pool{PassEnv: settings.PassEnv, Log: options.Log},
		workerSlots: semaphore.NewWeighted(int64(settings.MaxWorkers)),
		ready:       make(chan struct{}),
		active:      map[string]chan struct{}{},
	}
	l.ctx, l.stop = context.WithCancel(context.Background())
	return l
}

// Order asks for a run of a scenario.
type Order struct {
	packs.Choice
	Local
	// Unstaffed leaves the seats to workers that the host does not run.
	Unstaffed bool `json:"-"`
}

// Local is what only a command on the host's machine may set, since it decides which programs run.
type Local struct {
	// These replace the host's settings, if they are set.
	Packs     []string `json:"packs,omitzero"`
	Manifests []string `json:"manifests,omitzero"`
	WorkDir   string   `json:"workDir,omitzero"`
	// Approved lists the digests of plugins that may have what they ask for.
	Approved    []string          `json:"approved,omitzero"`
	TypedInputs map[string]string `json:"typedInputs,omitzero"`
	// Key is the idempotency key, if the pack has none. Repeating the order resumes its run.
	Key string `json:"key,omitzero" check:"name"`
}

// Compile builds a scenario's request, and starts nothing.
func (l *Launcher) Compile(ctx context.Context, o Order) (*packs.Compiled, error) {
	o.Arguments = o.TypedInputs
	if len(o.Packs) == 0 {
		o.Packs = l.settings.Packs
	}
	c, err := packs.Compile(o.Packs, o.Choice)
	if err != nil {
		return nil, err
	}
	r := c.ExecutionRequest
	r.Execution.IdempotencyKey = cmp.Or(r.Execution.IdempotencyKey, o.Key)
	return c, l.bus.Read(ctx, func(t *bus.Tx) error {
		id := cmp.Or(r.Session.PolicyVersion, modes.DefaultPolicy)
		definition, err := t.Policies().Get(id)
		if definition == nil && id != modes.DefaultPolicy {
			c.Warnings = append(c.Warnings, fmt.Sprintf("the run has no rules, since the policy %q is not defined", id))
		}
		return err
	})
}

// Launch starts a compiled scenario. If a seat cannot be filled, there is no run.
func (l *Launcher) Launch(ctx context.Context, o Order, compiled *packs.Compiled) (run *store.Run, fresh bool, err error) {
	if err := l.awaitReady(ctx); err != nil {
		return nil, false, err
	}
	if o.Key == "" { // a command shows them itself
		for _, warning := range compiled.Warnings {
			l.log.Warn("a scenario may have a mistake", "warning", warning)
		}
	}
	launch := runs.Launch{Request: compiled.ExecutionRequest, FromPack: true, Bindings: map[string]runs.Binding{}}
	if o.Unstaffed {
		return l.start(ctx, launch)
	}
	if len(o.Manifests) == 0 {
		o.Manifests = l.settings.Manifests
		o.WorkDir, err = os.Getwd()
		if err != nil {
			return nil, false, err
		}
	}
	manifests, err := packs.ReadManifests(o.Manifests)
	if err != nil {
		return nil, false, err
	}
	for _, participant := range compiled.ParticipantBindings {
		binding, err := l.bind(ctx, o, &manifests, participant)
		if err != nil {
			return nil, false, err
		}
		launch.Bindings[participant.ParticipantID] = binding
	}
	return l.start(ctx, launch)
}

// Start runs a bare request. It starts no process. A plugin with the runs grant takes the seat that has its id.
func (l *Launcher) Start(ctx context.Context, r *runs.Request) (run *store.Run, fresh bool, err error) {
	if err := l.awaitReady(ctx); err != nil {
		return nil, false, err
	}
	launch := runs.Launch{Request: r, Bindings: map[string]runs.Binding{}}
	for _, id := range r.SeatIDs() {
		if agentID, err := l.pluginFor(id); err == nil {
			launch.Bindings[id] = runs.Binding{AgentID: agentID}
		}
	}
	return l.start(ctx, launch)
}

func (l *Launcher) start(ctx context.Context, launch runs.Launch) (run *store.Run, fresh bool, err error) {
	err = l.bus.Write(ctx, func(t *bus.Tx) (err error) {
		run, fresh, err = runs.Start(t, launch)
		return err
	})
	if err == nil && !run.Ended() {
		l.track(run.ID, !fresh)
	}
	return run, fresh, err
}

func (l *Launcher) awaitReady(ctx context.Context) error {
	select {
	case <-l.ready:
	case <-l.ctx.Done():
	case <-ctx.Done():
		return ctx.Err()
	}
	if l.ctx.Err() != nil {
		return ops.Closing()
	}
	return nil
}
