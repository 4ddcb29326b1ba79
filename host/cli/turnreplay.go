package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/agent/journal"
	"github.com/macp-host/macp-host/host/internal/config"
	"github.com/macp-host/macp-host/host/internal/egress"
	"github.com/macp-host/macp-host/host/internal/ops"
	"github.com/macp-host/macp-host/host/internal/plugin/build"
	"github.com/macp-host/macp-host/host/internal/plugin/catalog"
	"github.com/macp-host/macp-host/host/internal/runtime"
	"github.com/macp-host/macp-host/host/internal/runtime/wasm"
	"github.com/macp-host/macp-host/internal/plain"
)

func replayTurn(in *invocation, recording *journal.Recording) error {
	plugin, err := in.findTurnPlugin(recording)
	if err != nil && in.flag("plugin") == "" {
		return fmt.Errorf("%w\nTo name the plugin's file or folder, add --plugin PATH", err)
	}
	if err != nil {
		return err
	}
	guest, err := in.loadGuest(recording.Journal.AgentID, &plugin)
	if err != nil {
		return fmt.Errorf("%s: %w", plugin.Path, err)
	}
	defer guest.Module.Close()
	if plugin.Digest() != recording.Digest() {
		fmt.Fprintf(in.progress, "%s is not the module that ran the turn: its digest is %.19s, and the journal has %.19s.\n",
			plain.Line(plugin.Path), plugin.Digest(), plain.Line(recording.Digest()))
	}
	rerun, err := recording.Rerun(in.ctx, guest)
	if rerun.StartOps != nil && (err != nil || rerun.Difference != nil) {
		fmt.Fprintf(in.progress, "As it started, the plugin called %s. No journal records a start, so it got empty results.\n",
			plain.Line(strings.Join(rerun.StartOps, ", ")))
	}
	if err != nil {
		return err
	}
	in.show(rerun, func() { in.printRerun(recording.Report(), rerun) })
	if rerun.Difference != nil {
		return rerun.Difference
	}
	return nil
}

// loadGuest compiles a plugin, and gives it its settings as a host would. It needs no approval, since the guest can reach nothing.
func (in *invocation) loadGuest(agentID string, plugin *turnPlugin) (guest journal.Guest, err error) {
	resolved, err := catalog.Resolve(plugin.Manifest, plugin.entry, in.config.Project)
	if err != nil {
		return guest, err
	}
	// A guest sees only placeholders, so any value will do for a secret.
	_, env, err := resolved.ReadSecrets(plugin.entry.Env, func(string) string { return strings.Repeat("x", egress.MinSecretBytes) })
	if err != nil {
		return guest, err
	}
	cacheDir := cmp.Or(in.config.CacheDir, config.DefaultCacheDir())
	if plugin.Code == nil {
		modules, err := build.Bundled.Build(in.ctx, cacheDir, in.progress, plugin.Manifest.ID)
		if err != nil {
			return guest, err
		}
		plugin.Code = modules[0]
	}
	guest.Start = abi.StartInput{AgentID: agentID, Config: plugin.config, Env: env, Granted: ops.Granted(&resolved.Grant)}
	guest.Log = runtime.NewLog(in.log.With("agent", agentID))
	guest.Module, err = wasm.New(in.config.Sandbox, config.CodeDir(cacheDir), in.log).Load(in.ctx, agentID, plugin.Code, runtime.Limits{
		MemoryMB:     resolved.Limits.MemoryMB,
		CPU:          time.Duration(resolved.Limits.CPUMs) * time.Millisecond,
		Timeout:      time.Duration(resolved.Limits.TimeoutMs) * time.Millisecond,
		RenewCPU:     true,
		RenewTimeout: true,
	})
	return guest, err
}

func (in *invocation) printRerun(recorded journal.Report, rerun journal.Rerun) {
	p := turnPrinter{out: in.out}
	p.field("Turn", fmt.Sprintf("%s of %s, recorded as %s", recorded.ID, recorded.AgentID, recorded.Status))
	p.field("Replayed", fmt.Sprintf("%d of the journal's %d calls", rerun.Calls, recorded.StepCount))
	p.field("Crashed", rerun.Error)
	if rerun.Stopped != "" {
		p.field("Stopped", rerun.Stopped+": "+rerun.Cause)
		p.questions(recorded.OpenQuestions)
	}
	outcome := outcomeFields(rerun.Output, recorded.MessageID)
	p.fields(outcome)
	if rerun.Difference != nil {
		p.difference(rerun.Difference)
		return
	}
	if before := outcomeFields(recorded.Output, recorded.MessageID); !slices.Equal(before, outcome) {
		fmt.Fprintln(in.out, "\nThe calls are the same, but the recorded outcome was different:")
		if before == nil {
			p.field("Error", recorded.Error)
		}
		p.fields(before)
	}
}

func (p turnPrinter) difference(d *journal.Difference) {
	if d.Recorded != nil {
		fmt.Fprintln(p.out)
		p.field("Recorded", strings.TrimSpace(fmt.Sprintf("step %d: %s\n%s", d.Step, d.Recorded.Title, d.Recorded.Body)))
	}
	if d.New != nil {
		fmt.Fprintln(p.out)
		p.field("New", strings.TrimSpace(d.New.Title+"\n"+d.New.Body))
	}
	if d.AtByte > 0 {
		fmt.Fprintf(p.out, "\nThe bodies differ from byte %d on:\n", d.AtByte)
		p.field("Recorded", plain.Line(d.Recorded.Near))
		p.field("New", plain.Line(d.New.Near))
	}
}
