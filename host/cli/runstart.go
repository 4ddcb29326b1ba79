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
	if local.WorkDir, err = os.Getwd(); err != nil {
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
	cmd := withYes(withJSON(withRunFolders(command("start PACK/SCENARIO@VERSION", "Run a scenario, and show it as it unfolds", 1, 1, startRun))))
	cmd.Flags().String("template", "", "the `slug` of a template of the scenario")
	cmd.Flags().StringArray("input", nil, "an input, as `KEY=VALUE`; unless the scenario wants a string, the value is JSON")
	return cmd
}

func startRun(in *invocation) (err error) {
	var order launch.Order
	if order.Local, err = in.runFolders(); err != nil {
		return err
	}
	order.ScenarioRef, order.TemplateID, order.TypedInputs = in.args[0], in.flag("template"), map[string]string{}
	pairs, _ := in.cmd.Flags().GetStringArray("input")
	for _, pair := range pairs {
		key, value, ok := strings.Cut(pair, "=")
		if order.TypedInputs[key] = value; !ok || key == "" {
			return usagef("--input must be KEY=VALUE, and not %q", pair)
		}
	}
	if !signal.Ignored(syscall.SIGHUP) { // a terminal that closes is like Ctrl-C
		var stop func()
		in.ctx, stop = signal.NotifyContext(in.ctx, syscall.SIGHUP)
		defer stop()
	}
	order.Key = uuid.NewString()
	s := &story{in: in, out: in.out}
	if in.flag("json") == "true" {
		s.out = in.progress
	}
	// Another "runs start" that was the host may go at any time. The same order again then takes the run up.
	for again := 5; ; again-- {
		err = in.attend(s, &order)
		if again == 0 || !errors.Is(err, abi.ErrUnavailable) || in.holder == nil || !in.holder.Temporary {
			break
		}
		time.Sleep(100 * time.Millisecond)
	}
	switch {
	case errors.Is(err, abi.ErrUnavailable) && s.path != "":
		return fmt.Errorf("the host has gone; \"macp-host serve\" takes the run up, and then see: macp-host runs show %s", path.Base(s.path))
	case err == nil && s.status != abi.RunCompleted:
		return errReported
	}
	return err
}

// attend sees a run through, for as long as one host lasts.
func (in *invocation) attend(s *story, order *launch.Order) (err error) {
	var leave func()
	if s.client, leave, err = in.findOrBeHost(); err != nil {
		return err
	}
	defer leave()
	run, err := in.launch(s.client, order)
	if err != nil {
		return err
	}
	for i := 0; i < len(run.Warnings) && s.path == ""; i++ {
		fmt.Fprintln(in.progress, "Warning:", plain.Line(run.Warnings[i]))
	}
	s.path = "/runs/" + run.RunID
	if err = s.tell(true); in.ctx.Err() != nil {
		_ = s.cancel("the command was interrupted") // if the host is gone too, the run's deadline ends it
		return in.ctx.Err()
	} else if err != nil {
		return err
	}
	return s.conclude()
}

// launch asks about each plugin that the host would have to load.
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

// findOrBeHost reaches the serving host, or else serves until leave returns.
func (in *invocation) findOrBeHost() (client *httpapi.Client, leave func(), err error) {
	in.logLevel = "warn" // the run is the story
	err = in.configure()
	// Another command may be just becoming the host, or just ceasing to be.
	for giveUp := time.Now().Add(5 * time.Second); err == nil; time.Sleep(20 * time.Millisecond) {
		if in.holder, err = hostlock.Find(in.config.DBPath); in.holder != nil && in.holder.URL != "" {
			return httpapi.Remote(in.holder.URL, in.holder.Token, ""), func() {}, nil
		} else if err != nil {
			break
		}
		if client, leave, err = in.beHost(); err == nil {
			in.holder = nil
			return client, leave, nil
		} else if errors.As(err, new(app.HeldError)) && time.Now().Before(giveUp) {
			err = nil
		}
	}
	return nil, nil, err
}

// beHost serves on a port of its own, with no triggers.
func (in *invocation) beHost() (client *httpapi.Client, leave func(), err error) {
	cfg := in.config
	cfg.Listen, cfg.TLS, cfg.Schedules, cfg.Webhooks = "127.0.0.1:0", nil, nil, nil
	// It outlasts an interrupt, so that the run can be cancelled.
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
