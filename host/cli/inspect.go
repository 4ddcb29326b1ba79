package cli

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/host/internal/plugin/catalog"
	"github.com/macp-host/macp-host/host/internal/plugin/lifecycle"
	"github.com/macp-host/macp-host/host/internal/plugin/reconcile"
	"github.com/macp-host/macp-host/internal/plain"
	"github.com/macp-host/macp-host/internal/shape"
)

func inspectCommands() []*cobra.Command {
	list := withJSON(managing("list", "List the plugins, and how each stands", 0, 0, func(m *manager) error {
		m.show(m.Inventory, func() {
			var rows [][]any
			for _, r := range m.Plugins {
				rows = append(rows, []any{r.ID, cmp.Or(r.Version, "-"), cmp.Or(r.Origin, "-"), r.State, plain.Short(cmp.Or(r.Manifest.Description, "-"), 60)})
			}
			m.table("PLUGIN VERSION FROM STATE DESCRIPTION", rows)
		})
		if slices.ContainsFunc(m.Plugins, func(r reconcile.Report) bool { return r.Broken() || len(r.Warnings) > 0 }) {
			fmt.Fprintln(m.progress, `Some need attention; see "macp-host plugins doctor".`)
		}
		return nil
	}))
	inspect := withJSON(managing("inspect PLUGIN|FILE|FOLDER|URL", "Show what a plugin is, asks for and offers, without running it", 1, 1, (*manager).inspect))
	inspect.Aliases = []string{"info"}
	doctor := withJSON(managing("doctor", "Say why each plugin that is not running is not, and what to do", 0, 0, (*manager).doctor))
	return []*cobra.Command{list, inspect, doctor, logsCommand()}
}

func (m *manager) inspect() error {
	name := m.args[0]
	reports := m.entries(name)
	if _, err := os.Stat(name); len(reports) == 0 && err != nil && !reconcile.IsURL(name) {
		return m.unknown(name)
	} else if len(reports) == 0 {
		plugin, err := reconcile.Fetch(m.ctx, m.Project, reconcile.Locked(m.Project, name), m.progress)
		terms, unsettled := catalog.Resolve(plugin.Manifest, config.Entry{}, m.Project)
		if err := cmp.Or(err, unsettled); err != nil {
			return err
		}
		reports = []reconcile.Report{{
			ID: plugin.Manifest.ID, Plugin: plugin.Manifest.ID, Version: plugin.Manifest.Version, Path: plugin.Path, Digest: plugin.Digest(), State: "not installed",
			Requests: terms.Requests, Unapproved: terms.Requests, NeedsApproval: len(terms.Requests) > 0, Limits: terms.Limits, Manifest: plugin.Manifest,
		}}
	}
	for _, r := range reports {
		m.show(r, func() { m.printReport(r) })
	}
	return nil
}

func (m *manager) printReport(r reconcile.Report) {
	row := func(label string, values ...string) {
		for _, value := range values {
			if value != "" {
				fmt.Fprintf(m.out, "%-14s%s\n", label, plain.Line(value))
				label = ""
			}
		}
	}
	row("Plugin:", strings.TrimSpace(r.Plugin+" "+r.Version))
	row("Name:", r.Manifest.Name)
	row("Says:", r.Manifest.Description)
	row("Agents:", plain.Short(strings.Join(r.Agents, ", "), 200))
	row("State:", string(r.State), r.Reason)
	row("To do:", r.Fix)
	row("Warning:", r.Warnings...)
	row("From:", cmp.Or(r.Source, r.Path))
	row("Digest:", r.Digest)
	if r.NeedsApproval {
		row("Not approved:", r.Unapproved...)
	} else {
		row("May:", slices.Concat([]string{"read its own mail, keep state and reply"}, r.May, slices.DeleteFunc(r.Requests, func(s string) bool { return slices.Contains(r.May, s) }))...)
	}
	var tools, hooks []string
	for _, tool := range r.Manifest.Tools {
		tools = append(tools, strings.TrimSuffix(r.ID+"."+tool.Name+": "+plain.Short(tool.Description, 200), ": "))
	}
	for _, hook := range r.Manifest.Hooks {
		hooks = append(hooks, fmt.Sprintf("%s, at priority %d", hook.Name, hook.Priority))
	}
	row("Tools:", tools...)
	row("Hooks:", hooks...)
	row("Config:", string(r.Manifest.ConfigSchema))
	row("Limits:", strings.NewReplacer(`"`, "", ",", ", ", ":", " ", "{", "", "}", "").Replace(string(shape.Encode(r.Limits))))
}

func (m *manager) doctor() error {
	well := 0
	m.show(m.Inventory, func() {
		for _, r := range m.Plugins {
			if r.State == lifecycle.Available {
				continue
			} else if r.Reason == "" && len(r.Warnings) == 0 {
				well++
				continue
			}
			fmt.Fprintf(m.out, "%s: %s\n", plain.Line(r.ID), r.State)
			for _, line := range [][]string{{"why:    ", r.Reason}, {"to do:  ", r.Fix}, append([]string{"warning:"}, r.Warnings...)} {
				for _, text := range line[1:] {
					if text != "" {
						fmt.Fprintln(m.out, " ", line[0], plain.Line(text))
					}
				}
			}
		}
		if m.Serving {
			fmt.Fprintf(m.out, "Running with nothing to report: %d.\n", well)
		} else {
			fmt.Fprintf(m.out, "Ready with nothing to report: %d. No host is serving; \"macp-host serve\" runs them.\n", well)
		}
	})
	if slices.ContainsFunc(m.Plugins, reconcile.Report.Broken) {
		return errReported
	}
	return nil
}
