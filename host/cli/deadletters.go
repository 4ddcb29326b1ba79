package cli

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/spf13/cobra"

	"github.com/macp-host/macp-host/host/internal/api/httpapi"
	"github.com/macp-host/macp-host/internal/plain"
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
				rows = append(rows, []any{d.DeliveryID, localTime(d.At), from, d.AgentID, d.Attempts, content, plain.Short(d.Error, 200)})
			}
			in.table("ID WHEN FROM TO ATTEMPTS CONTENT ERROR", rows)
		})
		if len(result.DeadLetters) == limit {
			fmt.Fprintf(in.progress, "These are the first %d; see --limit and --agent.\n", limit)
		}
		return nil
	}))
	list.Flags().IntVar(&limit, "limit", 100, "list at most this many")
	list.Flags().String("agent", "", "only dead letters for this `agent`")

	return group("dead-letters", "List, retry and drop messages that could not be delivered or handled", list,
		deadLetterAction("retry", "Deliver dead letters again, with a fresh time to live", "Retried", http.MethodPost, "/retry"),
		deadLetterAction("drop", "Take dead letters off the list", "Dropped", http.MethodDelete, ""))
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
		return in.changeDeadLetters(client, ids, method, suffix, done)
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
func (in *invocation) changeDeadLetters(client *httpapi.Client, ids []string, method, suffix, done string) (failures error) {
	for _, id := range ids {
		if err := client.Do(in.ctx, method, "/v1/dead-letters/"+segment(id)+suffix, nil, nil); err != nil {
			failures = errors.Join(failures, fmt.Errorf("%s: %w", id, err))
			continue
		}
		fmt.Fprintf(in.out, "%s %s.\n", done, plain.Line(id))
	}
	return failures
}
