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
	cmd := withJSON(command("logs PLUGIN", "Show a plugin's output, and what the host has logged about it", 1, 1, showLogs))
	cmd.Flags().IntP("lines", "n", 100, "show this many of the latest lines")
	cmd.Flags().BoolP("follow", "f", false, "keep showing new lines")
	return cmd
}

func showLogs(in *invocation) error {
	in.ifMissing = in.scratchBus
	client, err := in.connect()
	if err == nil {
		err = in.printLogs(client)
	}
	if errors.Is(err, context.Canceled) && in.flag("follow") == "true" {
		return nil // a signal is how following ends
	}
	return err
}

func (in *invocation) printLogs(client *httpapi.Client) error {
	count, _ := in.cmd.Flags().GetInt("lines")
	var cursor int64
	waitMs := 0
	for {
		var page httpapi.Lines
		path := fmt.Sprintf("/v1/plugins/%s/logs?cursor=%d&waitMs=%d", segment(in.args[0]), cursor, waitMs)
		if err := client.Do(in.ctx, http.MethodGet, path, nil, &page); err != nil {
			return err
		}
		following := waitMs > 0
		for i, line := range page.Lines {
			cursor = line.Cursor
			if following || len(page.Lines)-i <= count {
				in.show(line, func() {
					fmt.Fprintf(in.out, "%s %-5s %s  %s\n", localTime(line.At), line.Level, plain.Line(line.AgentID), plain.Line(line.Text))
				})
			}
		}
		if in.flag("follow") != "true" {
			return nil
		}
		waitMs = 60_000
	}
}
