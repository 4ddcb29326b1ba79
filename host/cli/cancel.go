package cli

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/internal/plain"
)

func cancelCommand() *cobra.Command {
	return withJSON(command("cancel MESSAGE_ID", "Cancel a message, and stop any work on it", 1, 1, func(in *invocation) error {
		in.ifMissing = in.noBus
		client, err := in.connect()
		if err != nil {
			return err
		}
		result, err := client.Cancel(in.ctx, abi.CancelInput{MessageID: in.args[0]})
		if errors.Is(err, abi.ErrNotFound) {
			return fmt.Errorf(`there is no message %.256q; "macp-host tail --json" shows each messageId`, in.args[0])
		}
		if err != nil {
			return err
		}
		in.show(result, func() { fmt.Fprintln(in.out, describeCancel(result)) })
		return nil
	}))
}

func describeCancel(result abi.CancelResult) string {
	messageID := plain.Line(result.MessageID)
	switch n := len(result.CancelledDeliveryIDs); n {
	case 0:
		return fmt.Sprintf("There was nothing to cancel: %s is no longer pending.", messageID)
	case 1:
		return fmt.Sprintf("Cancelled %s.", messageID)
	default:
		return fmt.Sprintf("Cancelled %s for %d recipients.", messageID, n)
	}
}
