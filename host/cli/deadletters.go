package cli

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/agent/journal"
	"github.com/macp-host/macp-host/host/internal/api/httpapi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/internal/plain"
	"github.com/macp-host/macp-host/internal/shape"
	"github.com/macp-host/macp-host/internal/textfile"
)

func deadLettersCommand() *cobra.Command {
	var limit int
	list := withJSON(command("list", "List dead letters, the oldest first", 0, 0, func(in *invocation) error {
		var result httpapi.DeadLetters
		if err := in.request(http.MethodGet, deadLettersPath(in, limit), &result); err != nil {
			return err
		}
		in.show(result, func() {
			var rows [][]any
			for _, d := range result.DeadLetters {
				from, content := "-", "-"
				if d.Delivery != nil {
					from, content = d.Delivery.From.AgentID, plain.Short(d.Delivery.Content, 30)
				}
				rows = append(rows, []any{
					d.DeliveryID, localTime(d.At), from, d.AgentID, d.Attempts, content, d.Reason, shortError(d.Failure),
				})
			}
			in.table("ID WHEN FROM TO ATTEMPTS CONTENT REASON ERROR", rows)
		})
		if len(result.DeadLetters) == limit {
			fmt.Fprintf(in.progress, "These are the first %d; see --limit and --agent.\n", limit)
		}
		return nil
	}))
	list.Flags().IntVar(&limit, "limit", 100, "list at most this many")
	list.Flags().String("agent", "", "only dead letters for this `agent`")

	return group("dead-letters", "List, retry and drop messages that could not be delivered or handled", list, retryCommand(),
		deadLetterAction("drop", "Take dead letters off the list", "Dropped", http.MethodDelete, ""))
}

// shortError keeps the whole error of a turn that needs a decision, since that names the requests.
func shortError(failure abi.Failure) string {
	if failure.Reason == bus.ReasonInDoubt || failure.Reason == bus.ReasonDiverged {
		return failure.Error
	}
	return plain.Short(failure.Error, 200)
}

func retryCommand() *cobra.Command {
	cmd := deadLetterAction("retry", "Deliver dead letters again, with a fresh time to live", "Retried", http.MethodPost, "/retry")
	cmd.Long = cmd.Short + ".\n\nA turn resumes from its journal.\n" +
		"A turn that has stopped as in_doubt or diverged needs --resend or --assume-sent."
	cmd.Flags().Bool("resend", false, "send the request at which the turn has stopped")
	cmd.Flags().Bool("assume-sent", false, "go on as if that request had succeeded, and do not send it")
	cmd.Flags().String("response", "", "with --assume-sent, the `file` that has the body of the response, or - for standard input")
	return cmd
}

// decision returns the body of a retry, from the flags of retryCommand. It is nil if there are none.
func (in *invocation) decision() (body []byte, err error) {
	decision := journal.Decision{Resend: in.flag("resend") == "true", AssumeSent: in.flag("assume-sent") == "true"}
	hasResponse := in.cmd.Flags().Changed("response")
	switch {
	case decision.Resend && decision.AssumeSent:
		return nil, usagef("give --resend or --assume-sent, and not both")
	case hasResponse && !decision.AssumeSent:
		return nil, usagef("--response needs --assume-sent")
	case !decision.Resend && !decision.AssumeSent:
		return nil, nil
	case in.flag("all") == "true":
		return nil, usagef("--resend and --assume-sent take ids and not --all, since each request needs a decision of its own")
	case in.flag("response") == "-":
		var text string
		text, err = in.text("-")
		decision.Response = []byte(text)
	case hasResponse:
		decision.Response, err = textfile.ReadBytes(in.flag("response"), abi.MaxPayloadBytes)
	}
	return shape.Encode(decision), err
}

func deadLettersPath(in *invocation, limit int) string {
	return fmt.Sprintf("/v1/dead-letters?limit=%d&agent=%s", limit, url.QueryEscape(in.flag("agent")))
}

func deadLetterAction(verb, short, done, method, suffix string) *cobra.Command {
	var all bool
	cmd := command(verb+" (ID... | --all)", short, 0, -1, func(in *invocation) error {
		if all == (len(in.args) > 0) || !all && in.flag("agent") != "" {
			return usagef("give ids, or --all with or without --agent")
		}
		body, err := in.decision()
		if err != nil {
			return err
		}
		in.ifMissing = in.emptyBus
		client, err := in.connect()
		if err != nil {
			return err
		}
		ids := in.args
		if all {
			ids, err = in.oldestDeadLetterIDs(client)
			if err != nil {
				return err
			}
			if len(ids) == httpapi.MaxDeadLetters {
				defer fmt.Fprintf(in.progress, "Those were the first %d; run it again for more.\n", len(ids))
			}
		}
		return in.changeDeadLetters(client, ids, method, suffix, done, body)
	})
	cmd.Flags().BoolVar(&all, "all", false, fmt.Sprintf("%s the oldest, up to %d", verb, httpapi.MaxDeadLetters))
	cmd.Flags().String("agent", "", "with --all, only dead letters for this `agent`")
	return cmd
}

// oldestDeadLetterIDs reads only one page, since a retried message may become a dead letter again at once.
func (in *invocation) oldestDeadLetterIDs(client *httpapi.Client) (ids []string, err error) {
	var page httpapi.DeadLetters
	if err := client.Do(in.ctx, http.MethodGet, deadLettersPath(in, httpapi.MaxDeadLetters), nil, &page); err != nil {
		return nil, err
	}
	for _, d := range page.DeadLetters {
		ids = append(ids, d.DeliveryID)
	}
	if len(ids) == 0 {
		fmt.Fprintln(in.progress, "There are none.")
	}
	return ids, nil
}

// changeDeadLetters sends one request for each id, and continues after a failure.
func (in *invocation) changeDeadLetters(client *httpapi.Client, ids []string, method, suffix, done string, body []byte) (failures error) {
	for _, id := range ids {
		if err := client.Do(in.ctx, method, "/v1/dead-letters/"+segment(id)+suffix, body, nil); err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", id, err))
			continue
		}
		fmt.Fprintf(in.out, "%s %s.\n", done, plain.Line(id))
	}
	return failures
}
