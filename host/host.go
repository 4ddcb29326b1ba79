// Package host embeds macp-host in a Go program: open a bus, load Wasm plugins
// on it, and take part as an agent.
//
// A refused operation is an *abi.Error, and errors.Is matches its code. All
// methods are safe for concurrent use.
//
// To compile a plugin, the host starts the program again as a child that it can
// kill. The child ends before main, but some packages' init functions run in it.
package host

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/app"
	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/host/internal/plugin/catalog"
	"github.com/macp-host/macp-host/host/internal/store/sqlite"
	"github.com/macp-host/macp-host/internal/pgurl"
	"github.com/macp-host/macp-host/internal/shape"
)

// Options configures a host. Only DB is required.
type Options struct {
	// DB is the path of the SQLite file, which is created if needed, or a postgres:// URL.
	DB string
	// Durability is "full", the default, or "normal", which survives a crash of
	// the program but not of the machine.
	Durability string
	// DefaultChannel, if set, is joined at registration and stands for an
	// omitted channel.
	DefaultChannel string
	// Vault bounds what register_vault may read.
	Vault VaultOptions
	// Sandbox bounds all plugins together.
	Sandbox SandboxOptions
	// Getenv looks up the values of plugins' secrets. The default is os.Getenv.
	Getenv func(name string) string
	// CacheDir holds compiled plugins. The default is in the user's cache folder.
	CacheDir string
	// ShutdownGrace is how long plugins' calls in flight get to finish. The default is 10 s.
	ShutdownGrace time.Duration
	// Logger gets the host's log and what plugins print. The default is slog.Default.
	Logger *slog.Logger
}

// SandboxOptions bounds all plugins together.
type SandboxOptions struct {
	// MemoryMB is for all instances. Idle ones are dropped to keep it. The default is 2,048.
	MemoryMB int
	// CompileMs and CompileMB bound the compiling of one module. The defaults are 120,000 and 2,048.
	CompileMs int
	CompileMB int
}

// VaultOptions bounds what register_vault may read.
type VaultOptions struct {
	// Roots lists the folders in which a vault may lie. Nil means the working folder.
	Roots []string
	// MaxFileMB is the size above which a file is skipped. The default is 1.
	MaxFileMB int
	// MaxFiles and MaxTotalMB bound a whole folder. The defaults are 10,000 and 64.
	MaxFiles   int
	MaxTotalMB int
}

func (o VaultOptions) rules() (rules config.Vault, err error) {
	if rules = config.Vault(o); o.Roots == nil {
		rules.Roots = []string{"."}
	}
	if err := shape.Check(&rules); err != nil {
		return rules, fmt.Errorf("host: Options.Vault: %w", err)
	}
	rules.Roots = slices.Clone(rules.Roots)
	for i := 0; i < len(rules.Roots) && err == nil; i++ {
		rules.Roots[i], err = filepath.Abs(rules.Roots[i])
	}
	return rules, err
}

// Host is an open bus.
type Host struct{ core *app.Core }

// Open opens the bus. Other programs may have the same file open.
func Open(ctx context.Context, options Options) (*Host, error) {
	if options.DB == "" {
		return nil, errors.New("host: Options.DB is required")
	}
	if d := options.Durability; d != "" && d != "full" && d != "normal" {
		return nil, fmt.Errorf("host: Options.Durability must be full or normal, not %q", d)
	}
	if options.DefaultChannel != "" {
		if err := shape.CheckName("host: Options.DefaultChannel", options.DefaultChannel); err != nil {
			return nil, err
		}
	}
	rules, err := options.Vault.rules()
	if err != nil {
		return nil, err
	}
	limits := config.Sandbox(options.Sandbox)
	if err := shape.Check(&limits); err != nil {
		return nil, fmt.Errorf("host: Options.Sandbox: %w", err)
	}
	path, url := options.DB, ""
	if pgurl.IsURL(path) {
		path, url = "", path
	}
	c, err := app.Open(ctx, app.Options{
		Sandbox: limits, Getenv: options.Getenv,
		DB: path, URL: url, Store: sqlite.Options{Relaxed: options.Durability == "normal"}, DefaultChannel: options.DefaultChannel,
		Vault: rules, CacheDir: options.CacheDir, Grace: options.ShutdownGrace, Log: cmp.Or(options.Logger, slog.Default()),
	})
	if err != nil {
		return nil, err
	}
	return &Host{c}, nil
}

// PluginOptions is what the operator says about a plugin.
type PluginOptions struct {
	// ID is the agent's id. The default is the manifest's. Only with an ID does
	// a plugin inherit the mail and state that another agent has left under it.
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
	// AuditAll has every operation recorded, and not only refusals, requests and file reads.
	AuditAll bool
	// Limits win over the manifest's.
	Limits abi.Limits
	// Approve grants what the manifest asks for. Without it, a plugin that asks
	// for more than Permissions, Secrets, Tools and Limits settle is not loaded.
	Approve bool
}

// Load registers and starts the plugin in a .wasm file or a folder. Its mail
// queues until Run. Only one host at a time can load plugins on a file.
func (h *Host) Load(ctx context.Context, path string, options PluginOptions) error {
	c, err := candidate(path, options)
	if err != nil {
		return err
	}
	return h.core.Load(ctx, c)
}

// Reload is Load, in place of the plugin that runs under that id. Its call
// finishes first, and its mail and state carry over. After an error it goes on as it was,
// unless the options revoke something that it had.
func (h *Host) Reload(ctx context.Context, path string, options PluginOptions) error {
	c, err := candidate(path, options)
	if err == nil {
		_, err = h.core.Reload(ctx, c)
	}
	return err
}

func candidate(path string, options PluginOptions) (app.Candidate, error) {
	settings, err := json.Marshal(options.Config)
	if err != nil {
		return app.Candidate{}, fmt.Errorf("host: PluginOptions.Config: %w", err)
	}
	entry := config.Entry{
		Replicas: options.Replicas, Config: settings, Env: options.Env, Agent: options.Agent,
		Permissions: options.Permissions, Secrets: slices.Clone(options.Secrets), Tools: options.Tools, Limits: options.Limits,
	}
	if options.AuditAll {
		entry.Audit = "full"
	}
	plugin, err := catalog.Read(path)
	return app.Candidate{
		ID: cmp.Or(options.ID, plugin.Manifest.ID), Plugin: plugin, Entry: entry, Err: err, Approved: options.Approve,
		Source: path, Managed: true, NamedByOperator: options.ID != "",
	}, nil
}

// Unload stops the plugin that was loaded under an id, as Close would, and
// frees its code. Its mail queues until it is loaded again. Sends no longer wait for
// its hooks, even if only an earlier program had loaded it.
func (h *Host) Unload(ctx context.Context, id string) error { return h.core.Unload(ctx, id) }

// Run hands plugins their mail and timers until ctx ends or the host is
// closed, and then stops them for good. Agents work with or without it.
// It returns an error if the database is deleted, moved or replaced.
func (h *Host) Run(ctx context.Context) error {
	if _, err := h.core.Own(ctx); err != nil {
		return err
	}
	h.core.Start()
	select {
	case <-ctx.Done():
	case <-h.core.Draining():
	case <-h.core.Lost():
		return h.core.Ping(ctx)
	}
	h.core.Drain()
	return nil
}

// Close stops the plugins and closes the file. Sessions stay active, so mail
// queues until the next time.
func (h *Host) Close() error { return h.core.Close() }
