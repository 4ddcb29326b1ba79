package cli

import (
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/macp-host/macp-host/host/internal/plugin/build"
	"github.com/macp-host/macp-host/internal/plain"
)

func pluginsCommand() *cobra.Command {
	templates := strings.Join(build.Templates(), ", ")
	create := command("new DIR", "Write a plugin and its test; the folder's name is its id", 1, 1, func(in *invocation) error {
		if !slices.Contains(build.Templates(), in.flag("template")) {
			return usagef("--template must be one of: %s", templates)
		}
		id, err := build.New(in.args[0], in.flag("template"))
		if err == nil {
			fmt.Fprintf(in.out, "Wrote plugin %s. Next:\n\n"+
				"  macp-host plugins build %s\n"+
				"  macp-host serve %[2]s\n"+
				"  macp-host ask %[1]s hello    # in another terminal\n",
				id, plain.ShellWord(in.args[0]))
		}
		return err
	})
	create.Flags().String("template", "go", "the `name` of a language or a framework: "+templates)

	compile := command("build DIR", "Build a plugin into one .wasm file with its manifest inside", 1, 1, func(in *invocation) error {
		fmt.Fprintf(in.progress, "Building %s…\n", plain.Line(in.args[0]))
		path, err := build.Plugin(in.ctx, in.args[0], in.flag("output"), in.progress)
		if err == nil {
			fmt.Fprintln(in.out, plain.Line(path))
		}
		return err
	})
	compile.Flags().StringP("output", "o", "", "the `file` to write (default: the manifest's entry, in DIR)")

	return group("plugins", "Write, build and manage plugins",
		slices.Concat([]*cobra.Command{create, compile}, installCommands(), manageCommands(), inspectCommands())...)
}
