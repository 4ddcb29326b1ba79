package app

import (
	"cmp"
	"context"
	"crypto/rand"
	"log/slog"
	"sync"
	"time"

	"github.com/macp-host/macp-host/host/internal/api/assistant"
	"github.com/macp-host/macp-host/host/internal/api/console"
	"github.com/macp-host/macp-host/host/internal/api/httpapi"
	"github.com/macp-host/macp-host/host/internal/api/mcpserver"
	"github.com/macp-host/macp-host/host/internal/api/metrics"
	"github.com/macp-host/macp-host/host/internal/api/triggers"
	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/host/internal/plugin/lifecycle"
	"github.com/macp-host/macp-host/host/internal/plugin/reconcile"
	"github.com/macp-host/macp-host/host/internal/runs/launch"
)

// ServeOptions configures Serve.
type ServeOptions struct {
	// Config has the settings of the listener, triggers, runs and assistants.
	Config *config.Config
	// Project, if set, has the host run the plugins that a project's files name. Otherwise its caller loads plugins.
	Project *reconcile.Options
	// Temporary marks a command that is the host only until its own work is done.
	Temporary bool
}

// Server is a host that serves.
type Server struct {
	HTTP     *httpapi.Server
	Launcher *launch.Launcher
	Console  *console.Console
	// LocalToken is the operator's token for commands on this machine, so that MACP_API_KEY is never written down.
	LocalToken string

	host    *Host
	options ServeOptions
	// reconciler is nil without a project.
	reconciler *reconcile.Reconciler
	// admitted is closed once the plugins have their sessions and their hooks are known, and loaded once each has started or failed.
	admitted, loaded chan struct{}
	stopJobs         context.CancelFunc
	jobs             sync.WaitGroup
}

// HeldError is the error of Serve when this process cannot become a host, as when another one holds the file.
type HeldError struct{ error }

// Serve starts the host, its HTTP and MCP listener, its triggers and its runs. It returns while the project's
// plugins are still being compiled. Stop must follow. ctx ends the loading of plugins and the schedules.
func (h *Host) Serve(ctx context.Context, options ServeOptions) (*Server, error) {
	webhooks, err := triggers.Receivers(options.Config.Webhooks, h.options.Getenv)
	if err != nil {
		return nil, err
	}
	if err := h.Own(ctx); err != nil {
		return nil, HeldError{err}
	}
	h.Logs.Start()
	s := &Server{host: h, options: options, LocalToken: rand.Text(), admitted: make(chan struct{}), loaded: make(chan struct{})}
	if options.Project != nil {
		project := *options.Project
		project.Serving = true
		s.reconciler = h.Reconciler(project)
	}
	tokenSource, err := s.listen(ctx, webhooks)
	if err != nil {
		return nil, err
	}
	ctx, s.stopJobs = context.WithCancel(ctx)
	if err := s.start(ctx, tokenSource); err != nil {
		s.Stop()
		return nil, err
	}
	return s, nil
}

// listen opens the HTTP listener, and returns where the operator's token is kept.
func (s *Server) listen(ctx context.Context, webhooks map[string]triggers.Receiver) (tokenSource string, err error) {
	h := s.host
	cfg := s.options.Config
	h.ignoreTokensInGit(ctx)
	token := cfg.APIKey
	tokenSource = "MACP_API_KEY"
	if token == "" {
		tokenSource = httpapi.TokenPath(h.options.DB)
		token, err = httpapi.KeptToken(h.options.DB)
		if err != nil {
			return "", err
		}
	}
	s.Launcher = launch.New(launch.Options{
		Bus:        h.Ops.Bus,
		Plugins:    h.Plugins,
		Reconciler: s.reconciler,
		Cluster:    h.Cluster,
		Settings:   cfg.Runs,
		Log:        h.log,
	})
	s.Console = console.New(h.Services, Version(), cfg.ProjectID)
	s.HTTP, err = httpapi.Listen(cfg, httpapi.API{
		Services:   h.Services,
		Reconciler: s.reconciler,
		Webhooks:   webhooks,
		Launcher:   s.Launcher,
		MCP:        mcpserver.NewHTTP(MCPOptions(cfg, h.log), h.Assistants),
		Console:    s.Console,
		Metrics:    metrics.Handler(h.Services, Version()),
		Token:      token,
		LocalToken: s.LocalToken,
		Admitted:   s.admitted,
		Loaded:     s.loaded,
	}, h.log)
	return tokenSource, err
}

// MCPOptions returns the options of an MCP server, over HTTP or on standard input and output.
func MCPOptions(cfg *config.Config, log *slog.Logger) mcpserver.Options {
	lease := cmp.Or(time.Duration(cfg.AssistantLease), assistant.DefaultLease)
	return mcpserver.Options{Version: Version(), Dir: cfg.Project, Lease: max(time.Second, lease), Log: log}
}

func (s *Server) start(ctx context.Context, tokenSource string) error {
	h := s.host
	if lock := h.ownership.Lock(); lock != nil {
		if err := lock.Publish(s.HTTP.LocalURL, s.LocalToken, s.options.Temporary); err != nil {
			return err
		}
	}
	h.log.Info("listening", "url", s.HTTP.URL, "db", s.options.Config.DBName, "token", tokenSource)
	if err := s.startPlugins(ctx); err != nil {
		return err
	}
	for name, schedule := range s.options.Config.Schedules {
		s.jobs.Go(func() { triggers.RunSchedule(ctx, name, schedule, h.Ops, h.log) })
	}
	return s.Launcher.Begin(s.HTTP.LocalURL, s.options.Temporary)
}

// startPlugins admits the project's plugins, and compiles and starts them in the background.
func (s *Server) startPlugins(ctx context.Context) error {
	if s.reconciler == nil {
		s.host.Start()
		close(s.admitted)
		close(s.loaded)
		return nil
	}
	var watcher *reconcile.Watcher
	if s.options.Project.Watch {
		watcher = s.reconciler.Watcher(ctx)
	}
	s.host.Start()
	finish, err := s.reconciler.Admit(ctx)
	if err != nil {
		return err
	}
	close(s.admitted)
	s.jobs.Go(func() {
		_ = finish() // each failure is logged where it happens, and the other plugins run
		if ctx.Err() != nil {
			return
		}
		close(s.loaded)
		s.logReady()
		if watcher != nil {
			watcher.Run(ctx)
		}
	})
	return nil
}

func (s *Server) logReady() {
	counts := map[lifecycle.State]int{}
	for _, agent := range s.host.Plugins.Agents() {
		counts[agent.State]++
	}
	attrs := []any{"running", counts[lifecycle.Running], "failed", counts[lifecycle.Failed]}
	if s.host.Cluster != nil {
		attrs = append(attrs, "standby", counts[lifecycle.Standby])
	}
	s.host.log.Info("ready", attrs...)
}

// Loaded is closed once each of the project's plugins has started or failed.
func (s *Server) Loaded() <-chan struct{} { return s.loaded }

// Stop drains the host and stops serving. The host must still be closed.
func (s *Server) Stop() {
	s.stopJobs()
	s.Launcher.Stop() // first, so that workers do not report the shutdown as a failure
	s.host.Drain()
	s.jobs.Wait()
	s.HTTP.Close()
}
