package cli

import (
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/api/httpapi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/ops"
	"github.com/macp-host/macp-host/internal/plain"
	"github.com/macp-host/macp-host/internal/shape"
)

func withAgent(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().String("as", bus.OperatorID, "the `agent` to act as; it is registered if it has no session")
	return cmd
}

func withDraft(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().String("priority", abi.Advisory.String(), "info, advisory, steering or interrupt")
	cmd.Flags().String("type", "", "a `label` for the recipient to branch on")
	cmd.Flags().String("conversation", "", "the `name` of the conversation, to keep it apart from the sender's or the channel's others")
	cmd.Flags().String("reply-to", "", "the `id` of the message that this answers")
	cmd.Flags().Duration("ttl", 0, "how long the message may wait (default: until a plugin handles it, and an hour for any other agent)")
	return withJSON(withAgent(cmd))
}

// draft makes a message of the last argument and the flags of withDraft.
func (in *invocation) draft() (d abi.Draft, err error) {
	priority, err := abi.ParsePriority(in.flag("priority"))
	if err != nil {
		return d, usagef("--priority %v", err)
	}
	if err := in.checkNames("conversation"); err != nil {
		return d, err
	}
	ttl, _ := in.cmd.Flags().GetDuration("ttl")
	if in.cmd.Flag("ttl").Changed && ttl < time.Second {
		return d, usagef("--ttl must be at least 1s")
	}
	d = abi.Draft{
		Priority:     &priority,
		Type:         in.flag("type"),
		ReplyTo:      in.flag("reply-to"),
		Conversation: in.flag("conversation"),
		TTLSeconds:   int64(ttl / time.Second),
		IfFull:       "skip",
	}
	if in.flag("evict") == "true" {
		d.IfFull = "evict"
	}
	d.Content, err = in.text(in.args[len(in.args)-1])
	if err != nil {
		return d, err
	}
	// Check it here, because encoding it as JSON would silently replace invalid UTF-8.
	err = shape.Check(&d)
	return d, ops.Invalid(err)
}

func sendCommand() *cobra.Command {
	cmd := command("send (AGENT | --channel CHANNEL) TEXT|-", "Send a message", 1, 2, func(in *invocation) error {
		channel := in.flag("channel")
		if (channel == "") != (len(in.args) == 2) {
			return usagef("give an agent or --channel, and then the text")
		}
		draft, err := in.draft()
		if err != nil {
			return err
		}
		if channel == "" && in.args[0] != in.flag("as") {
			in.ifMissing = in.noBus
		}
		client, err := in.connect()
		if err != nil {
			return err
		}
		var sent abi.SendResult
		if channel == "" {
			sent, err = in.sendDirect(client, in.args[0], draft)
		} else {
			sent, err = in.sendToChannel(client, channel, draft)
		}
		if err != nil {
			return err
		}
		in.show(sent, func() { fmt.Fprintln(in.out, plain.Line(describeSend(sent))) })
		return nil
	})
	cmd.Flags().String("channel", "", "join this `channel` and send to its other members")
	cmd.Flags().Bool("evict", false, "at a full queue, make room by turning its oldest unread message into a dead letter")
	return withDraft(cmd)
}

func (in *invocation) sendDirect(client *httpapi.Client, agentID string, draft abi.Draft) (abi.SendResult, error) {
	in.warnIfAbsent(client, agentID)
	sent, err := client.SendDirect(in.ctx, abi.SendDirectInput{DestinationAgentID: agentID, Draft: draft})
	return sent, in.explainFailure(client, agentID, err)
}

func (in *invocation) sendToChannel(client *httpapi.Client, channel string, draft abi.Draft) (abi.SendResult, error) {
	if _, err := httpapi.Op[abi.JoinChannelResult](in.ctx, client, "join_channel", abi.JoinChannelInput{ChannelID: channel}); err != nil {
		return abi.SendResult{}, err
	}
	return httpapi.Op[abi.SendResult](in.ctx, client, "send_channel", abi.SendChannelInput{ChannelID: channel, Draft: draft})
}

func describeSend(sent abi.SendResult) string {
	text := "Sent " + sent.MessageID + " to " + strings.Join(sent.RecipientAgentIDs, ", ") + "."
	if len(sent.RecipientAgentIDs) == 0 {
		text = "Nobody else is in the channel, so nobody got it."
	}
	if n := len(sent.DroppedDeliveryIDs); n > 0 {
		text += fmt.Sprintf(" Older deliveries evicted to make room, and kept as dead letters: %d.", n)
	}
	if len(sent.RejectedAgentIDs) > 0 {
		text += " Not sent, for a full queue: " + strings.Join(sent.RejectedAgentIDs, ", ") + "."
	}
	return text
}
