package cli

import (
	"cmp"
	"context"
	"io"
	"log/slog"
	"os"

	"github.com/spf13/cobra"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/api/httpapi"
	"github.com/macp-host/macp-host/host/internal/app"
	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/host/internal/plugin/hostlock"
	"github.com/macp-host/macp-host/host/internal/store/sqlite"
	"github.com/macp-host/macp-host/internal/shape"
)

// invocation is one run of a command. Results go to out, and all else to progress.
type invocation struct {
	cmd           *cobra.Command
	ctx           context.Context
	args          []string
	out, progress io.Writer

	// These are set by configure, open and connect.
	config *config.Config
	log    *slog.Logger
	// opened is set if the command has opened the database itself.
	opened *app.Host
	// holder describes the serving host, which holds the lock on the database.
	holder *hostlock.Info
	// logLevel, if set, is the command's default in place of info.
	logLevel string
	// store, if set, tunes how the file is opened.
	store sqlite.Options
	// sources, if set, stands in for the user's folder, flags and variables.
	sources *config.Sources
	// scratch is a folder to remove at the end.
	scratch string
	// ifMissing, if set, is what connect does in place of making a bus.
	ifMissing func() (*httpapi.Client, error)
}

// flag returns a flag's value as text, or "" if the command has no such flag.
func (in *invocation) flag(name string) string {
	if f := in.cmd.Flag(name); f != nil {
		return f.Value.String()
	}
	return ""
}

// checkNames checks those of the flags that were given. An empty value, as from a variable that is not set, is wrong usage.
func (in *invocation) checkNames(flags ...string) error {
	for _, flag := range flags {
		if !in.cmd.Flags().Changed(flag) {
			continue
		}
		if err := shape.CheckName("--"+flag, in.flag(flag)); err != nil {
			return usageError{err}
		}
	}
	return nil
}

func (in *invocation) readConfig() (*config.Config, error) {
	if in.sources != nil {
		return config.Load(*in.sources)
	}
	dir, err := os.Getwd()
	if err != nil {
		return nil, err
	}
	return config.Load(config.Sources{WorkDir: dir, Flag: in.flag, Getenv: os.Getenv})
}

func (in *invocation) configure() (err error) {
	in.config, err = in.readConfig()
	if err != nil {
		return err
	}
	var level slog.Level
	err = level.UnmarshalText([]byte(cmp.Or(in.config.LogLevel, in.logLevel, "info")))
	options := &slog.HandlerOptions{Level: level}
	if in.config.LogFormat == "json" {
		in.log = slog.New(slog.NewJSONHandler(plainJSON{in.progress}, options))
	} else {
		in.log = slog.New(slog.NewTextHandler(in.progress, options))
	}
	return err
}

// text returns an argument, or standard input if the argument is "-".
func (in *invocation) text(arg string) (string, error) {
	if arg != "-" {
		return arg, nil
	}
	data, err := io.ReadAll(io.LimitReader(in.cmd.InOrStdin(), abi.MaxPayloadBytes+1))
	if err == nil && len(data) > abi.MaxPayloadBytes {
		err = abi.Errorf(abi.ErrTooLarge, "standard input is over %d bytes", abi.MaxPayloadBytes)
	}
	return string(data), err
}
