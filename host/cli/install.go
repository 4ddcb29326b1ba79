package cli

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/api/httpapi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/host/internal/plugin/catalog"
	"github.com/macp-host/macp-host/host/internal/plugin/lockfile"
	"github.com/macp-host/macp-host/host/internal/plugin/reconcile"
	"github.com/macp-host/macp-host/host/internal/runtime/wasm"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/plain"
)

func installCommands() []*cobra.Command {
	install := managing("install [FILE|FOLDER|URL]", "Install a plugin, or with no argument all that macp.lock lists", 0, 1, installPlugins)
	update := managing("update [PLUGIN [SOURCE]]", "Fetch installed plugins again, and approve what has changed", 0, 2, updatePlugins)
	return []*cobra.Command{withInherit(withYes(install)), withYes(update)}
}

func installPlugins(m *manager) error {
	lock, err := lockfile.Read(m.Project)
	if err != nil {
		return err
	}
	if len(m.args) == 0 {
		return m.eachInstalled(lock, m.restore)
	}
	return m.install(lock, reconcile.Locked(m.Project, m.args[0]))
}

func updatePlugins(m *manager) error {
	lock, err := lockfile.Read(m.Project)
	if err != nil {
		return err
	}
	if len(m.args) == 0 {
		return m.eachInstalled(lock, func(id string, old lockfile.Installed) error { return m.update(id, old, old.Source) })
	}
	id := m.args[0]
	old, installed := lock.Installed[id]
	if !installed {
		return fmt.Errorf(`no plugin %.80q is installed; see "macp-host plugins list"`, id)
	}
	if len(m.args) == 2 {
		return m.update(id, old, reconcile.Locked(m.Project, m.args[1]))
	}
	return m.update(id, old, old.Source)
}

// eachInstalled calls do for every installed plugin, and continues after a failure.
func (m *manager) eachInstalled(lock *lockfile.Lock, do func(id string, locked lockfile.Installed) error) (failures error) {
	if len(lock.Installed) == 0 {
		fmt.Fprintf(m.progress, "No plugin is installed in %s.\n", plain.Line(m.Project))
	}
	for _, id := range slices.Sorted(maps.Keys(lock.Installed)) {
		if err := do(id, lock.Installed[id]); err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", id, err))
		}
	}
	return failures
}

func (m *manager) showPlugin(manifest abi.Manifest, source, digest string) {
	fmt.Fprintln(m.progress, plain.Line(strings.TrimSpace(manifest.ID+" "+manifest.Version)))
	if manifest.Description != "" {
		fmt.Fprintf(m.progress, "  says:   %s\n", plain.Short(manifest.Description, 200))
	}
	fmt.Fprintf(m.progress, "  from:   %s\n  digest: %s\n", plain.Line(source), digest)
}

func digestMismatch(id string, locked lockfile.Installed, got catalog.Package, source string) error {
	next := "macp-host plugins update " + id
	if source != locked.Source {
		next += " SOURCE"
	}
	return fmt.Errorf("%s differs from macp.lock: its digest is %s, and the lock has %s; if you trust the change, run: %s",
		source, got.Digest(), locked.Digest, next)
}

func (m *manager) install(lock *lockfile.Lock, source string) error {
	plugin, err := reconcile.Fetch(m.ctx, m.Project, source, m.progress)
	id := plugin.Manifest.ID
	switch locked, installed := lock.Installed[id]; {
	case err != nil:
		return err
	case id == bus.OperatorID:
		return fmt.Errorf("its id %q belongs to the command line", id)
	case installed && locked.Digest != plugin.Digest():
		return digestMismatch(id, locked, plugin, source)
	case installed:
		return m.reinstall(id, locked, func() (catalog.Package, error) { return plugin, nil })
	}
	if err := m.review(plugin, source, nil, "Install it?"); err != nil {
		return err
	}
	origin := store.Provenance{Source: source, Digest: plugin.Digest(), Managed: true}
	if _, err := m.handOver(httpapi.Heir{Origin: origin, AgentIDs: m.agentsOf(id)}, true); err != nil {
		return err
	}
	if err := lockfile.Install(m.Project, id, installation(plugin, source), plugin.Code); err != nil {
		return err
	}
	// It stays installed if it does not start: it may only lack its entry or its secret.
	_ = m.reloadEntriesOf(id)
	return m.done("Installed", id)
}

// restore needs no approval, since macp.lock records one.
func (m *manager) restore(id string, locked lockfile.Installed) error {
	return m.reinstall(id, locked, func() (catalog.Package, error) {
		plugin, err := reconcile.Fetch(m.ctx, m.Project, locked.Source, m.progress)
		if err == nil && plugin.Digest() != locked.Digest {
			err = digestMismatch(id, locked, plugin, locked.Source)
		}
		return plugin, err
	})
}

func (m *manager) reinstall(id string, locked lockfile.Installed, fetch func() (catalog.Package, error)) error {
	if have, err := catalog.Read(lockfile.ModulePath(m.Project, id)); err == nil && have.Digest() == locked.Digest {
		fmt.Fprintf(m.out, "%s is installed already.\n", id)
		return nil
	}
	plugin, err := fetch()
	if err != nil {
		return err
	}
	if err := lockfile.Install(m.Project, id, locked, plugin.Code); err != nil {
		return err
	}
	if err := m.refresh(); err != nil {
		return err
	}
	if _, err := m.handOverToEntries(id); err != nil {
		return err
	}
	_ = m.reloadEntriesOf(id)
	return m.done("Installed", id)
}

func (m *manager) update(id string, old lockfile.Installed, source string) error {
	plugin, err := reconcile.Fetch(m.ctx, m.Project, source, m.progress)
	switch {
	case err != nil:
		return err
	case plugin.Manifest.ID != id:
		return fmt.Errorf("%s holds the plugin %q, and not %q", source, plugin.Manifest.ID, id)
	case plugin.Digest() == old.Digest:
		old.Source = source
		if err = lockfile.Install(m.Project, id, old, plugin.Code); err == nil {
			fmt.Fprintf(m.out, "%s is up to date.\n", id)
		}
		return err
	}
	if err := m.review(plugin, source, &old, "Update it?"); err != nil {
		return err
	}
	return m.upgrade(id, old, plugin, source)
}

// upgrade replaces an installed plugin, and rolls back if an entry that was running does not start with the new version.
func (m *manager) upgrade(id string, old lockfile.Installed, plugin catalog.Package, source string) error {
	_, statErr := os.Stat(lockfile.ModulePath(m.Project, id))
	canRollBack := statErr == nil
	ranBefore := map[string]bool{}
	for _, r := range m.Plugins {
		ranBefore[r.ID] = r.Plugin == id && r.Running()
	}
	regressed := func(r reconcile.Report) bool { return ranBefore[r.ID] && (r.Outdated || r.Broken()) }
	var failure error
	err := lockfile.Upgrade(m.Project, id, old, installation(plugin, source), plugin.Code, func() error {
		failure = m.reloadEntriesOf(id)
		if err := m.refresh(); err != nil {
			return err
		}
		if failure != nil && canRollBack && slices.ContainsFunc(m.Plugins, regressed) {
			return fmt.Errorf("the update is undone: %w", failure)
		}
		return nil
	})
	if err == nil {
		return m.done("Updated", id)
	}
	if failure != nil {
		_ = m.reloadEntriesOf(id) // for the entries that did load the new version
	}
	return err
}

// review shows a plugin and asks for approval. Old, if not nil, is the version that it would replace.
func (m *manager) review(plugin catalog.Package, source string, old *lockfile.Installed, question string) error {
	resolved, err := catalog.Resolve(plugin.Manifest, config.Entry{}, m.Project)
	if err == nil && plugin.Runtime == catalog.RuntimeWasm {
		// Compiling now rejects a module that this host cannot run, and caches one that it can.
		err = wasm.New(m.config.Sandbox, config.CodeDir(m.config.CacheDir), m.log).Check(m.ctx, plugin.Manifest.ID, plugin.Code)
	}
	if err != nil {
		return fmt.Errorf("%s: %w", source, err)
	}
	m.showPlugin(plugin.Manifest, source, plugin.Digest())
	if old != nil {
		fmt.Fprintf(m.progress, "  was:    %s\n", plain.Line(strings.TrimSpace(old.Version+" "+old.Digest)))
		added := old.Asks.Beyond(resolved.Requests, config.Entry{}, m.Project)
		for i, request := range resolved.Requests {
			if slices.Contains(added, request) {
				resolved.Requests[i] = "NEW: " + request
			}
		}
	}
	m.showRequests("It", resolved.Requests)
	m.showEntries(plugin.Manifest.ID)
	return m.confirm(question)
}

// showEntries says what a plugin gets from macp.yaml through its id, which its author chose.
func (m *manager) showEntries(id string) {
	for _, r := range m.Plugins {
		switch {
		case r.Plugin != id:
			continue
		case r.Origin == reconcile.FromBundle:
			fmt.Fprintf(m.progress, "It takes the place of the bundled plugin %s, as %s.\n", id, plain.Line(r.ID))
		case r.Origin == reconcile.FromArgument || r.Origin == reconcile.FromLoadPath:
			fmt.Fprintf(m.progress, "It is not used for %s while %s has the same id.\n", plain.Line(r.ID), plain.Line(r.Path))
		}
		if len(r.Given) > 0 {
			fmt.Fprintf(m.progress, "The entry %s in macp.yaml lets it:\n  - %s\n",
				plain.Line(r.ID), plain.Text(strings.Join(r.Given, "\n  - ")))
		}
	}
}

func installation(plugin catalog.Package, source string) lockfile.Installed {
	return lockfile.Installed{
		Version:  plugin.Manifest.Version,
		Source:   source,
		Approval: lockfile.Approval{Digest: plugin.Digest(), Asks: catalog.RequestedBy(plugin.Manifest)},
	}
}
