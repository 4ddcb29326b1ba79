package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/ops/admin"
	"github.com/macp-host/macp-host/internal/plain"
	"github.com/macp-host/macp-host/internal/shape"
)

// showConversation prints a page at a time, since a history has no limit on its size.
func showConversation(in *invocation) error {
	address, err := in.address()
	if err != nil {
		return err
	}
	in.ifMissing = in.noBus
	client, err := in.connect()
	if err != nil {
		return err
	}
	printPage := printPageAsText
	if in.flag("json") == "true" {
		printPage = printPageAsJSON
	}
	agentID := in.args[0]
	for cursor := int64(0); ; {
		var page admin.ConversationPage
		err := client.Do(in.ctx, http.MethodGet, fmt.Sprintf("%s&cursor=%d", conversationPath(agentID, address), cursor), nil, &page)
		if errors.Is(err, abi.ErrNotFound) {
			return fmt.Errorf("%w\nTo see its conversations: macp-host conversations list %s", err, plain.ShellWord(agentID))
		}
		if err != nil {
			return err
		}
		printPage(in.out, page, cursor == 0)
		if page.Cursor == 0 {
			return nil
		}
		cursor = page.Cursor
		address = page.Conversation.ConversationAddress // a name alone could come to mean another conversation
	}
}

func printPageAsText(out io.Writer, page admin.ConversationPage, first bool) {
	if first {
		c := page.Conversation
		fmt.Fprintf(out, "Conversation %s, since %s\n", addressArguments(c.ConversationAddress), localTime(c.CreatedAt))
	}
	for _, exchange := range page.History {
		heading := localTime(exchange.At)
		if exchange.Restart {
			heading += " (the plugin's history starts again here)"
		}
		fmt.Fprintf(out, "\n%s\n", heading)
		for _, entry := range exchange.Entries {
			fmt.Fprintln(out, indented(entry.Role+": "+cmp.Or(entry.Text, string(entry.Data))))
		}
	}
	if len(page.State) > 0 {
		fmt.Fprintln(out, "\nState")
	}
	for _, entry := range page.State {
		fmt.Fprintln(out, plain.Line("  "+entry.Key+" = "+string(entry.Value)))
	}
}

// printPageAsJSON prints a page's part of the one object that all pages make together.
func printPageAsJSON(out io.Writer, page admin.ConversationPage, first bool) {
	encode := func(v any) string { return plain.JSON(shape.Encode(v)) }
	if first {
		fmt.Fprintf(out, `{"conversation":%s,"history":[`, encode(page.Conversation))
	}
	for i, exchange := range page.History {
		if i > 0 || !first {
			fmt.Fprint(out, ",")
		}
		fmt.Fprint(out, encode(exchange))
	}
	if page.Cursor == 0 {
		fmt.Fprintf(out, "],\"state\":%s}\n", encode(append([]abi.StateEntry{}, page.State...)))
	}
}
