package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/api/httpapi"
	"github.com/macp-host/macp-host/internal/shape"
)

func callCommand() *cobra.Command {
	cmd := command("call OP [JSON|-]", "Do one operation and print its result as JSON", 1, 2, func(in *invocation) error {
		result, err := call(in)
		if refusal, ok := errors.AsType[*abi.Error](err); ok {
			in.printJSON(httpapi.Refusal{Error: refusal})
			return errReported
		}
		if err == nil {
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
		input, err = in.text(in.args[1])
		if err != nil {
			return nil, err
		}
	}
	data := []byte(strings.TrimPrefix(input, "\uFEFF"))
	// The path is relative to this command's working folder, not to the serving host's.
	if folder := new(abi.RegisterVaultInput); in.args[0] == "register_vault" && shape.Decode(data, folder) == nil {
		folder.Path, err = filepath.Abs(folder.Path)
		if err != nil {
			return nil, err
		}
		data = shape.Encode(folder)
	}
	client, err := in.connect()
	if err != nil {
		return nil, err
	}
	err = client.Call(in.ctx, in.args[0], data, &result)
	return result, err
}
