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
		if slices.Contains(words, "[NAME]") {
			cmd.ValidArgsFunction = completeFrom(agentIDs, conversationNames)
			_ = cmd.RegisterFlagCompletionFunc("from", completeWith(agentIDs))
		}
	case "MESSAGE_ID":
		cmd.ValidArgsFunction = cobra.NoFileCompletions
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

// completeFrom completes each of the first arguments from a list of its own.
func completeFrom(lists ...func(*invocation) []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		if len(args) >= len(lists) {
			return nil, cobra.ShellCompDirectiveDefault
		}
		return completeWith(lists[len(args)])(cmd, args, typed)
	}
}

func completeWith(list func(*invocation) []string) cobra.CompletionFunc {
	return func(cmd *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
		ctx, cancel := context.WithTimeout(cmd.Context(), 2*time.Second)
		defer cancel()
		in := &invocation{cmd: cmd, ctx: ctx, args: args, out: io.Discard, progress: io.Discard}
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

// conversationNames lists the names of the latest conversations, of the sender or the channel if the flags give one.
func conversationNames(in *invocation) (names []string) {
	list, _ := in.listConversations(0, 1000)
	from, channel := in.flag("from"), in.flag("channel")
	for _, c := range list.Conversations {
		if c.Name != "" && (from == "" || from == c.From) && (channel == "" || channel == c.ChannelID) {
			names = append(names, c.Name)
		}
	}
	return names
}

func pluginIDs(in *invocation) (ids []string) {
	var inventory reconcile.Inventory
	_ = in.request(http.MethodGet, "/v1/catalog", &inventory)
	for _, p := range inventory.Plugins {
		ids = append(ids, p.ID)
	}
	return ids
}
