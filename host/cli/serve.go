package cli

import (
	"context"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/macp-host/macp-host/host/internal/app"
	"github.com/macp-host/macp-host/host/internal/plugin/reconcile"
)

func serveCommand() *cobra.Command {
	cmd := command("serve [PLUGIN...]", "Run the host, with its installed plugins and any .wasm files or folders named", 0, -1, serve)
	cmd = withRunFolders(cmd)
	cmd.Flags().String("listen", "", "the `address` to listen on (default 127.0.0.1:3001)")
	cmd.Flags().BoolP("yes", "y", false, "grant what the plugins named here or in a manifest ask for, until the host stops")
	cmd.Flags().Bool("watch", false, "build and reload a plugin when its source or its settings change")
	cmd.Flags().String("durability", "", "`full`, the default, or normal, which survives a crash of the host but not of the machine")
	cmd.Flags().String("shutdown-grace", "", "the `time` that calls in flight get to finish (default 10s)")
	cmd.Flags().String("retention", "", "the `time` for which finished messages, runs and audit entries are kept (default: forever)")
	cmd.Flags().String("assistant-lease", "", "the `time` after which the session of a disconnected MCP client expires (default 90s)")
	return cmd
}

func serve(in *invocation) error {
	if err := in.configure(); err != nil {
		return err
	}
	folders, err := in.runFolders()
	if err != nil {
		return err
	}
	if len(folders.Packs) > 0 {
		in.config.Runs.Packs = folders.Packs
	}
	if len(folders.Manifests) > 0 {
		in.config.Runs.Manifests = folders.Manifests
	}
	s, err := in.startServing(in.ctx, false, reconcile.Options{
		Args:    in.args,
		Approve: in.approveForThisRun,
		Yes:     in.flag("yes") == "true",
		Watch:   in.flag("watch") == "true",
	})
	if err != nil {
		return err
	}
	defer s.Stop()
	// Output that is not a terminal often goes to a log, whose readers must not become the operator.
	if term.IsTerminal(int(os.Stdout.Fd())) {
		fmt.Fprintln(in.out, "Console:", s.Console.Link())
	} else {
		fmt.Fprintf(in.out, "Console: %s (for a link that signs you in, run: macp-host console)\n", s.Console.Address())
	}
	return in.serveUntilStopped(s)
}

// startServing serves in.config until the server is stopped. A temporary host is there only for its command.
func (in *invocation) startServing(ctx context.Context, temporary bool, project reconcile.Options) (*app.Server, error) {
	if in.opened == nil {
		if err := in.open(); err != nil {
			return nil, err
		}
	}
	project.Config = in.readConfig
	project.Progress = in.progress
	return in.opened.Serve(ctx, app.ServeOptions{Config: in.config, Project: &project, Temporary: temporary})
}

// serveUntilStopped ends with a signal, if the server fails, or if another host has taken this one's lock. A host that has
// lost its database stays up and says so: a supervisor that restarted it would hide the loss behind an empty bus.
func (in *invocation) serveUntilStopped(server *app.Server) (err error) {
	select {
	case <-in.ctx.Done():
	case err = <-server.HTTP.Failed:
	case <-in.opened.Draining():
		err = errors.New("another host has taken over the bus")
	}
	in.log.Info("stopping")
	return err
}

func (in *invocation) approveForThisRun(id string, requests []string) bool {
	if in.flag("yes") != "true" && !atTerminal() || in.ctx.Err() != nil {
		return false
	}
	in.showRequests("Plugin "+id, requests)
	if in.flag("yes") == "true" {
		fmt.Fprintln(in.progress, "Granted for this run by --yes.")
	}
	return in.confirm("Grant this for this run?") == nil
}
