package cli

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/api/httpapi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/ops/admin"
	"github.com/macp-host/macp-host/internal/plain"
	"github.com/macp-host/macp-host/internal/shape"
)

func conversationsCommand() *cobra.Command {
	return group("conversations", "List, read and erase the conversations of a plugin",
		listConversationsCommand(),
		withAddress(command("show AGENT [NAME]", "Print a conversation's whole history, and its state", 1, 2, showConversation)),
		withAddress(command("delete AGENT [NAME]", "Erase a conversation's history, state and messages", 1, 2, deleteConversation)))
}

func listConversationsCommand() *cobra.Command {
	var offset, limit int
	cmd := withJSON(command("list AGENT", "List a plugin's conversations, most recently active first", 1, 1, func(in *invocation) error {
		if limit < 1 || limit > httpapi.MaxConversations {
			return usagef("--limit must be from 1 to %d", httpapi.MaxConversations)
		}
		if offset < 0 {
			return usagef("--offset must not be negative")
		}
		list, err := in.listConversations(offset, limit)
		if err != nil {
			return err
		}
		in.show(list, func() { in.printConversations(list.Conversations) })
		next := offset + len(list.Conversations)
		if int64(next) < list.Total {
			fmt.Fprintf(in.progress, "These are %d of %d; for more, raise --limit or add --offset %d.\n", next-offset, list.Total, next)
		}
		return nil
	}))
	cmd.Flags().IntVar(&limit, "limit", 100, "list at most this many")
	cmd.Flags().IntVar(&offset, "offset", 0, "skip this many")
	return cmd
}

func (in *invocation) listConversations(offset, limit int) (list admin.ConversationList, err error) {
	path := fmt.Sprintf("/v1/agents/%s/conversations?offset=%d&limit=%d", segment(in.args[0]), offset, limit)
	err = in.request(http.MethodGet, path, &list)
	return list, err
}

func (in *invocation) printConversations(conversations []admin.ConversationInfo) {
	var rows [][]any
	for _, c := range conversations {
		rows = append(rows, []any{localTime(c.UpdatedAt), c.Exchanges, c.Bytes, addressArguments(c.ConversationAddress)})
	}
	in.table("ACTIVE EXCHANGES BYTES ADDRESS", rows)
	if len(rows) > 0 {
		fmt.Fprintf(in.progress, "To read one: macp-host conversations show %s ADDRESS\n", plain.ShellWord(in.args[0]))
	}
}

func withAddress(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().String("from", "", "the conversation is with this `sender` (default operator)")
	cmd.Flags().String("channel", "", "the conversation is in this `channel`")
	cmd.Flags().String("run", "", "the conversation is that of the run with this `id`")
	cmd.Flags().Bool("own", false, "the plugin has named the conversation itself; needed only if the operator has one of that name")
	cmd.MarkFlagsMutuallyExclusive("from", "channel", "run", "own")
	return withJSON(cmd)
}

// address reads the argument NAME and the flags of withAddress.
func (in *invocation) address() (address admin.ConversationAddress, err error) {
	if err := in.checkNames("from", "channel", "run"); err != nil {
		return address, err
	}
	address.Conversation = abi.Conversation{From: in.flag("from"), ChannelID: in.flag("channel"), RunID: in.flag("run")}
	address.Own = in.flag("own") == "true"
	if len(in.args) == 2 {
		address.Name = in.args[1]
		if err := shape.CheckName("NAME", address.Name); err != nil {
			return address, usageError{err}
		}
	}
	return address, nil
}

// addressArguments is the inverse of address, quoted for a shell.
func addressArguments(address admin.ConversationAddress) string {
	peer := "--own"
	switch {
	case address.From != "":
		peer = "--from " + plain.ShellWord(address.From)
	case address.ChannelID != "":
		peer = "--channel " + plain.ShellWord(address.ChannelID)
	case address.RunID != "":
		peer = "--run " + plain.ShellWord(address.RunID)
	}
	switch {
	case address.Name == "":
		return peer
	case strings.HasPrefix(address.Name, "-"):
		return peer + " -- " + plain.ShellWord(address.Name)
	}
	return plain.ShellWord(address.Name) + " " + peer
}

func conversationPath(agentID string, address admin.ConversationAddress) string {
	return "/v1/agents/" + segment(agentID) + "/conversation?" + httpapi.ConversationQuery(address).Encode()
}

func deleteConversation(in *invocation) error {
	address, err := in.address()
	if err != nil {
		return err
	}
	in.ifMissing = in.noBus
	client, err := in.connect()
	if err != nil {
		return err
	}
	var deletion admin.Deletion
	if err := client.Do(in.ctx, http.MethodDelete, conversationPath(in.args[0], address), nil, &deletion); err != nil {
		return err
	}
	in.show(deletion, func() { fmt.Fprintln(in.out, describeDeletion(in.args[0], deletion)) })
	return nil
}

func describeDeletion(agentID string, d admin.Deletion) string {
	what := plain.ShellWord(agentID) + " " + addressArguments(d.Conversation)
	if d.Erased == (bus.Erased{}) {
		return fmt.Sprintf("There was nothing to erase in %s.", what)
	}
	return fmt.Sprintf("Erased %s. Histories with their state: %d. Messages emptied: %d. Messages and timers cancelled: %d.",
		what, d.Conversations, d.Deliveries, d.Cancelled)
}
