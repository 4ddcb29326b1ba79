package host

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/app"
	"github.com/macp-host/macp-host/host/internal/config"
)

// ServeOptions configures Serve. Each field but Token and OnListening is the setting of that name in macp.yaml.
type ServeOptions struct {
	// Listen is the address to listen on. The default is 127.0.0.1:3001, and port 0 takes a free one.
	Listen string
	// AllowInsecure permits an address beyond loopback without Options.TLSCert.
	AllowInsecure bool
	// AllowedHosts lists the names by which a proxy or the network reaches the host.
	AllowedHosts []string
	// Token is the operator's token. By default one is made and kept in a file beside the database.
	// With PostgreSQL there is no such place, so it is required.
	Token string

	// Schedules and Webhooks are by name.
	Schedules map[string]Schedule
	Webhooks  map[string]Webhook
	Runs      RunsOptions

	// OnListening, if set, is called with the host's URL once it takes requests.
	OnListening func(url string)
}

// Target says where a schedule's or a webhook's message goes.
type Target struct {
	// To is an agent. Set either it or Channel.
	To, Channel string
	Type        string
	Priority    *abi.Priority
	TTLSeconds  int64
}

// Schedule sends a message at each tick of a cron expression.
type Schedule struct {
	// Timezone defaults to UTC, and Content to the tick's time.
	Cron, Timezone, Content string
	Target                  Target
}

// Webhook sends the body of each request to /v1/webhooks/NAME that is signed with its key.
type Webhook struct {
	// SecretEnv names the variable that holds the key. Options.Getenv looks it up.
	SecretEnv string
	// Scheme is "github", the default, "standard", "stripe" or "slack".
	Scheme string
	// DeduplicateBy is "id", the default, or "body".
	DeduplicateBy string
	Target        Target
}

// RunsOptions says where runs' scenarios and agents come from, and bounds their worker processes.
type RunsOptions struct {
	// Packs and Manifests list folders.
	Packs, Manifests []string
	// PassEnv lists globs of the variables that workers inherit, beside the usual ones.
	PassEnv []string
	// MaxWorkers defaults to 256.
	MaxWorkers int
}

// Serve does what Run does, and also serves HTTP, MCP, the console and metrics, and runs schedules, webhooks and
// runs, as "macp-host serve" does. Load the plugins first, so that the runs of an earlier start find them.
func (h *Host) Serve(ctx context.Context, options ServeOptions) error {
	cfg, err := h.serveConfig(options)
	if err != nil {
		return fmt.Errorf("host: ServeOptions: %w", err)
	}
	server, err := h.app.Serve(ctx, app.ServeOptions{Config: cfg})
	if err != nil {
		return err
	}
	defer server.Stop()
	if options.OnListening != nil {
		options.OnListening(server.HTTP.URL)
	}
	return h.wait(ctx, server.HTTP.Failed)
}

func (h *Host) serveConfig(o ServeOptions) (*config.Config, error) {
	if o.Token == "" && h.options.URL != "" {
		return nil, errors.New("with PostgreSQL, Token is required")
	}
	cfg := &config.Config{
		Listen:        config.Address(o.Listen),
		TLS:           h.tls,
		AllowInsecure: o.AllowInsecure,
		AllowedHosts:  o.AllowedHosts,
		Schedules:     map[string]config.Schedule{},
		Webhooks:      map[string]config.Webhook{},
		Runs:          config.Runs(o.Runs),
		DBName:        h.dbName,
		APIKey:        o.Token,
	}
	for name, s := range o.Schedules {
		cfg.Schedules[name] = config.Schedule{Cron: s.Cron, Timezone: s.Timezone, Content: s.Content, Target: config.Target(s.Target)}
	}
	for name, w := range o.Webhooks {
		cfg.Webhooks[name] = config.Webhook{
			SecretEnv:     w.SecretEnv,
			Scheme:        w.Scheme,
			DeduplicateBy: w.DeduplicateBy,
			Target:        config.Target(w.Target),
		}
	}
	var err error
	cfg.Project, err = os.Getwd()
	if err != nil {
		return nil, err
	}
	return cfg, cfg.Check()
}
