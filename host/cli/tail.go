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

func tailCommand() *cobra.Command {
	var (
		last           int
		follow         bool
		agent, channel string
	)
	cmd := command("tail", "Show deliveries as they happen, without marking them read", 0, 0, func(in *invocation) error {
		if last < 0 {
			return usagef("--lines must not be negative")
		}
		client, err := in.connect()
		// With no lines wanted, one is still fetched, to learn where the end is.
		cursor, skip, waitMs := -int64(max(last, 1)), last == 0, 0
		for err == nil {
			var feed admin.Feed
			err = client.Do(in.ctx, http.MethodGet, fmt.Sprintf("/v1/deliveries?cursor=%d&waitMs=%d", cursor, waitMs), nil, &feed)
			if errors.Is(err, abi.ErrUnavailable) && in.opened == nil {
				// The host has stopped. The file is still there, and shows the next one's work too.
				client, err = in.connectToFile()
				continue
			}
			for _, d := range feed.Deliveries {
				if !skip && (agent == "" || agent == d.From.AgentID || agent == d.DestinationAgentID) &&
					(channel == "" || d.ChannelID != nil && *d.ChannelID == channel) {
					in.show(d, func() { fmt.Fprintln(in.out, describeDelivery(d)) })
				}
			}
			if cursor, skip = feed.Cursor, false; follow {
				waitMs = 30_000
			} else if len(feed.Deliveries) == 0 {
				break
			}
		}
		if in.ctx.Err() != nil {
			return nil // a signal is how following ends
		}
		return err
	})
	cmd.Flags().IntVarP(&last, "lines", "n", 10, "start this many deliveries back, counted before the filters")
	cmd.Flags().BoolVarP(&follow, "follow", "f", true, "keep waiting for more; --follow=false stops at the end")
	cmd.Flags().StringVar(&agent, "agent", "", "show only what this `agent` sends or gets")
	cmd.Flags().StringVar(&channel, "channel", "", "show only this `channel`")
	return withJSON(cmd)
}

func describeDelivery(d abi.Delivery) string {
	to := d.DestinationAgentID
	if d.ChannelID != nil {
		to = "#" + *d.ChannelID + " → " + to
	}
	return plain.Line(fmt.Sprintf("%s  %s → %s  [%s %s]  ", localTime(d.Timestamp), d.From.AgentID, to, d.Priority, d.Type)) + plain.Short(d.Content, 200)
}

func localTime(timestamp string) string {
	t, err := time.Parse(time.RFC3339, timestamp)
	if err != nil {
		return timestamp
	}
	return t.Local().Format(time.DateTime)
}
