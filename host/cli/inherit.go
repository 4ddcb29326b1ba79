package cli

import (
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/macp-host/macp-host/host/internal/api/httpapi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/plugin/reconcile"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/plain"
)

// withInherit adds a flag separate from --yes, since a script's --yes was written without knowing what this bus holds.
func withInherit(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().Bool("inherit", false, "give the plugin the messages and state that another agent has left under its id")
	return cmd
}

// agentsOf lists the ids under which a plugin would run once it is installed.
func (m *manager) agentsOf(pluginID string) (agentIDs []string) {
	for _, r := range m.Plugins {
		if r.Plugin == pluginID {
			agentIDs = append(agentIDs, r.Agents...)
		}
	}
	if agentIDs == nil && !slices.ContainsFunc(m.Plugins, func(r reconcile.Report) bool { return r.ID == pluginID }) {
		return []string{pluginID}
	}
	return agentIDs
}

// handOverToEntries calls handOver for the entries of a plugin that the project already has.
func (m *manager) handOverToEntries(name string) (handedOver bool, err error) {
	for _, r := range m.entries(name) {
		if _, named := m.config.Plugins.Entries[r.ID]; named {
			continue
		}
		origin := store.Provenance{
			Source:  reconcile.SourceOf(m.Project, r.Origin, r.Source, r.Path),
			Digest:  r.Digest,
			Managed: r.Origin == reconcile.FromInstalled,
		}
		done, err := m.handOver(httpapi.Heir{Origin: origin, AgentIDs: r.Agents}, false)
		if err != nil {
			return false, err
		}
		handedOver = handedOver || done
	}
	return handedOver, nil
}

// handOver asks before a plugin gets another agent's data.
func (m *manager) handOver(heir httpapi.Heir, isNew bool) (handedOver bool, err error) {
	all, err := m.client.Inheritance(m.ctx, heir)
	all = slices.DeleteFunc(all, func(i bus.Inheritance) bool { return i.NextVersion && !isNew })
	if err != nil || len(all) == 0 {
		return false, err
	}
	heir.AgentIDs = nil
	fmt.Fprintln(m.progress, "It would inherit the messages and state of an earlier agent with its id:")
	for _, i := range all {
		fmt.Fprintf(m.progress, "  - %s (%s)\n", plain.Line(i.AgentID), i)
		heir.AgentIDs = append(heir.AgentIDs, i.AgentID)
	}
	if err := m.consent("inherit", "Let it have these?"); err != nil {
		return false, fmt.Errorf("%w; to have it start empty, give it an entry with another name in macp.yaml", err)
	}
	return true, m.client.HandOver(m.ctx, heir)
}
