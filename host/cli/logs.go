package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/macp-host/macp-host/host/internal/api/httpapi"
	"github.com/macp-host/macp-host/internal/plain"
)

func logsCommand() *cobra.Command {
	var count int
	cmd := withJSON(command("logs PLUGIN", "Show what a plugin has printed, and what the host has said of it", 1, 1, func(in *invocation) error {
		in.ifMissing = in.scratchBus
		client, err := in.connect()
		for cursor, waitMs := int64(0), 0; err == nil; waitMs = 60_000 {
			var page httpapi.Lines
			err = client.Do(in.ctx, http.MethodGet, fmt.Sprintf("/v1/plugins/%s/logs?cursor=%d&waitMs=%d", segment(in.args[0]), cursor, waitMs), nil, &page)
			for i, line := range page.Lines {
				if cursor = line.Cursor; waitMs > 0 || len(page.Lines)-i <= count {
					in.show(line, func() {
						fmt.Fprintf(in.out, "%s %-5s %s  %s\n", localTime(line.At), line.Level, plain.Line(line.AgentID), plain.Line(line.Text))
					})
				}
			}
			if in.flag("follow") != "true" {
				return err
			}
		}
		if errors.Is(err, context.Canceled) {
			return nil
		}
		return err
	}))
	cmd.Flags().IntVarP(&count, "lines", "n", 100, "show this many of the latest")
	cmd.Flags().BoolP("follow", "f", false, "go on showing new lines")
	return cmd
}
