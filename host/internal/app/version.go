package app

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/host/internal/runtime"

	"github.com/macp-host/macp-host/host/internal/agent/scheduler"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/egress"
	"github.com/macp-host/macp-host/host/internal/ops"
	"github.com/macp-host/macp-host/host/internal/ops/audit"
	"github.com/macp-host/macp-host/host/internal/plugin/catalog"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/schema"
	"github.com/macp-host/macp-host/internal/shape"
)

// version is one load of an entry: its terms, its agents, and what they share.
type version struct {
	Candidate
	terms catalog.Resolved
	// guard is nil for a plugin with no hook that can change or refuse.
	guard  *store.Guard
	agents []*hosted

	// Core.mu guards these. Users counts its agents in Core.agents.
	users   int
	module  runtime.Module
	network *egress.Client
}

// newVersion settles a candidate's terms, and sets Err if it cannot run under them.
func (c *Core) newVersion(candidate Candidate) *version {
	v := &version{Candidate: candidate, guard: candidate.Guard()}
	m, inEntry := v.Plugin.Manifest, "fix plugins.entries."+v.ID+" in macp.yaml"
	if !v.Entry.IsEnabled() {
		v.Off = cmp.Or(v.Off, catalog.WithFix(errors.New("its entry has enabled: false"), "change that in macp.yaml, and run: macp-host plugins reload %s", v.ID))
	}
	badEntry := shape.Check(&v.Entry)
	if badEntry != nil {
		v.Entry = config.Entry{}
	}
	terms, unsettled := catalog.Resolve(m, v.Entry, c.options.Project)
	config, badConfig := catalog.Configure(m, v.Entry.Config)
	v.terms, v.Err = terms, cmp.Or(v.Err, catalog.WithFix(cmp.Or(shape.CheckSlug("its id", v.ID), badEntry, unsettled, badConfig), "%s", inEntry))
	if v.Err == nil && len(terms.Requests) > 0 && !v.Approved {
		v.Err = catalog.WithFix(fmt.Errorf("it is not approved to %s", strings.Join(terms.Requests, ", and ")), "run: macp-host plugins approve %s", v.ID)
	}
	spec := scheduler.Spec{
		HostedAgent: bus.HostedAgent{
			Settings: terms.Agent, Grant: terms.Grant, Timers: m.Timers, Watches: m.Watches,
			StorageBytes: int64(terms.Limits.StateMB) << 20, Digest: v.Plugin.Digest(), AuditAll: v.Entry.Audit == "full",
			Source: v.Source, Managed: v.Managed, MayInherit: v.NamedByOperator,
		},
		Limits: terms.Limits, Config: config, DefaultChannel: c.options.DefaultChannel, EntryID: v.ID, Hooks: m.Hooks,
	}
	for _, tool := range terms.Tools {
		input, err := schema.Compile(tool.InputSchema)
		spec.Tools, v.Err = append(spec.Tools, ops.Tool{Name: v.ID + "." + tool.Name, Description: tool.Description, Schema: input}), cmp.Or(v.Err, err)
	}
	for i, id := range v.Entry.AgentIDs(v.ID) {
		spec.AgentID, spec.Lazy = id, i > 0
		v.agents = append(v.agents, &hosted{version: v, spec: spec, state: StateStarting})
	}
	return v
}

// prepare gets all that a plugin needs to start, and runs none of its code.
func (c *Core) prepare(ctx context.Context, v *version) error {
	secrets, env, err := v.terms.ReadSecrets(v.Entry.Env, c.options.Getenv)
	if err != nil {
		return catalog.WithFix(err, "set the variable, and restart the host")
	}
	for name, folder := range v.terms.Grant.Read {
		if info, err := os.Stat(folder.Path); err != nil || !info.IsDir() {
			return catalog.WithFix(fmt.Errorf("permissions.read.%s: there is no folder %q", name, folder.Path), "make it, or grant another under plugins.entries.%s", v.ID)
		}
	}
	limits := v.terms.Limits
	module, err := c.sandbox.Load(ctx, v.ID, v.Plugin.Wasm, runtime.Limits{
		MemoryMB: limits.MemoryMB, CPU: time.Duration(limits.CPUMs) * time.Millisecond, Timeout: time.Duration(limits.TimeoutMs) * time.Millisecond,
	})
	if err != nil {
		if ctx.Err() == nil {
			c.Dispatcher.Record.Add(v.agents[0].spec.Caller(), audit.Entry{Kind: audit.Failure, Outcome: "loading: " + err.Error()})
		}
		return catalog.WithFix(err, "build it again or get another version, or raise the limit if one is named")
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	v.module, v.network, v.Plugin.Wasm = module, egress.NewClient(v.terms.Origins, secrets), nil
	for _, a := range v.agents {
		a.spec.Module, a.spec.Network, a.spec.Env = module, v.network, env
	}
	return nil
}

// release frees the code, once no agent and no hook can be in a call.
func (v *version) release() error {
	if v.module == nil {
		return nil
	}
	v.network.Close()
	return v.module.Close()
}

// Check says why a candidate would not load, without running any of its code.
// Unless thorough, it does not look for its secrets or compile it.
func (c *Core) Check(ctx context.Context, candidate Candidate, thorough bool) (off, failure error) {
	v := c.newVersion(candidate)
	if v.Off != nil || v.Err != nil || !thorough {
		return v.Off, v.Err
	}
	return nil, errors.Join(c.prepare(ctx, v), v.release())
}
