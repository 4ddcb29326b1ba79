package cli

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/spf13/cobra"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/ops/admin"
	"github.com/macp-host/macp-host/internal/plain"
)

// tailOptions holds the flags of the tail command.
type tailOptions struct {
	lines          int
	follow         bool
	agent, channel string
}

func tailCommand() *cobra.Command {
	var o tailOptions
	cmd := command("tail", "Show deliveries as they happen, without marking them read", 0, 0, func(in *invocation) error {
		if o.lines < 0 {
			return usagef("--lines must not be negative")
		}
		err := in.tail(o)
		if in.ctx.Err() != nil {
			return nil // a signal is how following ends
		}
		return err
	})
	cmd.Flags().IntVarP(&o.lines, "lines", "n", 10, "start this many deliveries back, counted before the filters")
	cmd.Flags().BoolVarP(&o.follow, "follow", "f", true, "keep waiting for more; --follow=false stops at the end")
	cmd.Flags().StringVar(&o.agent, "agent", "", "show only what this `agent` sends or gets")
	cmd.Flags().StringVar(&o.channel, "channel", "", "show only this `channel`")
	return withJSON(cmd)
}

func (o tailOptions) matches(d abi.Delivery) bool {
	return (o.agent == "" || o.agent == d.From.AgentID || o.agent == d.DestinationAgentID) &&
		(o.channel == "" || d.ChannelID != nil && *d.ChannelID == o.channel)
}

func (in *invocation) tail(o tailOptions) error {
	client, err := in.connect()
	if err != nil {
		return err
	}
	// With no lines wanted, one is still fetched and skipped, to learn where the end is.
	cursor := -int64(max(o.lines, 1))
	skip := o.lines == 0
	waitMs := 0
	for {
		var feed admin.Feed
		err := client.Do(in.ctx, http.MethodGet, fmt.Sprintf("/v1/deliveries?cursor=%d&waitMs=%d", cursor, waitMs), nil, &feed)
		if errors.Is(err, abi.ErrUnavailable) && in.opened == nil {
			// The host has stopped. The file is still there, and shows the next host's work too.
			client, err = in.connectToFile()
			if err != nil {
				return err
			}
			continue
		}
		if err != nil {
			return err
		}
		if !skip {
			in.printDeliveries(feed.Deliveries, o)
		}
		cursor = feed.Cursor
		skip = false
		if o.follow {
			waitMs = 30_000
		} else if len(feed.Deliveries) == 0 {
			return nil
		}
	}
}

func (in *invocation) printDeliveries(deliveries []abi.Delivery, o tailOptions) {
	for _, d := range deliveries {
		if o.matches(d) {
			in.show(d, func() { fmt.Fprintln(in.out, describeDelivery(d)) })
		}
	}
}

func describeDelivery(d abi.Delivery) string {
	to := d.DestinationAgentID
	if d.ChannelID != nil {
		to = "#" + *d.ChannelID + " → " + to
	}
	if d.Conversation != "" {
		to += " (" + d.Conversation + ")"
	}
	header := fmt.Sprintf("%s  %s → %s  [%s %s]  ", localTime(d.Timestamp), d.From.AgentID, to, d.Priority, d.Type)
	return plain.Line(header) + plain.Short(d.Content, 200)
}

func localTime(timestamp string) string {
	t, err := time.Parse(time.RFC3339, timestamp)
	if err != nil {
		return timestamp
	}
	return t.Local().Format(time.DateTime)
}
