package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"os/signal"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/google/uuid"
	"github.com/spf13/cobra"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/api/httpapi"
	"github.com/macp-host/macp-host/host/internal/app"
	"github.com/macp-host/macp-host/host/internal/plugin/hostlock"
	"github.com/macp-host/macp-host/host/internal/plugin/reconcile"
	"github.com/macp-host/macp-host/host/internal/runs"
	"github.com/macp-host/macp-host/host/internal/runs/launch"
	"github.com/macp-host/macp-host/internal/plain"
	"github.com/macp-host/macp-host/internal/shape"
)

func withRunFolders(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().StringArray("packs", nil, "a `folder` of scenario packs, in place of runs.packs")
	cmd.Flags().StringArray("manifests", nil, "a `folder` of agent manifests, in place of runs.manifests")
	return cmd
}

func (in *invocation) runFolders() (local launch.Local, err error) {
	local.WorkDir, err = os.Getwd()
	if err != nil {
		return local, err
	}
	for flag, folders := range map[string]*[]string{"packs": &local.Packs, "manifests": &local.Manifests} {
		given, _ := in.cmd.Flags().GetStringArray(flag)
		for _, folder := range given {
			if _, err := os.ReadDir(folder); err != nil {
				return local, fmt.Errorf("--%s: %w", flag, err)
			}
			folder, _ = filepath.Abs(folder)
			*folders = append(*folders, folder)
		}
	}
	return local, nil
}

func startRunCommand() *cobra.Command {
	cmd := command("start PACK/SCENARIO@VERSION", "Run a scenario, and show its messages as they arrive", 1, 1, startRun)
	cmd = withYes(withJSON(withRunFolders(cmd)))
	cmd.Flags().String("template", "", "the `slug` of a template of the scenario")
	cmd.Flags().StringArray("input", nil, "an input, as `KEY=VALUE`; unless the scenario wants a string, the value is JSON")
	return cmd
}

func startRun(in *invocation) (err error) {
	var order launch.Order
	order.Local, err = in.runFolders()
	if err != nil {
		return err
	}
	order.ScenarioRef = in.args[0]
	order.TemplateID = in.flag("template")
	order.TypedInputs = map[string]string{}
	pairs, _ := in.cmd.Flags().GetStringArray("input")
	for _, pair := range pairs {
		key, value, ok := strings.Cut(pair, "=")
		if !ok || key == "" {
			return usagef("--input must be KEY=VALUE, and not %q", pair)
		}
		order.TypedInputs[key] = value
	}
	if !signal.Ignored(syscall.SIGHUP) { // a terminal that closes is like Ctrl-C
		var stop func()
		in.ctx, stop = signal.NotifyContext(in.ctx, syscall.SIGHUP)
		defer stop()
	}
	order.Key = uuid.NewString()
	p := &runPrinter{in: in, out: in.out}
	if in.flag("json") == "true" {
		p.out = in.progress
	}
	// Another "runs start" that is the host may exit at any time. Sending the same order again resumes the run.
	for retries := 5; ; retries-- {
		err = in.followRun(p, &order)
		if retries == 0 || !errors.Is(err, abi.ErrUnavailable) || in.holder == nil || !in.holder.Temporary {
			break
		}
		time.Sleep(100 * time.Millisecond)
	}
	switch {
	case errors.Is(err, abi.ErrUnavailable) && p.path != "":
		return fmt.Errorf("the host has gone; \"macp-host serve\" resumes the run, and then see: macp-host runs show %s",
			path.Base(p.path))
	case err == nil && p.status != abi.RunCompleted:
		return errReported
	}
	return err
}

// followRun launches or resumes a run, and prints it until the run ends or the host stops.
func (in *invocation) followRun(p *runPrinter, order *launch.Order) (err error) {
	var release func()
	p.client, release, err = in.findOrStartHost()
	if err != nil {
		return err
	}
	defer release()
	run, err := in.launch(p.client, order)
	if err != nil {
		return err
	}
	if p.path == "" { // a resumed run has shown its warnings
		for _, warning := range run.Warnings {
			fmt.Fprintln(in.progress, "Warning:", plain.Line(warning))
		}
	}
	p.path = "/runs/" + run.RunID
	err = p.printEvents(true)
	if in.ctx.Err() != nil {
		_ = p.cancel("the command was interrupted") // if the host is gone too, the run's deadline ends it
		return in.ctx.Err()
	}
	if err != nil {
		return err
	}
	return p.printStatus()
}

// launch starts a run, and asks for approval of each plugin that the host would have to load.
func (in *invocation) launch(client *httpapi.Client, order *launch.Order) (run httpapi.Launched, err error) {
	for {
		err := client.Do(in.ctx, http.MethodPost, httpapi.LocalLaunchPath, shape.Encode(order), &run)
		problem, _ := errors.AsType[runs.Problem](err)
		digest, _ := problem.Metadata["digest"].(string)
		if digest == "" {
			return run, err
		}
		in.showRequests(fmt.Sprint("Plugin ", problem.Metadata["plugin"]), strings.Split(fmt.Sprint(problem.Metadata["requests"]), "\n"))
		if err := in.confirm("Grant this until the host stops?"); err != nil {
			return run, err
		}
		fmt.Fprintln(in.progress, "Loading it…")
		order.Approved = append(order.Approved, digest)
	}
}

// findOrStartHost reaches the serving host, or else serves until release is called.
func (in *invocation) findOrStartHost() (client *httpapi.Client, release func(), err error) {
	in.logLevel = "warn" // keep the log out of the run's output
	if err := in.configure(); err != nil {
		return nil, nil, err
	}
	// Retry, since another command may be just starting or stopping as the host.
	deadline := time.Now().Add(5 * time.Second)
	for {
		in.holder, err = hostlock.Find(in.config.DBPath)
		if in.holder != nil && in.holder.URL != "" {
			return httpapi.Remote(in.holder.URL, in.holder.Token, ""), func() {}, nil
		}
		if err != nil {
			return nil, nil, err
		}
		client, release, err = in.startTemporaryHost()
		if err == nil {
			in.holder = nil
			return client, release, nil
		}
		if !errors.As(err, new(app.HeldError)) || time.Now().After(deadline) {
			return nil, nil, err
		}
		time.Sleep(20 * time.Millisecond)
	}
}

// startTemporaryHost serves on a port of its own, with no triggers.
func (in *invocation) startTemporaryHost() (client *httpapi.Client, release func(), err error) {
	cfg := in.config
	cfg.Listen, cfg.TLS, cfg.Schedules, cfg.Webhooks = "127.0.0.1:0", nil, nil, nil
	// The host outlasts an interrupt, so that the run can be cancelled.
	s, err := in.startServing(context.WithoutCancel(in.ctx), true, reconcile.Options{Approve: in.approveForThisRun})
	if err != nil {
		return nil, nil, err
	}
	select {
	case <-s.Loaded():
	case <-in.ctx.Done():
	}
	return httpapi.Remote(s.HTTP.LocalURL, s.LocalToken, ""), func() {
		s.Launcher.Wait(in.ctx) // also for the runs of commands that found this host
		s.Stop()
	}, nil
}
