package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"strings"

	"github.com/macp-host/macp-host/host/internal/api/httpapi"
	"github.com/macp-host/macp-host/host/internal/app"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/plugin/hostlock"
	"github.com/macp-host/macp-host/host/internal/plugin/reconcile"
	"github.com/macp-host/macp-host/internal/plain"
)

func (in *invocation) open() (err error) {
	// A signal does not interrupt this, since cleaning up after the signal needs the database too.
	in.opened, err = app.OpenProject(context.WithoutCancel(in.ctx), in.config, in.store, in.log)
	return err
}

func (in *invocation) fileIsMissing() bool {
	_, err := os.Stat(in.config.DBPath)
	return in.config.DBURL == "" && errors.Is(err, fs.ErrNotExist)
}

// connect reaches the serving host if there is one, so that plugins wake at
// once, and otherwise opens the file.
func (in *invocation) connect() (client *httpapi.Client, err error) {
	if err := in.checkNames("as"); err != nil {
		return nil, err
	}
	if err := in.configure(); err != nil {
		return nil, err
	}
	in.holder, err = hostlock.Find(in.config.DBPath)
	if err != nil {
		return nil, err
	}
	if in.holder == nil || in.holder.URL == "" {
		return in.connectToFile()
	}
	return httpapi.Remote(in.holder.URL, in.holder.Token, in.actor()), nil
}

// actor is the agent that the command's operations act as.
func (in *invocation) actor() string { return cmp.Or(in.flag("as"), bus.OperatorID) }

func (in *invocation) connectToFile() (*httpapi.Client, error) {
	if in.fileIsMissing() && in.ifMissing != nil {
		return in.ifMissing()
	}
	if err := in.open(); err != nil {
		return nil, err
	}
	if err := in.opened.Assistants.Sweep(in.ctx); err != nil {
		in.log.Warn("cannot end the sessions of assistants that have gone", "error", err)
	}
	return httpapi.Local(in.opened.Services, in.offlineReconciler(), in.actor()), nil
}

// offlineReconciler manages plugins for a command that has opened the database itself.
// No plugin runs there, so whatever the project's guards cover is refused.
func (in *invocation) offlineReconciler() *reconcile.Reconciler {
	plugins := in.opened.Reconciler(reconcile.Options{Config: in.readConfig, Progress: in.progress})
	plugins.GuardFromFiles()
	return plugins
}

// noBus is for a command that is of no use on a new bus, and was likely run in the wrong folder.
func (in *invocation) noBus() (*httpapi.Client, error) {
	return nil, fmt.Errorf(`there is no bus at %s; run this where "macp-host serve" runs, or give --db`, in.config.DBPath)
}

// emptyBus is for a command that only reads.
func (in *invocation) emptyBus() (*httpapi.Client, error) {
	fmt.Fprintf(in.progress, "There is no bus at %s yet.\n", plain.Line(in.config.DBPath))
	return httpapi.Empty(), nil
}

// othersServe reports whether a bus that this command has opened has hosts in other folders or on other machines.
func (in *invocation) othersServe() bool {
	return in.opened != nil && in.opened.Cluster.HasOtherHosts()
}

// request connects and sends one request.
func (in *invocation) request(method, path string, result any) error {
	in.ifMissing = in.emptyBus
	client, err := in.connect()
	if err != nil {
		return err
	}
	return client.Do(in.ctx, method, path, nil, result)
}

// segment escapes an id as one segment of a URL path, even if it is "..".
func segment(id string) string { return strings.ReplaceAll(url.PathEscape(id), ".", "%2E") }
