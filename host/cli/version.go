package cli

import (
	"fmt"
	"runtime"

	"github.com/spf13/cobra"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/app"
)

func versionCommand() *cobra.Command {
	return withJSON(command("version", "Print the version", 0, 0, func(in *invocation) error {
		platform := runtime.GOOS + "/" + runtime.GOARCH
		in.show(map[string]any{"version": app.Version(), "abi": abi.Version, "go": runtime.Version(), "platform": platform}, func() {
			fmt.Fprintf(in.out, "macp-host %s, plugin ABI %d, %s %s\n", app.Version(), abi.Version, runtime.Version(), platform)
		})
		return nil
	}))
}
