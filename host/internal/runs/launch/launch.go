// Package launch fills the seats of a run with plugins and processes, and keeps
// the runs of a serving host going: their deadlines, and their workers after a restart.
package launch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"os"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/semaphore"

	"github.com/macp-host/macp-host/abi"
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
	"github.com/macp-host/macp-host/internal/shape"
)

// Launcher is safe for concurrent use.
type Launcher struct {
	plugins    *lifecycle.Manager
	cluster    *cluster.Member
	bus        *bus.Bus
	reconciler *reconcile.Reconciler
	settings   config.Runs
	log        *slog.Logger
	pool       workers.Pool
	room       *semaphore.Weighted
	// turn spreads runs over a plugin's replicas.
	turn atomic.Uint64

	// ctx ends at Stop. Begun is closed once url is set and the runs of an earlier host are taken up.
	ctx   context.Context
	stop  func()
	begun chan struct{}
	url   string
	// failures is the level that those of workers are logged at.
	failures slog.Level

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
		bus:        options.Bus,
		plugins:    options.Plugins,
		reconciler: options.Reconciler,
		cluster:    options.Cluster,
		settings:   settings,
		log:        options.Log,
		pool:       workers.Pool{PassEnv: settings.PassEnv, Log: options.Log},
		room:       semaphore.NewWeighted(int64(settings.MaxWorkers)),
		begun:      make(chan struct{}),
		active:     map[string]chan struct{}{},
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

// Local is what only a command on the host's machine may say, since it decides which programs run.
type Local struct {
	// These stand in for the host's own, if they are set.
	Packs     []string `json:"packs,omitzero"`
	Manifests []string `json:"manifests,omitzero"`
	WorkDir   string   `json:"workDir,omitzero"`
	// Approved lists the digests of plugins that may have what they ask for.
	Approved    []string          `json:"approved,omitzero"`
	TypedInputs map[string]string `json:"typedInputs,omitzero"`
	// Key is the idempotency key, if the pack has none. The same order again takes its run up.
	Key string `json:"key,omitzero" check:"name"`
}

// Compile makes the request, and starts nothing.
func (l *Launcher) Compile(ctx context.Context, o Order) (*packs.Compiled, error) {
	if o.Arguments = o.TypedInputs; len(o.Packs) == 0 {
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
	if err := l.await(ctx); err != nil {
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
		if o.WorkDir, err = os.Getwd(); err != nil {
			return nil, false, err
		}
	}
	manifests, err := packs.ReadManifests(o.Manifests)
	for i := 0; i < len(compiled.ParticipantBindings) && err == nil; i++ {
		casting := compiled.ParticipantBindings[i]
		launch.Bindings[casting.ParticipantID], err = l.bind(ctx, o, &manifests, casting)
	}
	if err != nil {
		return nil, false, err
	}
	return l.start(ctx, launch)
}

func (l *Launcher) bind(ctx context.Context, o Order, manifests *packs.Manifests, c packs.ParticipantBinding) (runs.Binding, error) {
	b := runs.Binding{ScenarioRef: o.ScenarioRef, AgentRef: c.AgentRef, DisplayName: c.DisplayName}
	m, err := manifests.Find(c.AgentRef)
	if err != nil {
		return b, err
	} else if m == nil {
		if b.AgentID, err = l.pluginFor(c.AgentRef); errors.Is(err, abi.ErrNotFound) {
			err = manifests.Missing(c.AgentRef)
		}
		return b, err
	}
	if b.DisplayName, b.Agent = cmp.Or(c.DisplayName, m.Name), m.Agent(); !m.IsPlugin() {
		b.Process, err = m.Process(o.WorkDir)
		return b, err
	}
	name := m.Entrypoint.Value
	if b.AgentID, err = l.pluginFor(name); !errors.Is(err, abi.ErrNotFound) {
		return b, err
	}
	b.Plugin = &runs.PluginRef{Path: m.Resolve(o.WorkDir, name)}
	if _, err := os.Stat(b.Plugin.Path); err != nil && shape.CheckSlug("", name) == nil {
		return b, runs.Errorf(runs.AgentNotFound, "%s: entrypoint.value: there is no loaded plugin %q, and no such file or folder", m.Path, name)
	}
	if l.reconciler == nil {
		return b, runs.Errorf(runs.AgentUnavailable, "%s: entrypoint.value: the program that embeds this host has not loaded a plugin %q", m.Path, name)
	}
	if name, b.Plugin.Digest, err = l.reconciler.Adopt(ctx, b.Plugin.Path, o.Approved); err != nil {
		return b, unavailable(err, m.Path+": entrypoint.value: ")
	}
	b.AgentID, err = l.pluginFor(name)
	return b, err
}

// pluginFor picks an agent of a loaded plugin.
func (l *Launcher) pluginFor(name string) (agentID string, err error) {
	agents, err := l.plugins.Seatable(name)
	if err != nil {
		return "", unavailable(err, "")
	}
	return agents[l.turn.Add(1)%uint64(len(agents))], nil
}

func unavailable(cause error, prefix string) error {
	known, ok := errors.AsType[*abi.Error](cause)
	if !ok || known.ReasonCode != abi.ErrWrongState {
		return cause
	}
	refusal, _ := errors.AsType[*abi.Error](runs.Errorf(runs.AgentUnavailable, "%s%s", prefix, known.Message))
	maps.Copy(refusal.Metadata, known.Metadata)
	return refusal
}

// Start runs a bare request. It starts no process. A plugin with the runs grant takes the seat that has its id.
func (l *Launcher) Start(ctx context.Context, r *runs.Request) (run *store.Run, fresh bool, err error) {
	if err := l.await(ctx); err != nil {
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

func (l *Launcher) await(ctx context.Context) error {
	select {
	case <-l.begun:
	case <-l.ctx.Done():
	case <-ctx.Done():
		return ctx.Err()
	}
	if l.ctx.Err() != nil {
		return ops.Closing()
	}
	return nil
}
