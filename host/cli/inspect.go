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
	list := withJSON(managing("list", "List the plugins and their states", 0, 0, func(m *manager) error {
		m.show(m.Inventory, func() {
			var rows [][]any
			for _, r := range m.Plugins {
				description := plain.Short(cmp.Or(r.Manifest.Description, "-"), 60)
				rows = append(rows, []any{r.ID, cmp.Or(r.Version, "-"), cmp.Or(r.Origin, "-"), r.State, description})
			}
			m.table("PLUGIN VERSION FROM STATE DESCRIPTION", rows)
		})
		if slices.ContainsFunc(m.Plugins, func(r reconcile.Report) bool { return r.Broken() || len(r.Warnings) > 0 }) {
			fmt.Fprintln(m.progress, `Some need attention; see "macp-host plugins doctor".`)
		}
		return nil
	}))
	inspect := withJSON(managing("inspect PLUGIN|FILE|FOLDER|URL",
		"Show what a plugin is, asks for and offers, without running it", 1, 1, (*manager).inspect))
	inspect.Aliases = []string{"info"}
	doctor := withJSON(managing("doctor", "Explain why plugins are not running, and how to fix them", 0, 0, (*manager).doctor))
	return []*cobra.Command{list, inspect, doctor, logsCommand()}
}

func (m *manager) inspect() error {
	name := m.args[0]
	reports := m.entries(name)
	if len(reports) == 0 {
		if _, err := os.Stat(name); err != nil && !reconcile.IsURL(name) {
			return m.unknown(name)
		}
		report, err := m.reportOnSource(name)
		if err != nil {
			return err
		}
		reports = []reconcile.Report{report}
	}
	for _, r := range reports {
		m.show(r, func() { m.printReport(r) })
	}
	return nil
}

// reportOnSource describes a plugin in a file, a folder or at a URL, which is not installed.
func (m *manager) reportOnSource(source string) (reconcile.Report, error) {
	plugin, err := reconcile.Fetch(m.ctx, m.Project, reconcile.Locked(m.Project, source), m.progress)
	if err != nil {
		return reconcile.Report{}, err
	}
	resolved, err := catalog.Resolve(plugin.Manifest, config.Entry{}, m.Project)
	if err != nil {
		return reconcile.Report{}, err
	}
	return reconcile.Report{
		ID:            plugin.Manifest.ID,
		Plugin:        plugin.Manifest.ID,
		Version:       plugin.Manifest.Version,
		Path:          plugin.Path,
		Digest:        plugin.Digest(),
		State:         "not installed",
		Requests:      resolved.Requests,
		Unapproved:    resolved.Requests,
		NeedsApproval: len(resolved.Requests) > 0,
		Limits:        resolved.Limits,
		Manifest:      plugin.Manifest,
	}, nil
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
		otherRequests := slices.DeleteFunc(r.Requests, func(s string) bool { return slices.Contains(r.May, s) })
		row("May:", slices.Concat([]string{"read its own messages, keep state and reply"}, r.May, otherRequests)...)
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
	m.show(m.Inventory, m.printDiagnosis)
	if slices.ContainsFunc(m.Plugins, reconcile.Report.Broken) {
		return errReported
	}
	return nil
}

func (m *manager) printDiagnosis() {
	detail := func(label string, texts ...string) {
		for _, text := range texts {
			if text != "" {
				fmt.Fprintf(m.out, "  %-8s %s\n", label, plain.Line(text))
			}
		}
	}
	healthy := 0
	for _, r := range m.Plugins {
		if r.State == lifecycle.Available {
			continue
		}
		if r.Reason == "" && len(r.Warnings) == 0 {
			healthy++
			continue
		}
		fmt.Fprintf(m.out, "%s: %s\n", plain.Line(r.ID), r.State)
		detail("why:", r.Reason)
		detail("to do:", r.Fix)
		detail("warning:", r.Warnings...)
	}
	if m.Serving {
		fmt.Fprintf(m.out, "Running with nothing to report: %d.\n", healthy)
	} else {
		fmt.Fprintf(m.out, "Ready with nothing to report: %d. No host is serving; \"macp-host serve\" runs them.\n", healthy)
	}
}
