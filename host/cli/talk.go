package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/ask"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/dispatch"
	"github.com/macp-host/macp-host/host/internal/httpapi"
	"github.com/macp-host/macp-host/host/internal/plain"
	"github.com/macp-host/macp-host/internal/shape"
)

func withAgent(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().String("as", bus.OperatorID, "the `agent` to act as; it is registered if it has no session")
	return cmd
}

func callCommand() *cobra.Command {
	cmd := command("call OP [JSON|-]", "Do one operation and print its result as JSON", 1, 2, func(in *invocation) error {
		result, err := call(in)
		if refusal, ok := errors.AsType[*abi.Error](err); ok {
			in.printJSON(httpapi.Refusal{Error: refusal})
			return errReported
		} else if err == nil {
			in.printJSON(result)
		}
		return err
	})
	cmd.Long = cmd.Short + ". A refusal is printed as {\"error\":…}, with exit code 1.\n\nOperations:"
	for _, op := range abi.Operations() {
		if summary, _, _ := strings.Cut(op.Description, "."); !op.PluginOnly {
			cmd.Long += fmt.Sprintf("\n  %-20s %s", op.Name, summary)
		}
	}
	cmd.Example = `  macp-host call send_direct '{"destinationAgentId":"bob","content":"hi"}' --as alice`
	cmd.Flags().Bool("json", false, "accepted for uniformity; the output is always JSON")
	return withAgent(cmd)
}

func call(in *invocation) (result json.RawMessage, err error) {
	var input string
	if len(in.args) == 2 {
		if input, err = in.text(in.args[1]); err != nil {
			return nil, err
		}
	}
	data := []byte(strings.TrimPrefix(input, "\uFEFF"))
	// The path is from this command's working folder, not from the serving host's.
	if folder := new(abi.RegisterVaultInput); in.args[0] == "register_vault" && shape.Decode(data, folder) == nil {
		if folder.Path, err = filepath.Abs(folder.Path); err != nil {
			return nil, err
		}
		data = shape.Encode(folder)
	}
	client, err := in.connect()
	if err == nil {
		err = client.Call(in.ctx, in.args[0], data, &result)
	}
	return result, err
}

func withDraft(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().String("priority", abi.Advisory.String(), "info, advisory, steering or interrupt")
	cmd.Flags().String("type", "", "a `label` for the recipient to branch on")
	cmd.Flags().String("reply-to", "", "the `id` of the message that this answers")
	cmd.Flags().Duration("ttl", time.Hour, "how long the message may wait")
	return withJSON(withAgent(cmd))
}

// draft makes a message of the last argument and the flags of withDraft.
func (in *invocation) draft() (d abi.Draft, err error) {
	priority, err := abi.ParsePriority(in.flag("priority"))
	if err != nil {
		return d, usagef("--priority %v", err)
	}
	ttl, _ := in.cmd.Flags().GetDuration("ttl")
	if ttl < time.Second {
		return d, usagef("--ttl must be at least 1s")
	}
	d = abi.Draft{Priority: &priority, Type: in.flag("type"), ReplyTo: in.flag("reply-to"), TTLSeconds: int64(ttl / time.Second)}
	if d.Content, err = in.text(in.args[len(in.args)-1]); err != nil {
		return d, err
	}
	// Here, because encoding it as JSON would mend bad UTF-8 in silence.
	return d, dispatch.Invalid(shape.Check(&d))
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
			in.warnIfAbsent(client, in.args[0])
			sent, err = client.SendDirect(in.ctx, abi.SendDirectInput{DestinationAgentID: in.args[0], Draft: draft})
			err = in.explainSilence(client, in.args[0], err)
		} else if _, err = httpapi.Op[abi.JoinChannelResult](in.ctx, client, "join_channel", abi.JoinChannelInput{ChannelID: channel}); err == nil {
			sent, err = httpapi.Op[abi.SendResult](in.ctx, client, "send_channel", abi.SendChannelInput{ChannelID: channel, Draft: draft})
		}
		if err == nil {
			in.show(sent, func() { fmt.Fprintln(in.out, plain.Line(describeSend(sent))) })
		}
		return err
	})
	cmd.Flags().String("channel", "", "join this `channel` and send to its other members")
	return withDraft(cmd)
}

func describeSend(sent abi.SendResult) string {
	text := "Sent " + sent.MessageID + " to " + strings.Join(sent.RecipientAgentIDs, ", ") + "."
	if len(sent.RecipientAgentIDs) == 0 {
		text = "Nobody else is in the channel, so nobody got it."
	}
	if n := len(sent.DroppedDeliveryIDs); n > 0 {
		text += fmt.Sprintf(" Older deliveries evicted to make room: %d.", n)
	}
	if len(sent.RejectedAgentIDs) > 0 {
		text += " Not sent, for a full queue: " + strings.Join(sent.RejectedAgentIDs, ", ") + "."
	}
	return text
}

func askCommand() *cobra.Command {
	var timeout time.Duration
	cmd := command("ask AGENT TEXT|-", "Send a message, wait for the reply and print it", 2, 2, func(in *invocation) error {
		if timeout <= 0 {
			return usagef("--timeout must be above zero")
		}
		draft, err := in.draft()
		if err != nil {
			return err
		}
		in.ifMissing = in.noBus
		client, err := in.connect()
		if err != nil {
			return err
		}
		agentID := in.args[0]
		in.warnIfAbsent(client, agentID)
		ctx, cancel := context.WithTimeout(in.ctx, timeout)
		defer cancel()
		reply, err := in.ask(ctx, client, agentID, draft)
		if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
			err = fmt.Errorf("timed out: %s did not answer within %v; \"macp-host status\" shows what it is doing", agentID, timeout)
		}
		if err == nil {
			in.show(reply, func() {
				fmt.Fprintln(in.out, strings.TrimSuffix(plain.Text(reply.Content), "\n"))
				if reply.Type == "question" {
					fmt.Fprintf(in.progress, "To answer: macp-host ask %s --reply-to %s TEXT\n", plain.ShellWord(agentID), plain.ShellWord(reply.MessageID))
				}
			})
		}
		return in.explainSilence(client, agentID, err)
	})
	cmd.Flags().DurationVar(&timeout, "timeout", time.Minute, "how long to wait for the reply")
	return withDraft(cmd)
}

func (in *invocation) ask(ctx context.Context, client *httpapi.Client, agentID string, question abi.Draft) (reply abi.Delivery, err error) {
	messageID, err := ask.Send(ctx, client, agentID, question)
	if err != nil {
		return reply, err
	}
	if reply, err = ask.Await(ctx, client, agentID, messageID); !errors.Is(err, abi.ErrUnavailable) || in.opened != nil {
		return reply, err
	}
	// The answer may yet commit in the grace period, or under the next host.
	fmt.Fprintln(in.progress, "The host is stopping. The question was sent, so the wait goes on.")
	if client, err = in.connectToFile(); err != nil {
		return reply, err
	}
	return ask.Await(ctx, client, agentID, messageID)
}

// plugin returns the zero value for an agent that is no plugin.
func (in *invocation) plugin(client *httpapi.Client, agentID string) pluginStatus {
	_, plugins, _, _ := in.survey(client)
	for _, p := range plugins {
		if p.AgentID == agentID {
			return p
		}
	}
	return pluginStatus{}
}

func (in *invocation) warnIfAbsent(client *httpapi.Client, agentID string) {
	if p := in.plugin(client, agentID); p.State == stateAbsent {
		fmt.Fprintf(in.progress, "%s is a plugin that no host is serving; %s.\n", plain.Line(agentID), p.Reason)
	}
}

// explainSilence adds to an error what the agent is doing, or where it was sought.
func (in *invocation) explainSilence(client *httpapi.Client, agentID string, err error) error {
	if err == nil {
		return nil
	}
	if p := in.plugin(client, agentID); p.describe() != p.State {
		return fmt.Errorf("%w\nThe plugin's state is %s", err, p.describe())
	}
	if errors.Is(err, abi.ErrDestinationUnknown) && in.holder == nil && !in.othersServe() {
		return fmt.Errorf("%w\nThe bus is %s, and no host is serving it.", err, in.config.DBName) //nolint:revive,staticcheck // two lines for a person
	}
	return err
}
