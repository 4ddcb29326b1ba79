package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/host/internal/core"
	"github.com/macp-host/macp-host/host/internal/fleet"
	"github.com/macp-host/macp-host/host/internal/httpapi"
	"github.com/macp-host/macp-host/host/internal/owner"
	"github.com/macp-host/macp-host/host/internal/plain"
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
	opened *core.Core
	holder *owner.Info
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
	if in.config, err = in.readConfig(); err != nil {
		return err
	}
	var level slog.Level
	err = level.UnmarshalText([]byte(cmp.Or(in.config.LogLevel, in.logLevel, "info")))
	options := &slog.HandlerOptions{Level: level}
	if in.log = slog.New(slog.NewTextHandler(in.progress, options)); in.config.LogFormat == "json" {
		in.log = slog.New(slog.NewJSONHandler(plainJSON{in.progress}, options))
	}
	return err
}

// plainJSON also escapes the controls that JSON allows, for a log that is read in a terminal.
type plainJSON struct{ io.Writer }

func (p plainJSON) Write(line []byte) (int, error) {
	_, err := io.WriteString(p.Writer, plain.JSON(line))
	return len(line), err
}

func (in *invocation) open() (err error) {
	in.store.Relaxed = in.config.Durability == "normal"
	// Not cut short by a signal, since what is then to be undone needs the file too.
	in.opened, err = core.Open(context.WithoutCancel(in.ctx), core.Options{
		DB: in.config.DBPath, URL: in.config.DBURL, Store: in.store,
		DefaultChannel: in.config.DefaultChannel, CacheDir: in.config.CacheDir, Vault: in.config.Vault,
		Sandbox: in.config.Sandbox, Project: in.config.Project, Private: in.config.Private,
		Grace: time.Duration(in.config.ShutdownGrace), Retention: time.Duration(in.config.Retention), Log: in.log,
	})
	if err != nil {
		return err
	}
	if in.config.DBURL == "" {
		in.ignoreOwnFiles()
	}
	return nil
}

func (in *invocation) ignoreOwnFiles() {
	if err := keepOutOfGit(in.config.DBPath); err != nil {
		in.log.Warn("cannot have git ignore the bus and its token", "error", err)
	}
}

func (in *invocation) fileIsMissing() bool {
	_, err := os.Stat(in.config.DBPath)
	return in.config.DBURL == "" && errors.Is(err, fs.ErrNotExist)
}

// connect reaches the serving host if there is one, so that plugins wake at
// once, and otherwise opens the file. It acts as the agent of the flag --as.
func (in *invocation) connect() (client *httpapi.Client, err error) {
	if in.cmd.Flag("as") != nil {
		if err := shape.CheckName("--as", in.flag("as")); err != nil {
			return nil, usageError{err}
		}
	}
	if err := in.configure(); err != nil {
		return nil, err
	}
	if in.holder, err = owner.Find(in.config.DBPath); err != nil {
		return nil, err
	}
	if in.holder == nil || in.holder.URL == "" {
		return in.connectToFile()
	}
	return httpapi.Remote(in.holder.URL, in.holder.Token, in.flag("as")), nil
}

func (in *invocation) connectToFile() (*httpapi.Client, error) {
	if in.fileIsMissing() && in.ifMissing != nil {
		return in.ifMissing()
	}
	if err := in.open(); err != nil {
		return nil, err
	}
	if err := in.opened.Desk().Sweep(in.ctx); err != nil {
		in.log.Warn("cannot end the sessions of assistants that have gone", "error", err)
	}
	plugins := fleet.New(in.opened, fleet.Options{Config: in.readConfig, Log: in.log, Progress: in.progress})
	return httpapi.Local(in.opened, plugins, in.flag("as")), nil
}

// noBus is for a command that is of no use on a new bus, and was likely run in the wrong folder.
func (in *invocation) noBus() (*httpapi.Client, error) {
	return nil, fmt.Errorf(`there is no bus at %s; run this where "macp-host serve" runs, or give --db`, in.config.DBPath)
}

// emptyBus is for a command that only looks.
func (in *invocation) emptyBus() (*httpapi.Client, error) {
	fmt.Fprintf(in.progress, "There is no bus at %s yet.\n", plain.Line(in.config.DBPath))
	return httpapi.Empty(), nil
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

func withJSON(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().Bool("json", false, "print JSON")
	return cmd
}

func (in *invocation) printJSON(v any) { fmt.Fprintln(in.out, plain.JSON(shape.Encode(v))) }

// show prints v with --json, and otherwise calls forPeople.
func (in *invocation) show(v any, forPeople func()) {
	if in.flag("json") == "true" {
		in.printJSON(v)
	} else {
		forPeople()
	}
}

func (in *invocation) table(header string, rows [][]any) {
	w := tabwriter.NewWriter(in.out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, strings.ReplaceAll(header, " ", "\t"))
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = plain.Line(fmt.Sprint(cell))
		}
		fmt.Fprintln(w, strings.TrimRight(strings.Join(cells, "\t"), "\t"))
	}
	_ = w.Flush()
}

// othersServe reports whether a bus that this command has opened has hosts in other folders or on other machines.
func (in *invocation) othersServe() bool { return in.opened != nil && in.opened.Cluster.Others() }
