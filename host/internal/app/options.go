package app

import (
	"cmp"
	"context"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/macp-host/macp-host/host/internal/agent/scheduler"
	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/host/internal/plugin/hostlock"
	"github.com/macp-host/macp-host/host/internal/runtime"
	"github.com/macp-host/macp-host/host/internal/store/sqlite"
)

// Options configures a host. Only DB or URL is required.
type Options struct {
	// DB is the SQLite file. With a URL it is only the stem of the names of the host's lock files, and may be empty.
	DB string
	// URL is that of a PostgreSQL database.
	URL            string
	Store          sqlite.Options
	DefaultChannel string
	Vault          config.Vault
	Sandbox        config.Sandbox
	Turns          config.Turns
	// Project is the folder that a manifest's paths are from. The default is the working folder.
	Project string
	// Private lists the files that no plugin may read, beside the database and the cache.
	Private []string
	// Getenv looks up secrets. The default is os.Getenv.
	Getenv func(name string) string
	// CacheDir defaults to config.DefaultCacheDir.
	CacheDir string
	// Grace is how long calls in flight get to finish. The default is 10 s.
	Grace  time.Duration
	Log    *slog.Logger
	Timing scheduler.Timing
	// Runtimes adds to the built-in runtimes, by name.
	Runtimes map[string]runtime.Runtime
	// Sweep is how often overdue messages and assistants' leases are expired. The default is 10 s.
	Sweep time.Duration
	// Retention, if set, is how long a host that has started keeps what is finished.
	Retention time.Duration
}

func (o Options) withDefaults() Options {
	o.Log = cmp.Or(o.Log, slog.New(slog.DiscardHandler))
	o.Grace = cmp.Or(o.Grace, 10*time.Second)
	o.Sweep = cmp.Or(o.Sweep, 10*time.Second)
	o.CacheDir = cmp.Or(o.CacheDir, config.DefaultCacheDir())
	if o.Getenv == nil {
		o.Getenv = os.Getenv
	}
	return o
}

// privateFiles lists what no read grant shows. That includes the files beside the database, and beside where a link to it leads.
func (o Options) privateFiles() []string {
	paths := append(slices.Clone(o.Private), config.CodeDir(o.CacheDir))
	if o.DB == "" {
		return paths
	}
	resolved, _ := filepath.EvalSymlinks(o.DB)
	for _, suffix := range append(hostlock.Suffixes(o.URL != ""), "", "-wal", "-shm", "-journal", "-token") {
		paths = append(paths, o.DB+suffix, cmp.Or(resolved, o.DB)+suffix)
	}
	return paths
}

// OpenProject opens the bus that a project's settings name, and keeps its files out of git. tuning is for an SQLite file.
func OpenProject(ctx context.Context, cfg *config.Config, tuning sqlite.Options, log *slog.Logger) (*Host, error) {
	tuning.Relaxed = cfg.Durability == "normal"
	h, err := Open(ctx, Options{
		DB:             cfg.DBPath,
		URL:            cfg.DBURL,
		Store:          tuning,
		DefaultChannel: cfg.DefaultChannel,
		Vault:          cfg.Vault,
		Sandbox:        cfg.Sandbox,
		Turns:          cfg.Turns,
		Project:        cfg.Project,
		Private:        cfg.Private,
		CacheDir:       cfg.CacheDir,
		Grace:          time.Duration(cfg.ShutdownGrace),
		Retention:      time.Duration(cfg.Retention),
		Log:            log,
	})
	if err != nil {
		return nil, err
	}
	if err := cfg.KeepProjectID(); err != nil {
		log.Debug("cannot write down the project's id", "error", err) // as in a read-only folder
	}
	if cfg.DBURL == "" {
		h.ignoreBusInGit()
	}
	return h, nil
}
