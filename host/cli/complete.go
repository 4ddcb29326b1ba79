package cli

import (
	"context"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/api/httpapi"
	"github.com/macp-host/macp-host/host/internal/api/mcpsetup"
	"github.com/macp-host/macp-host/host/internal/ops/audit"
	"github.com/macp-host/macp-host/host/internal/plugin/build"
	"github.com/macp-host/macp-host/host/internal/plugin/reconcile"
	"github.com/macp-host/macp-host/internal/plain"
)

// offerCompletions sets up shell completion, by the names of flags and by the first argument in each usage line.
func offerCompletions(root *cobra.Command) {
	offerCompletionsBelow(root, map[string][]string{
		"priority":   {"info", "advisory", "steering", "interrupt"},
		"log-level":  {"debug", "info", "warn", "error"},
		"log-format": {"text", "json"},
		"durability": {"full", "normal"},
		"kind":       audit.Kinds,
		"only":       mcpsetup.Assistants,
		"template":   build.Templates(),
	})
}

func offerCompletionsBelow(cmd *cobra.Command, choices map[string][]string) {
	for flag, values := range choices {
		if (cmd.Flags().Lookup(flag) != nil || cmd.PersistentFlags().Lookup(flag) != nil) && (flag != "template" || cmd.Name() == "new") {
			_ = cmd.RegisterFlagCompletionFunc(flag, cobra.FixedCompletions(values, cobra.ShellCompDirectiveNoFileComp))
		}
	}
	switch words := append(strings.Fields(cmd.Use), ""); strings.Trim(words[1], "[(])") {
	case "AGENT":
		cmd.ValidArgsFunction = completeFrom(agentIDs)
	case "PLUGIN":
		cmd.ValidArgsFunction = completeFrom(pluginIDs)
	case "OP":
		cmd.ValidArgsFunction = completeFrom(func(*invocation) (names []string) {
			for _, op := range abi.Operations() {
				if !op.PluginOnly {
					names = append(names, op.Name)
				}
			}
			return names
		})
	}
	for _, sub := range cmd.Commands() {
		offerCompletionsBelow(sub, choices)
	}
}

func completeFrom(list func(*invocation) []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
		if len(args) > 0 {
			return nil, cobra.ShellCompDirectiveDefault
		}
		ctx, cancel := context.WithTimeout(cmd.Context(), 2*time.Second)
		defer cancel()
		in := &invocation{cmd: cmd, ctx: ctx, out: io.Discard, progress: io.Discard}
		names = list(in)
		if in.opened != nil {
			_ = in.opened.Close()
		}
		// A shell may expand what it is offered, and agents choose their ids.
		return slices.DeleteFunc(names, func(name string) bool { return plain.ShellWord(name) != name }), cobra.ShellCompDirectiveNoFileComp
	}
}

func agentIDs(in *invocation) (ids []string) {
	var result httpapi.Agents
	_ = in.request(http.MethodGet, "/v1/agents", &result)
	for _, a := range result.Agents {
		ids = append(ids, a.AgentID)
	}
	return ids
}

func pluginIDs(in *invocation) (ids []string) {
	var inventory reconcile.Inventory
	_ = in.request(http.MethodGet, "/v1/catalog", &inventory)
	for _, p := range inventory.Plugins {
		ids = append(ids, p.ID)
	}
	return ids
}
