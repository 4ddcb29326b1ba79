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

// manager is one run of a command that manages plugins, with the host's inventory of them.
type manager struct {
	*invocation
	reconcile.Inventory
	client *httpapi.Client
}

// managing makes a command that starts by reading the inventory.
func managing(use, short string, least, most int, run func(*manager) error) *cobra.Command {
	return command(use, short, least, most, func(in *invocation) (err error) {
		in.ifMissing = in.scratchBus
		m := &manager{invocation: in}
		m.client, err = in.connect()
		if err != nil {
			return err
		}
		if err := m.refresh(); err != nil {
			return err
		}
		return run(m)
	})
}

// scratchBus stands in for a bus that does not exist, so that managing plugins makes none.
func (in *invocation) scratchBus() (_ *httpapi.Client, err error) {
	in.scratch, err = os.MkdirTemp("", "macp-")
	if err != nil {
		return nil, err
	}
	in.config.DBPath = filepath.Join(in.scratch, "bus.db")
	in.ifMissing = nil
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

// reloadWhere reloads entries concurrently, since each may wait for a long call.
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

// done prints what was done, and the current state of the plugin's entries.
func (m *manager) done(verb, name string) error {
	if err := m.refresh(); err != nil {
		return err
	}
	fmt.Fprintf(m.out, "%s %s.\n", verb, plain.Line(name))
	for _, r := range m.entries(name) {
		if r.Broken() || r.Reason != "" && verb != "Disabled" {
			fmt.Fprintf(m.progress, "%s is %s: %s\n", plain.Line(r.ID), r.State, plain.Line(strings.TrimSuffix(r.Reason+"; "+r.Fix, "; ")))
		} else if r.State == lifecycle.Ready {
			fmt.Fprintf(m.progress, "%s runs with the next \"macp-host serve\".\n", plain.Line(r.ID))
		}
	}
	return nil
}

// approve asks the operator to approve a plugin's requests, and records the approval for its current file.
func (m *manager) approve(r reconcile.Report) error {
	// Resolve without the entry, so that requests which the entry now overrides are shown too.
	resolved, err := catalog.Resolve(r.Manifest, config.Entry{}, m.Project)
	if err != nil {
		return err
	}
	m.showPlugin(r.Manifest, r.Path, r.Digest)
	m.showRequests("It", append(resolved.Requests, catalog.RequestedBy(r.Manifest).Beyond(r.Unapproved, config.Entry{}, m.Project)...))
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
	approve := withYes(managing("approve PLUGIN", "Approve a plugin's current file and its requests, in macp.lock", 1, 1, approvePlugin))
	enable := withYes(managing("enable PLUGIN", "Turn a plugin on, or restart one that deregistered or was ended", 1, 1, enablePlugin))
	disable := managing("disable PLUGIN", "Turn a plugin off; its messages and state stay", 1, 1, disablePlugin)
	reload := managing("reload [PLUGIN]", "Restart a plugin from its files, or all that have changed or failed", 0, 1, reloadPlugin)
	uninstall := managing("uninstall PLUGIN", "Stop and remove an installed plugin; its messages and state stay", 1, 1, uninstallPlugin)
	return []*cobra.Command{withInherit(approve), withInherit(enable), disable, reload, uninstall}
}

func approvePlugin(m *manager) error {
	name := m.args[0]
	approved, err := m.approveEntries(name)
	switch {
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
}

func enablePlugin(m *manager) error {
	name := m.args[0]
	// A plugin that macp.yaml disables is refused by the host, so there is no point in asking for approval.
	disabledInConfig := slices.ContainsFunc(m.entries(name), func(r reconcile.Report) bool {
		return r.State == lifecycle.Disabled && strings.Contains(r.Fix, "macp.yaml")
	})
	if !disabledInConfig {
		if _, err := m.approveEntries(name); err != nil {
			return err
		}
	}
	if err := m.post(name, "enable"); err != nil {
		return err
	}
	return m.done("Enabled", name)
}

func disablePlugin(m *manager) error {
	if err := m.post(m.args[0], "disable"); err != nil {
		return err
	}
	return m.done("Disabled", m.args[0])
}

func reloadPlugin(m *manager) error {
	switch {
	case !m.Serving:
		return errors.New(`no host is serving here; "macp-host serve" loads the plugins as they are now`)
	case len(m.args) == 0:
		err := m.client.Do(m.ctx, http.MethodPost, "/v1/plugins/reload", nil, nil)
		if err == nil {
			fmt.Fprintln(m.out, "The plugins now match their files.")
		}
		return err
	}
	fmt.Fprintln(m.progress, "Reloading; a call in progress finishes first…")
	if err := m.post(m.args[0], "reload"); err != nil {
		return err
	}
	return m.done("Reloaded", m.args[0])
}

func uninstallPlugin(m *manager) error {
	err := m.client.Do(m.ctx, http.MethodDelete, "/v1/plugins/"+segment(m.args[0]), nil, nil)
	if err == nil {
		fmt.Fprintf(m.out, "Uninstalled %s.\n", plain.Line(m.args[0]))
	}
	return err
}
