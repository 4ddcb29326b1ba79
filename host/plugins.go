package host

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/host/internal/plugin/catalog"
	"github.com/macp-host/macp-host/host/internal/plugin/lifecycle"
)

// PluginOptions says how a plugin runs. It has the fields of an entry in macp.yaml.
type PluginOptions struct {
	// ID is the agent's id. The default is the manifest's. Only with an ID does
	// a plugin inherit the messages and state that another agent has left under it.
	ID string
	// Replicas above 1 gives the agents ID-1 to ID-N.
	Replicas int
	// Config goes through encoding/json, and with Env to the plugin's on_start.
	Config any
	Env    map[string]string
	// Agent overrides the manifest's, field by field.
	Agent abi.AgentSettings
	// Permissions, if set, is the grant, whatever the manifest asks for.
	Permissions *abi.Permissions
	// Secrets, if not nil, replace the manifest's.
	Secrets []abi.Secret
	// Tools, if not nil, names those of the manifest's that it offers.
	Tools []string
	// SteerFrom has globs of the agents whose urgent messages join every running turn.
	SteerFrom []string
	// Repeatable has globs of the requests that are safe to repeat, such as "POST https://search.example/*".
	Repeatable []string
	// AuditAll has every operation recorded, and not only refusals, requests and file reads.
	AuditAll bool
	// Limits win over the manifest's.
	Limits abi.Limits
	// Approve grants what the manifest asks for. Without it, a plugin that asks
	// for more than Permissions, Secrets, Tools and Limits settle is not loaded.
	Approve bool
}

// Load registers and starts the plugin in a .wasm file or a folder. Its messages
// queue until Run or Serve. Only one host at a time can load plugins on a file.
func (h *Host) Load(ctx context.Context, path string, options PluginOptions) error {
	c, err := candidate(path, options)
	if err != nil {
		return err
	}
	return h.app.Plugins.Load(ctx, c)
}

// Reload loads a plugin in place of the one that runs under its id. The running plugin's call
// finishes first, and its messages and state carry over. After an error the running plugin goes
// on as it was, unless the options revoke something that it had.
func (h *Host) Reload(ctx context.Context, path string, options PluginOptions) error {
	c, err := candidate(path, options)
	if err == nil {
		_, err = h.app.Plugins.Reload(ctx, c)
	}
	return err
}

func candidate(path string, options PluginOptions) (lifecycle.Candidate, error) {
	settings, err := json.Marshal(options.Config)
	if err != nil {
		return lifecycle.Candidate{}, fmt.Errorf("host: PluginOptions.Config: %w", err)
	}
	entry := config.Entry{
		Replicas:    options.Replicas,
		Config:      settings,
		Env:         options.Env,
		Agent:       options.Agent,
		Permissions: options.Permissions,
		Secrets:     slices.Clone(options.Secrets),
		Tools:       options.Tools,
		SteerFrom:   options.SteerFrom,
		Repeatable:  options.Repeatable,
		Limits:      options.Limits,
	}
	if options.AuditAll {
		entry.Audit = "full"
	}
	plugin, err := catalog.Read(path)
	return lifecycle.Candidate{
		ID:              cmp.Or(options.ID, plugin.Manifest.ID),
		Plugin:          plugin,
		Entry:           entry,
		Err:             err,
		Approved:        options.Approve,
		Source:          path,
		Managed:         true,
		NamedByOperator: options.ID != "",
	}, nil
}

// Unload stops the plugin that was loaded under an id, as Close would, and
// frees its code. Its messages queue until it is loaded again. Sends no longer wait for
// its hooks, even if only an earlier program had loaded it.
func (h *Host) Unload(ctx context.Context, id string) error {
	return h.app.Plugins.Unload(ctx, id)
}
