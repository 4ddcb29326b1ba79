package lifecycle

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/agent/scheduler"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/host/internal/egress"
	"github.com/macp-host/macp-host/host/internal/ops"
	"github.com/macp-host/macp-host/host/internal/ops/audit"
	"github.com/macp-host/macp-host/host/internal/plugin/catalog"
	"github.com/macp-host/macp-host/host/internal/runtime"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/schema"
	"github.com/macp-host/macp-host/internal/shape"
)

// version is one load of an entry: its resolved settings, its agents, and what those share.
type version struct {
	Candidate
	resolved catalog.Resolved
	// guard is nil for a plugin with no hook that can change or refuse a request.
	guard  *store.Guard
	agents []*agent

	// Manager.mu guards the rest. listed counts the version's agents in Manager.agents.
	listed       int
	module       runtime.Module
	network      *egress.Client
	failedReload *FailedReload
}

// newVersion resolves a candidate's settings, and sets Err if the plugin cannot run under them.
func (m *Manager) newVersion(candidate Candidate) *version {
	v := &version{Candidate: candidate, guard: candidate.Guard()}
	if v.Off == nil && !v.Entry.IsEnabled() {
		v.Off = catalog.WithFix(errors.New("its entry has enabled: false"),
			"change that in macp.yaml, and run: macp-host plugins reload %s", v.ID)
	}
	spec, err := m.resolve(v)
	if v.Err == nil {
		v.Err = err
	}
	for i, id := range v.Entry.AgentIDs(v.ID) {
		spec.AgentID = id
		spec.Lazy = i > 0 // one replica is enough to show that the plugin starts
		v.agents = append(v.agents, &agent{version: v, spec: spec, state: Starting})
	}
	return v
}

// resolve returns the spec that a version's agents share, and the first fault in its settings.
// It goes on after a fault, since a version that cannot run is still listed and still guards.
func (m *Manager) resolve(v *version) (scheduler.Spec, error) {
	manifest := v.Plugin.Manifest
	badEntry := shape.Check(&v.Entry)
	if badEntry != nil {
		v.Entry = config.Entry{}
	}
	resolved, badGrant := catalog.Resolve(manifest, v.Entry, m.options.Project)
	settings, badSettings := catalog.Configure(manifest, v.Entry.Config)
	tools, badTools := compileTools(v.ID, resolved.Tools)
	v.resolved = resolved
	spec := scheduler.Spec{
		HostedAgent: bus.HostedAgent{
			Settings:     resolved.Agent,
			Grant:        resolved.Grant,
			Timers:       manifest.Timers,
			Watches:      manifest.Watches,
			StorageBytes: int64(resolved.Limits.StateMB) << 20,
			Digest:       v.Plugin.Digest(),
			AuditAll:     v.Entry.Audit == "full",
			Source:       v.Source,
			Managed:      v.Managed,
			MayInherit:   v.NamedByOperator,
		},
		Ops:            &m.options.Ops,
		Limits:         resolved.Limits,
		Config:         settings,
		DefaultChannel: m.options.Ops.DefaultChannel,
		SteerFrom:      v.Entry.SteerFrom,
		Repeatable:     v.Entry.Repeatable,
		NoJournal:      v.Entry.Journal != nil && !*v.Entry.Journal,
		EntryID:        v.ID,
		Tools:          tools,
		Hooks:          manifest.Hooks,
	}
	for _, err := range []error{shape.CheckSlug("its id", v.ID), badEntry, badGrant, badSettings, v.Entry.CheckRepeatable()} {
		if err != nil {
			return spec, catalog.WithFix(err, "fix plugins.entries.%s in macp.yaml", v.ID)
		}
	}
	if len(resolved.Requests) > 0 && !v.Approved {
		unapproved := fmt.Errorf("it is not approved to %s", strings.Join(resolved.Requests, ", and "))
		return spec, catalog.WithFix(unapproved, "run: macp-host plugins approve %s", v.ID)
	}
	return spec, badTools
}

func compileTools(entryID string, declared []abi.Tool) (tools []ops.Tool, err error) {
	for _, tool := range declared {
		input, err := schema.Compile(tool.InputSchema)
		if err != nil {
			return nil, err
		}
		tools = append(tools, ops.Tool{Name: entryID + "." + tool.Name, Description: tool.Description, Schema: input})
	}
	return tools, nil
}

// prepare gets all that a plugin needs to start: its secrets, its folders and its compiled code. It runs none of that code.
func (m *Manager) prepare(ctx context.Context, v *version) error {
	secrets, env, err := v.resolved.ReadSecrets(v.Entry.Env, m.options.Getenv)
	if err != nil {
		return catalog.WithFix(err, "set the variable, and restart the host")
	}
	for name, folder := range v.resolved.Grant.Read {
		if info, err := os.Stat(folder.Path); err != nil || !info.IsDir() {
			missing := fmt.Errorf("permissions.read.%s: there is no folder %q", name, folder.Path)
			return catalog.WithFix(missing, "make it, or grant another under plugins.entries.%s", v.ID)
		}
	}
	module, err := m.loadCode(ctx, v)
	if err != nil {
		if ctx.Err() == nil {
			m.options.Ops.Audit.Add(v.agents[0].spec.Caller(), audit.Event{Kind: audit.Failure, Outcome: "loading: " + err.Error()})
		}
		return catalog.WithFix(err, "build it again or get another version, or raise the limit if one is named")
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	v.module = module
	v.network = egress.NewClient(v.resolved.Origins, secrets)
	v.Plugin.Code = nil // the module has what it needs of it
	for _, a := range v.agents {
		a.spec.Module = module
		a.spec.Network = v.network
		a.spec.Env = env
	}
	return nil
}

func (m *Manager) loadCode(ctx context.Context, v *version) (runtime.Module, error) {
	engine := m.options.Runtimes[v.Plugin.Runtime]
	if engine == nil {
		return nil, fmt.Errorf("this host has no runtime %q", v.Plugin.Runtime)
	}
	return engine.Load(ctx, v.ID, v.Plugin.Code, runtime.Limits{
		MemoryMB: v.resolved.Limits.MemoryMB,
		CPU:      time.Duration(v.resolved.Limits.CPUMs) * time.Millisecond,
		Timeout:  v.callTimeout(),
		// A limit that someone has set is for the whole call. The defaults are only to stop a call that is stuck.
		RenewCPU:     v.Entry.Limits.CPUMs == 0 && v.Plugin.Manifest.Limits.CPUMs == 0,
		RenewTimeout: v.Entry.Limits.TimeoutMs == 0 && v.Plugin.Manifest.Limits.TimeoutMs == 0,
	})
}

func (v *version) callTimeout() time.Duration {
	return time.Duration(v.resolved.Limits.TimeoutMs) * time.Millisecond
}

// release frees the code, once no agent and no hook can be in a call.
func (v *version) release() error {
	if v.module == nil {
		return nil
	}
	v.network.Close()
	return v.module.Close()
}
