// Package cli is the macp-host command line.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/macp-host/macp-host/host/internal/app"
	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/internal/plain"
)

// Main runs a command and returns its exit code: 0 if it is done, 1 if it
// failed, and 2 for wrong usage.
func Main(args []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	// The first signal asks for an orderly end. A second one kills.
	context.AfterFunc(ctx, stop)

	root := rootCommand()
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	failed, ran := errors.AsType[failure](err)
	var code exitCode
	switch {
	case err == nil:
		return 0
	case errors.As(err, &code):
		return int(code)
	case !ran:
		fmt.Fprintf(os.Stderr, "macp-host: %s\nSee '%s --help'.\n", strings.TrimSpace(plain.Text(err.Error())), cmd.CommandPath())
		return 2
	case errors.Is(err, context.Canceled):
		fmt.Fprintln(os.Stderr, "macp-host: interrupted")
	case !errors.Is(err, errReported):
		fmt.Fprintln(os.Stderr, "macp-host:", indented(failed.Error()))
	}
	return 1
}

// indented keeps a line break in an agent's text from passing for a new message of the command.
func indented(message string) string {
	return strings.ReplaceAll(strings.TrimRight(plain.Text(message), "\n"), "\n", "\n  ")
}

// failure is the error of a command that was used correctly. Any other error means wrong usage.
type failure struct{ error }

func (f failure) Unwrap() error { return f.error }

// usageError is wrong usage that only the command itself can detect.
type usageError struct{ error }

func usagef(format string, args ...any) error { return usageError{fmt.Errorf(format, args...)} }

// exitCode ends a command with that code, and no message.
type exitCode int

func (c exitCode) Error() string { return fmt.Sprint("exit code ", int(c)) }

var errReported = errors.New("the command has printed its error")

func rootCommand() *cobra.Command {
	root := group("macp-host", "A durable MACP bus that runs agents as sandboxed WebAssembly plugins",
		demoCommand(), serveCommand(), askCommand(), sendCommand(), cancelCommand(), callCommand(), tailCommand(), initCommand(),
		mcpCommand(), runsCommand(), statusCommand(), agentsCommand(), conversationsCommand(), turnsCommand(), deadLettersCommand(),
		auditCommand(), tokensCommand(), pluginsCommand(), consoleCommand(), dbCommand(), versionCommand())
	root.Version = app.Version()
	root.SilenceErrors = true
	root.SilenceUsage = true
	flags := root.PersistentFlags()
	flags.String("db", "", "the bus's SQLite `file`, or a postgres:// URL (default .macp/PROJECT.macp.db)")
	flags.String("config", "", "the configuration `file` (default macp.yaml, here or above)")
	flags.String("project-id", "", "use the bus of this `project`, under ~/.macp/projects")
	flags.String("log-level", "", "the `level` to log from: debug, info, warn or error")
	flags.String("log-format", "", "the log's `format`: text, the default, or json")
	offerCompletions(root)
	return root
}

// group is a command that only holds others.
func group(use, short string, commands ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use: use, Short: short, Args: cobra.ArbitraryArgs, SuggestionsMinimumDistance: 2,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return cmd.Help()
			}
			if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
				return fmt.Errorf("there is no command %q; the nearest is %q", args[0], near[0])
			}
			return fmt.Errorf("there is no command %q", args[0])
		},
	}
	cmd.AddCommand(commands...)
	return cmd
}

// command makes a command that takes from least to most arguments, or any
// number from least if most is negative.
func command(use, short string, least, most int, run func(*invocation) error) *cobra.Command {
	return &cobra.Command{
		Use: use, Short: short,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) < least || most >= 0 && len(args) > most {
				return fmt.Errorf("wrong number of arguments; usage: %s", cmd.UseLine())
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			in := &invocation{cmd: cmd, ctx: cmd.Context(), args: args, out: cmd.OutOrStdout(), progress: cmd.ErrOrStderr()}
			err := run(in)
			if in.opened != nil {
				err = errors.Join(err, in.opened.Close())
			}
			if removeErr := os.RemoveAll(in.scratch); removeErr != nil {
				err = errors.Join(err, removeErr)
			}
			if err == nil || errors.As(err, new(usageError)) || errors.As(err, new(config.FlagError)) {
				return err
			}
			return failure{err}
		},
	}
}
