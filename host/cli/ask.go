package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/api/httpapi"
	"github.com/macp-host/macp-host/internal/ask"
	"github.com/macp-host/macp-host/internal/plain"
)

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
		reply, err := in.ask(client, agentID, draft, timeout)
		if errors.Is(err, errReported) {
			return err
		}
		if err != nil {
			return in.explainFailure(client, agentID, err)
		}
		in.show(reply, func() { in.printReply(agentID, reply) })
		return nil
	})
	cmd.Flags().DurationVar(&timeout, "timeout", time.Minute, "how long to wait for the reply")
	return withDraft(cmd)
}

func (in *invocation) printReply(agentID string, reply abi.Delivery) {
	fmt.Fprintln(in.out, strings.TrimSuffix(plain.Text(reply.Content), "\n"))
	if reply.Type == "question" {
		fmt.Fprintf(in.progress, "To answer: macp-host ask %s --reply-to %s TEXT\n",
			plain.ShellWord(agentID), plain.ShellWord(reply.MessageID))
	}
}

func (in *invocation) ask(client *httpapi.Client, agentID string, question abi.Draft, timeout time.Duration) (abi.Delivery, error) {
	// A signal does not interrupt the send, since cancelling the question needs its id.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(in.ctx), timeout)
	defer cancel()
	messageID, err := ask.Send(ctx, client, agentID, question)
	var reply abi.Delivery
	if err == nil {
		stop := context.AfterFunc(in.ctx, cancel)
		defer stop()
		reply, client, err = in.awaitReply(ctx, client, agentID, messageID)
	}
	switch {
	case err != nil && messageID != "" && in.ctx.Err() != nil:
		return reply, in.withdraw(client, messageID)
	case err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded):
		err = fmt.Errorf("timed out: %s did not answer within %v; \"macp-host status\" shows what it is doing", agentID, timeout)
		if messageID != "" {
			err = fmt.Errorf("%w\nTo cancel the question: macp-host cancel %s", err, messageID)
		}
	}
	return reply, err
}

// awaitReply also returns the client that it used last.
func (in *invocation) awaitReply(
	ctx context.Context, client *httpapi.Client, agentID, messageID string,
) (abi.Delivery, *httpapi.Client, error) {
	reply, err := ask.Await(ctx, client, agentID, messageID)
	if !errors.Is(err, abi.ErrUnavailable) || in.opened != nil {
		return reply, client, err
	}
	// The answer may yet commit in the grace period, or under the next host.
	fmt.Fprintln(in.progress, "The host is stopping. The question was sent, so the wait goes on.")
	ofFile, err := in.connectToFile()
	if err != nil {
		return reply, client, err
	}
	reply, err = ask.Await(ctx, ofFile, agentID, messageID)
	return reply, ofFile, err
}

// withdraw cancels a question after a signal, and says what came of that.
func (in *invocation) withdraw(client *httpapi.Client, messageID string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(in.ctx), 10*time.Second)
	defer cancel()
	result, err := client.Cancel(ctx, abi.CancelInput{MessageID: messageID})
	if errors.Is(err, abi.ErrUnavailable) && in.opened == nil { // the same Ctrl-C may have stopped the host
		client, err = in.connectToFile()
		if err == nil {
			result, err = client.Cancel(ctx, abi.CancelInput{MessageID: messageID})
		}
	}
	if err != nil {
		return fmt.Errorf("interrupted, but the question was not cancelled: %w\nTo try again: macp-host cancel %s", err, messageID)
	}
	fmt.Fprintln(in.progress, "macp-host: interrupted.", describeCancel(result))
	if err := ask.DiscardNotices(ctx, client, messageID); err != nil {
		return err
	}
	return errReported
}

// plugin returns a plugin's status, or the zero value for an agent that is not a plugin.
func (in *invocation) plugin(client *httpapi.Client, agentID string) pluginStatus {
	view, _ := in.readOverview(client) // the status only adds detail to a message
	for _, p := range view.plugins {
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

// explainFailure adds to an error what the agent is doing, or which bus was searched.
func (in *invocation) explainFailure(client *httpapi.Client, agentID string, err error) error {
	if err == nil {
		return nil
	}
	if p := in.plugin(client, agentID); p.describe() != string(p.State) {
		return fmt.Errorf("%w\nThe plugin's state is %s", err, plain.Line(p.describe()))
	}
	if errors.Is(err, abi.ErrDestinationUnknown) && in.holder == nil && !in.othersServe() {
		hint := fmt.Sprintf("The bus is %s, and no host is serving it.", in.config.DBName)
		return fmt.Errorf("%w\n%s", err, hint)
	}
	return err
}
