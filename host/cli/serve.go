package cli

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"os"
	"sync"

	"github.com/spf13/cobra"

	"github.com/macp-host/macp-host/host/internal/console"
	"github.com/macp-host/macp-host/host/internal/fleet"
	"github.com/macp-host/macp-host/host/internal/httpapi"
	"github.com/macp-host/macp-host/host/internal/launch"
	"github.com/macp-host/macp-host/host/internal/mcpserver"
	"github.com/macp-host/macp-host/host/internal/metrics"
	"github.com/macp-host/macp-host/host/internal/triggers"
)

func serveCommand() *cobra.Command {
	cmd := withRunFolders(command("serve [PLUGIN...]", "Run the host, with its installed plugins and any .wasm files or folders named", 0, -1, serve))
	cmd.Flags().String("listen", "", "the `address` to listen on (default 127.0.0.1:3001)")
	cmd.Flags().BoolP("yes", "y", false, "grant what the plugins named here or in a manifest ask for, until the host stops")
	cmd.Flags().Bool("watch", false, "build and reload a plugin when its source or its settings change")
	cmd.Flags().String("durability", "", "`full`, the default, or normal, which survives a crash of the host but not of the machine")
	cmd.Flags().String("shutdown-grace", "", "the `time` that calls in flight get to finish (default 10s)")
	cmd.Flags().String("retention", "", "the `time` for which finished mail, runs and the record are kept (default: for ever)")
	cmd.Flags().String("assistant-lease", "", "the `time` after which the session of an MCP client that has gone lapses (default 90s)")
	return cmd
}

func serve(in *invocation) error {
	if err := in.configure(); err != nil {
		return err
	}
	folders, err := in.runFolders()
	if err != nil {
		return err
	}
	if len(folders.Packs) > 0 {
		in.config.Runs.Packs = folders.Packs
	}
	if len(folders.Manifests) > 0 {
		in.config.Runs.Manifests = folders.Manifests
	}
	s, err := in.host(in.ctx, false, fleet.Options{Args: in.args, Approve: in.approveForThisRun, Yes: in.flag("yes") == "true", Watch: in.flag("watch") == "true"})
	if err != nil {
		return err
	}
	defer s.stop()
	fmt.Fprintln(in.out, "Console:", s.console.Link())
	return s.wait(in)
}

// wait ends with a signal, or if the server fails.
func (s *serving) wait(in *invocation) (err error) {
	select {
	case <-in.ctx.Done():
	case err = <-s.server.Failed:
	}
	in.log.Info("stopping")
	return err
}

// serving is a host in this process.
type serving struct {
	server   *httpapi.Server
	launcher *launch.Launcher
	console  *console.Console
	// token is for commands on this machine, so that MACP_API_KEY is never written down.
	token string
	// loaded is closed once each plugin has started or failed.
	loaded chan struct{}
	stop   func()
}

// heldError is that of a host that finds another on its file.
type heldError struct{ error }

// host serves in.config until it is stopped. A temporary host is there only for its command.
func (in *invocation) host(ctx context.Context, temporary bool, options fleet.Options) (_ *serving, err error) {
	logs, cfg := new(fleet.Logs), in.config
	in.log = slog.New(logs.Tee(in.log.Handler()))
	webhooks, err := triggers.Receivers(cfg.Webhooks, os.Getenv)
	if err == nil && in.opened == nil {
		err = in.open()
	}
	if err != nil {
		return nil, err
	}
	host := in.opened
	lock, err := host.Own(ctx)
	if err != nil {
		return nil, heldError{err}
	}
	if cfg.DBURL != "" {
		in.ignoreOwnFiles()
	}
	token, tokenSource := cfg.APIKey, "MACP_API_KEY"
	if token == "" {
		tokenSource = httpapi.TokenPath(cfg.DBPath)
		if token, err = httpapi.KeptToken(cfg.DBPath); err != nil {
			return nil, err
		}
	}
	options.Config, options.Serving, options.Log, options.Logs, options.Progress = in.readConfig, true, in.log, logs, in.progress
	plugins, admitted := fleet.New(host, options), make(chan struct{})
	s := &serving{launcher: launch.New(host, plugins, cfg.Runs, in.log), console: console.New(host, version(), cfg.ProjectID), token: rand.Text(), loaded: make(chan struct{})}
	if s.server, err = httpapi.Listen(cfg, httpapi.API{
		Core: host, Fleet: plugins, Launcher: s.launcher, Webhooks: webhooks, Token: token, LocalToken: s.token, Admitted: admitted, Loaded: s.loaded,
		MCP: mcpserver.NewHTTP(in.mcpOptions(), host.Desk()), Console: s.console, Metrics: metrics.Handler(host, version()),
	}, in.log); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithCancel(ctx)
	var jobs sync.WaitGroup
	s.stop = func() {
		cancel()
		s.launcher.Stop() // first, so that no worker takes the host's going for a failure of its own
		host.Drain()
		jobs.Wait()
		s.server.Close()
	}
	defer func() {
		if err != nil {
			s.stop()
		}
	}()
	if err := lock.Publish(s.server.LocalURL, s.token, temporary); err != nil {
		return nil, err
	}
	in.log.Info("listening", "url", s.server.URL, "db", cfg.DBName, "token", tokenSource)

	var watcher *fleet.Watcher
	if options.Watch {
		watcher = plugins.Watcher(ctx)
	}
	host.Start()
	finish, err := plugins.Admit(ctx)
	if err != nil {
		return nil, err
	}
	close(admitted)
	for name, schedule := range cfg.Schedules {
		jobs.Go(func() { schedule.Run(ctx, name, host.Dispatcher, in.log) })
	}
	jobs.Go(func() {
		// Each failure is logged where it happens, and the other plugins run.
		if _ = finish(); ctx.Err() != nil {
			return
		}
		close(s.loaded)
		states := map[string]int{}
		for _, p := range host.Plugins() {
			states[p.State]++
		}
		counts := []any{"running", states["running"], "failed", states["failed"]}
		if host.Cluster != nil {
			counts = append(counts, "standby", states["standby"])
		}
		if in.log.Info("ready", counts...); watcher != nil {
			watcher.Run(ctx)
		}
	})
	return s, s.launcher.Begin(s.server.LocalURL, temporary)
}

func (in *invocation) approveForThisRun(id string, requests []string) bool {
	if in.flag("yes") != "true" && !atTerminal() || in.ctx.Err() != nil {
		return false
	}
	in.showRequests("Plugin "+id, requests)
	if in.flag("yes") == "true" {
		fmt.Fprintln(in.progress, "Granted for this run by --yes.")
	}
	return in.confirm("Grant this for this run?") == nil
}
