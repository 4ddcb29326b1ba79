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
	"context"

	"github.com/macp-host/macp-host/host/internal/app"
	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/internal/pgurl"
)

// Host is an open bus.
type Host struct {
	app *app.Host
	// dbName is the file's path, or the URL without its password.
	dbName  string
	options app.Options
	// tls is nil unless Serve is to use TLS.
	tls *config.TLS
}

// Open opens the bus. Other programs may have the same file open.
func Open(ctx context.Context, options Options) (*Host, error) {
	checked, err := options.check()
	if err != nil {
		return nil, err
	}
	h := &Host{options: checked, dbName: checked.DB}
	if options.TLSCert != "" || options.TLSKey != "" {
		h.tls = &config.TLS{Cert: options.TLSCert, Key: options.TLSKey}
	}
	if checked.URL != "" {
		h.dbName, err = pgurl.Name(checked.URL)
		if err != nil {
			return nil, err
		}
	}
	h.app, err = app.Open(ctx, checked)
	if err != nil {
		return nil, err
	}
	return h, nil
}

// Run hands plugins their messages and timers until ctx ends or the host is closed, and then stops them for good.
// Agents work with or without it. It returns an error if the database is deleted, moved or replaced.
func (h *Host) Run(ctx context.Context) error {
	if err := h.app.Own(ctx); err != nil {
		return err
	}
	h.app.Start()
	defer h.app.Drain()
	return h.wait(ctx, nil)
}

// wait returns when the host is to stop, with the cause if that is a failure.
func (h *Host) wait(ctx context.Context, failed <-chan error) error {
	select {
	case <-ctx.Done():
	case <-h.app.Draining():
	case <-h.app.Lost():
		return h.app.Maintenance.Ping(ctx)
	case err := <-failed:
		return err
	}
	return nil
}

// Close stops the plugins and closes the file. Sessions stay active, so messages queue until the next time.
func (h *Host) Close() error { return h.app.Close() }
