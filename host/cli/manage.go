package cli

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/spf13/cobra"

	"github.com/macp-host/macp-host/host/internal/api/httpapi"
	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/host/internal/plugin/catalog"
	"github.com/macp-host/macp-host/host/internal/plugin/lifecycle"
	"github.com/macp-host/macp-host/host/internal/plugin/lockfile"
	"github.com/macp-host/macp-host/host/internal/plugin/reconcile"
	"github.com/macp-host/macp-host/internal/plain"
	"github.com/macp-host/macp-host/internal/shape"
)

// manager is a command on plugins, with what the host has said of them.
type manager struct {
	*invocation
	reconcile.Inventory
	client *httpapi.Client
}

// managing makes a command that starts with a survey.
func managing(use, short string, least, most int, run func(*manager) error) *cobra.Command {
	return command(use, short, least, most, func(in *invocation) (err error) {
		in.ifMissing = in.scratchBus
		m := &manager{invocation: in}
		if m.client, err = in.connect(); err == nil {
			err = m.refresh()
		}
		if err != nil {
			return err
		}
		return run(m)
	})
}

// scratchBus stands in for a bus that does not exist, so that managing plugins makes none.
func (in *invocation) scratchBus() (_ *httpapi.Client, err error) {
	if in.scratch, err = os.MkdirTemp("", "macp-"); err != nil {
		return nil, err
	}
	in.config.DBPath, in.ifMissing = filepath.Join(in.scratch, "bus.db"), nil
	return in.connectToFile()
}

func (m *manager) refresh() error {
	m.Inventory = reconcile.Inventory{}
	return m.client.Do(m.ctx, http.MethodGet, fmt.Sprint("/v1/catalog?thorough=", m.cmd.Name() == "doctor"), nil, &m.Inventory)
}

// entries lists the entry of that name, or else those of that plugin.
func (m *manager) entries(name string) []reconcile.Report {
	if i := slices.IndexFunc(m.Plugins, func(r reconcile.Report) bool { return r.ID == name }); i >= 0 {
		return m.Plugins[i : i+1]
	}
	return slices.DeleteFunc(slices.Clone(m.Plugins), func(r reconcile.Report) bool { return r.Plugin != name })
}

func (m *manager) unknown(name string) error {
	var ids []string
	for _, r := range m.Plugins {
		ids = append(ids, r.ID)
	}
	return fmt.Errorf("there is no plugin %.80q; the nearest is %q", name, shape.Nearest(name, ids))
}

func (m *manager) post(name, verb string) error {
	return m.client.Do(m.ctx, http.MethodPost, "/v1/plugins/"+segment(name)+"/"+verb, nil, nil)
}

// reloadEntriesOf reloads all entries of a plugin. Its id alone would name only the entry of that name, if there is one.
func (m *manager) reloadEntriesOf(pluginID string) error {
	return m.reloadWhere(func(r reconcile.Report) bool { return r.Plugin == pluginID })
}

// reloadWhere reloads entries side by side, since each may wait for a long call.
func (m *manager) reloadWhere(chosen func(reconcile.Report) bool) error {
	if err := m.refresh(); err != nil {
		return err
	}
	failures := make([]error, len(m.Plugins))
	var all sync.WaitGroup
	for i, r := range m.Plugins {
		if chosen(r) {
			all.Go(func() { failures[i] = m.post(r.ID, "reload") })
		}
	}
	all.Wait()
	return errors.Join(failures...)
}

// done says what was done, and how the plugin's entries stand now.
func (m *manager) done(deed, name string) error {
	if err := m.refresh(); err != nil {
		return err
	}
	fmt.Fprintf(m.out, "%s %s.\n", deed, plain.Line(name))
	for _, r := range m.entries(name) {
		if r.Broken() || r.Reason != "" && deed != "Disabled" {
			fmt.Fprintf(m.progress, "%s is %s: %s\n", plain.Line(r.ID), r.State, plain.Line(strings.TrimSuffix(r.Reason+"; "+r.Fix, "; ")))
		} else if r.State == lifecycle.Ready {
			fmt.Fprintf(m.progress, "%s runs with the next \"macp-host serve\".\n", plain.Line(r.ID))
		}
	}
	return nil
}

// approve asks for what an entry's plugin requests, and writes that down for its present file.
func (m *manager) approve(r reconcile.Report) error {
	// All of it, also what the entry overrides today.
	terms, err := catalog.Resolve(r.Manifest, config.Entry{}, m.Project)
	if err != nil {
		return err
	}
	m.showPlugin(r.Manifest, r.Path, r.Digest)
	m.showRequests("It", append(terms.Requests, catalog.RequestedBy(r.Manifest).Beyond(r.Unapproved, config.Entry{}, m.Project)...))
	if err := m.confirm("Approve this?"); err != nil {
		return err
	}
	return lockfile.Update(m.Project, func(l *lockfile.Lock) error {
		l.Approved[r.Plugin] = lockfile.Approval{Digest: r.Digest, Asks: catalog.RequestedBy(r.Manifest)}
		return nil
	})
}

func (m *manager) approveEntries(name string) (approved bool, err error) {
	i := slices.IndexFunc(m.entries(name), func(r reconcile.Report) bool { return r.NeedsApproval })
	if i >= 0 {
		if err := m.approve(m.entries(name)[i]); err != nil {
			return false, err
		}
	}
	handedOver, err := m.handOverToEntries(name)
	return i >= 0 || handedOver, err
}

func manageCommands() []*cobra.Command {
	approve := withYes(managing("approve PLUGIN", "Approve a plugin's present file and what it asks for, in macp.lock", 1, 1, func(m *manager) error {
		name := m.args[0]
		switch approved, err := m.approveEntries(name); {
		case len(m.entries(name)) == 0:
			return m.unknown(name)
		case err != nil:
			return err
		case !approved:
			return m.done("There is nothing to approve for", name)
		}
		// The approval is the plugin's, so its other entries that waited for it start too.
		before, named := m.Plugins, m.entries(name)
		if err := m.reloadWhere(func(r reconcile.Report) bool {
			waited := slices.ContainsFunc(before, func(b reconcile.Report) bool { return b.ID == r.ID && b.NeedsApproval })
			return r.Plugin == named[0].Plugin && (waited || r.ID == name || r.Broken())
		}); err != nil {
			return fmt.Errorf("it is approved, but %w", err)
		}
		return m.done("Approved", name)
	}))
	enable := withYes(managing("enable PLUGIN", "Turn a plugin on, or start one again that deregistered or was ended", 1, 1, func(m *manager) error {
		var err error
		// What macp.yaml keeps off is refused below, and needs no approval first.
		if !slices.ContainsFunc(m.entries(m.args[0]), func(r reconcile.Report) bool {
			return r.State == lifecycle.Disabled && strings.Contains(r.Fix, "macp.yaml")
		}) {
			_, err = m.approveEntries(m.args[0])
		}
		if err == nil {
			err = m.post(m.args[0], "enable")
		}
		if err != nil {
			return err
		}
		return m.done("Enabled", m.args[0])
	}))
	disable := managing("disable PLUGIN", "Turn a plugin off; its mail and state stay", 1, 1, func(m *manager) error {
		if err := m.post(m.args[0], "disable"); err != nil {
			return err
		}
		return m.done("Disabled", m.args[0])
	})
	reload := managing("reload [PLUGIN]", "Restart a plugin from its files, or all that have changed or failed", 0, 1, func(m *manager) error {
		switch {
		case !m.Serving:
			return errors.New(`no host is serving here; "macp-host serve" loads the plugins as they are now`)
		case len(m.args) == 0:
			err := m.client.Do(m.ctx, http.MethodPost, "/v1/plugins/reload", nil, nil)
			if err == nil {
				fmt.Fprintln(m.out, "The plugins are as their files say.")
			}
			return err
		}
		fmt.Fprintln(m.progress, "Reloading; a call in progress finishes first…")
		if err := m.post(m.args[0], "reload"); err != nil {
			return err
		}
		return m.done("Reloaded", m.args[0])
	})
	uninstall := managing("uninstall PLUGIN", "Stop and remove an installed plugin; its mail and state stay", 1, 1, func(m *manager) error {
		err := m.client.Do(m.ctx, http.MethodDelete, "/v1/plugins/"+segment(m.args[0]), nil, nil)
		if err == nil {
			fmt.Fprintf(m.out, "Uninstalled %s.\n", plain.Line(m.args[0]))
		}
		return err
	})
	return []*cobra.Command{withInherit(approve), withInherit(enable), disable, reload, uninstall}
}
