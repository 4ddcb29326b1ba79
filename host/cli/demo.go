package cli

import (
	"cmp"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/macp-host/macp-host/host/internal/app/demo"
	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/host/internal/plugin/reconcile"
	"github.com/macp-host/macp-host/internal/plain"
)

func demoCommand() *cobra.Command {
	cmd := command("demo [DIR]", "Watch an agent survive a kill, and a team of plugins review a folder", 0, 1, runDemo)
	cmd.Long = cmd.Short + ".\n\nThe agent's host is killed after a payment; the turn resumes, and pays once. The team then looks for\n" +
		"broken relative links, broken anchors and leaked keys in the Markdown files. With --json, only the team runs.\n" +
		"Neither part needs a key or the network. Unless this is a release, the first run builds the plugins, which needs Go."
	cmd.Flags().Bool("console", false, "keep the team running, and print a link to the web console")
	cmd.Flags().String("listen", "", "the `address` to serve the console on (default: a free port of 127.0.0.1)")
	return withJSON(cmd)
}

func runDemo(in *invocation) (err error) {
	if err := in.configure(); err != nil {
		return err
	}
	options := demo.Options{
		Dir: append(in.args, ".")[0], CacheDir: cmp.Or(in.config.CacheDir, config.DefaultCacheDir()),
		JSON: in.flag("json") == "true", Report: in.out, Progress: in.progress,
	}
	in.scratch, err = os.MkdirTemp("", "macp-demo-")
	if err != nil {
		return err
	}
	review, err := demo.New(options)
	if err == nil && !options.JSON {
		err = demo.ShowCrash(in.ctx, filepath.Join(in.scratch, "crash"), options)
	}
	if err == nil {
		err = review.Prepare(in.ctx, in.scratch)
	}
	if err != nil {
		return err
	}
	// Ignore the user's settings, which would point the demo at the user's own bus.
	userConfig := in.config
	none := func(string) string { return "" }
	in.sources = &config.Sources{WorkDir: in.scratch, Flag: none, Getenv: none, SkipProjectFile: true}
	if err := in.configure(); err != nil {
		return err
	}
	if in.flag("listen") != "" {
		in.config.Listen, in.config.TLS = userConfig.Listen, userConfig.TLS
		in.config.AllowInsecure, in.config.AllowedHosts = userConfig.AllowInsecure, userConfig.AllowedHosts
	}
	in.log = slog.New(slog.DiscardHandler)
	s, err := in.startServing(in.ctx, true, reconcile.Options{Args: review.Plugins, Approve: func(string, []string) bool { return true }})
	if err != nil {
		return err
	}
	defer s.Stop()
	select {
	case <-s.Loaded():
	case <-in.ctx.Done():
		return in.ctx.Err()
	}
	if err := review.Run(in.ctx, in.opened); err != nil || in.flag("console") != "true" {
		return err
	}
	fmt.Fprintf(in.progress, "\nConsole: %s\nFor another link: macp-host console --db %s\nThe team keeps running until Ctrl-C.\n",
		s.Console.Link(), plain.ShellWord(in.config.DBPath))
	return in.serveUntilStopped(s)
}
