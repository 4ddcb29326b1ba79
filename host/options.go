package host

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"time"

	"github.com/macp-host/macp-host/host/internal/app"
	"github.com/macp-host/macp-host/host/internal/config"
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
	// Getenv looks up the values of plugins' secrets and webhooks' keys. The default is os.Getenv.
	Getenv func(name string) string
	// CacheDir holds compiled plugins. The default is in the user's cache folder.
	CacheDir string
	// ShutdownGrace is how long plugins' calls in flight get to finish. The default is 10 s.
	ShutdownGrace time.Duration
	// Retention, if set, is how long Run and Serve keep finished messages, runs and audit entries. The default is for ever.
	Retention time.Duration
	// Turns bounds the journals of finished turns.
	Turns TurnOptions
	// TLSCert and TLSKey name the PEM files for Serve. They are set here so that the key is hidden from plugins from the start.
	TLSCert, TLSKey string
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

// TurnOptions bounds the journals of finished turns, which hold their requests and responses.
type TurnOptions struct {
	// Keep is how long they are kept. The default is 72 h, and 0 removes each as its turn commits.
	Keep *time.Duration
	// KeepMB is their size in all, above which the oldest are removed. The default is 1,024.
	KeepMB int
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

// check returns the options as package app takes them, or their first fault.
func (o Options) check() (app.Options, error) {
	switch {
	case o.DB == "":
		return app.Options{}, errors.New("host: Options.DB is required")
	case o.Durability != "" && o.Durability != "full" && o.Durability != "normal":
		return app.Options{}, fmt.Errorf("host: Options.Durability must be full or normal, not %q", o.Durability)
	case o.Turns.KeepMB < 0, o.Turns.Keep != nil && *o.Turns.Keep < 0:
		return app.Options{}, errors.New("host: Options.Turns must not be negative")
	case o.Retention < 0:
		return app.Options{}, errors.New("host: Options.Retention must not be negative")
	}
	if o.DefaultChannel != "" {
		if err := shape.CheckName("host: Options.DefaultChannel", o.DefaultChannel); err != nil {
			return app.Options{}, err
		}
	}
	vault, err := o.Vault.check()
	if err != nil {
		return app.Options{}, fmt.Errorf("host: Options.Vault: %w", err)
	}
	sandbox := config.Sandbox(o.Sandbox)
	if err := shape.Check(&sandbox); err != nil {
		return app.Options{}, fmt.Errorf("host: Options.Sandbox: %w", err)
	}
	checked := app.Options{
		Store:          sqlite.Options{Relaxed: o.Durability == "normal"},
		DefaultChannel: o.DefaultChannel,
		Vault:          vault,
		Sandbox:        sandbox,
		Turns:          config.Turns{Keep: (*config.DurationOrZero)(o.Turns.Keep), KeepMB: o.Turns.KeepMB},
		Getenv:         o.Getenv,
		CacheDir:       o.CacheDir,
		Grace:          o.ShutdownGrace,
		Retention:      o.Retention,
		Log:            cmp.Or(o.Logger, slog.Default()),
	}
	if o.TLSKey != "" {
		checked.Private = []string{o.TLSKey}
	}
	if pgurl.IsURL(o.DB) {
		checked.URL = o.DB
	} else {
		checked.DB = o.DB
	}
	return checked, nil
}

func (o VaultOptions) check() (vault config.Vault, err error) {
	vault = config.Vault(o)
	vault.Roots = slices.Clone(o.Roots)
	if o.Roots == nil {
		vault.Roots = []string{"."}
	}
	if err := shape.Check(&vault); err != nil {
		return vault, err
	}
	vault.Roots, err = absolute(vault.Roots)
	return vault, err
}

func absolute(paths []string) (result []string, err error) {
	for _, path := range paths {
		path, err := filepath.Abs(path)
		if err != nil {
			return nil, err
		}
		result = append(result, path)
	}
	return result, nil
}
