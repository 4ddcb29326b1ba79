package cli

import (
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"os"
	"sync"

	"github.com/macp-host/macp-host/host/internal/api/console"
	"github.com/macp-host/macp-host/host/internal/api/httpapi"
	"github.com/macp-host/macp-host/host/internal/api/mcpserver"
	"github.com/macp-host/macp-host/host/internal/api/metrics"
	"github.com/macp-host/macp-host/host/internal/api/triggers"
	"github.com/macp-host/macp-host/host/internal/plugin/reconcile"
	"github.com/macp-host/macp-host/host/internal/runs/launch"
)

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
func (in *invocation) host(ctx context.Context, temporary bool, options reconcile.Options) (_ *serving, err error) {
	logs, cfg := new(reconcile.Logs), in.config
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
	if err := excludeFromGit(ctx, cfg.DBPath); err != nil {
		in.log.Warn("cannot have git ignore the operator's token", "error", err)
	}
	token, tokenSource := cfg.APIKey, "MACP_API_KEY"
	if token == "" {
		tokenSource = httpapi.TokenPath(cfg.DBPath)
		if token, err = httpapi.KeptToken(cfg.DBPath); err != nil {
			return nil, err
		}
	}
	options.Config, options.Serving, options.Log, options.Logs, options.Progress = in.readConfig, true, in.log, logs, in.progress
	plugins, admitted := reconcile.New(host, options), make(chan struct{})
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

	var watcher *reconcile.Watcher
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
		jobs.Go(func() { triggers.RunSchedule(ctx, name, schedule, host.Dispatcher, in.log) })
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
