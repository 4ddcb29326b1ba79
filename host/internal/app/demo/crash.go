package demo

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/agent/journal"
	"github.com/macp-host/macp-host/internal/ask"
	"github.com/macp-host/macp-host/internal/shape"
)

const (
	refunds   = "refunds"
	customer  = "customer"
	complaint = "My order arrived broken."
	// crashTimeout leaves a slow machine time to compile the plugin.
	crashTimeout = 3 * time.Minute
)

// ShowCrash kills a host after its agent has paid a refund, and shows that another host
// finishes the turn without paying again. It makes a project in the new folder project.
func ShowCrash(ctx context.Context, project string, options Options) error {
	modules, err := Team().Build(ctx, options.CacheDir, options.Progress, refunds)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, crashTimeout)
	defer cancel()
	c := crash{project: project, plugin: filepath.Join(project, refunds+".wasm"), progress: options.Progress}
	c.standIns = startStandIns(options.Progress)
	defer c.standIns.close()
	if err := c.writeProject(modules[0], options.CacheDir); err != nil {
		return err
	}
	fmt.Fprint(c.progress, "An agent pays a refund, and its host is killed. The model and the bank are stand-ins on this machine.\n\n")
	messageID, err := c.payAndKill(ctx)
	if err != nil {
		return err
	}
	return c.resume(ctx, messageID)
}

type crash struct {
	project, plugin string
	progress        io.Writer
	standIns        *standIns
	killedAt        time.Time
}

func (c *crash) writeProject(wasm []byte, cacheDir string) error {
	model, bank := c.standIns.model.URL, c.standIns.bank.URL
	settings := shape.Encode(map[string]any{
		"projectId": "demo",
		"cacheDir":  cacheDir,
		"listen":    "127.0.0.1:0",
		"plugins": map[string]any{"entries": map[string]any{refunds: map[string]any{
			"env":         map[string]string{"MODEL": model, "BANK": bank},
			"permissions": map[string]any{"http": []string{model, bank}},
		}}},
	})
	return errors.Join(
		os.Mkdir(c.project, 0o700),
		os.WriteFile(c.plugin, wasm, 0o600),
		os.WriteFile(filepath.Join(c.project, "macp.yaml"), settings, 0o600))
}

func (c *crash) payAndKill(ctx context.Context) (messageID string, err error) {
	host, err := startChildHost(ctx, c.project, c.plugin, customer)
	if err != nil {
		return "", err
	}
	narrate(c.progress, customer, "%q", complaint)
	messageID, err = ask.Send(ctx, host, refunds, abi.Draft{Content: complaint})
	if err != nil {
		return "", host.fail(err)
	}
	// Before the kill, only a failure can end this wait.
	failed := make(chan error, 1)
	go func() {
		_, err := ask.Await(ctx, host, refunds, messageID)
		failed <- err
	}()
	select {
	case err := <-failed:
		return "", host.fail(err)
	case <-c.standIns.checking:
	}
	host.kill()
	c.killedAt = time.Now()
	<-failed
	narrate(c.progress, "host", "process %d is KILLED in the middle of the turn", host.cmd.Process.Pid)
	return messageID, nil
}

func (c *crash) resume(ctx context.Context, messageID string) error {
	narrate(c.progress, "host", "a new process runs the agent's code again from the start")
	host, err := startChildHost(ctx, c.project, c.plugin, customer)
	if err != nil {
		return err
	}
	defer host.kill()
	reply, err := ask.Await(ctx, host, refunds, messageID)
	if err != nil {
		return host.fail(err)
	}
	narrate(c.progress, "agent", "%q", reply.Content)
	var report journal.Report
	if err := host.Do(ctx, http.MethodGet, "/v1/turns/"+messageID, nil, &report); err != nil {
		return host.fail(err)
	}
	c.printJournal(report)
	payments, modelCalls := c.standIns.payments.Load(), c.standIns.modelCalls.Load()
	if payments != 1 || modelCalls != 2 {
		return fmt.Errorf("the bank counted %d payments and the model %d calls, and not 1 and 2", payments, modelCalls)
	}
	fmt.Fprintf(c.progress, "\nThe bank counted %d payment, and the model %d calls. Without the journal, it would be 2 and 3.\n\n",
		payments, modelCalls)
	return nil
}

func (c *crash) printJournal(report journal.Report) {
	fmt.Fprint(c.progress, "\nThe turn's journal:\n\n")
	names := strings.NewReplacer(c.standIns.model.URL, "model", c.standIns.bank.URL, "bank")
	for _, step := range report.Steps {
		when := "made after the restart"
		if startedAt, _ := time.Parse(time.RFC3339, step.StartedAt); startedAt.Before(c.killedAt) {
			when = "made before the kill, and replayed"
		}
		fmt.Fprintf(c.progress, "  %d. %-31s %s  %s\n", step.Number, names.Replace(step.Title()), step.Outcome, when)
	}
}
