package cli

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/spf13/cobra"

	"github.com/macp-host/macp-host/host/internal/api/httpapi"
)

func consoleCommand() *cobra.Command {
	return command("console", "Print a new link that signs you in to the serving host's web console", 0, 0, func(in *invocation) error {
		in.ifMissing = in.noBus
		client, err := in.connect()
		if err != nil {
			return err
		}
		if in.opened != nil {
			return errors.New(`no host is serving here; "macp-host serve" starts one, and prints a link`)
		}
		var result httpapi.ConsoleLink
		if err := client.Do(in.ctx, http.MethodPost, httpapi.ConsoleLinkPath, nil, &result); err != nil {
			return err
		}
		_, err = fmt.Fprintln(in.out, result.Link)
		return err
	})
}
