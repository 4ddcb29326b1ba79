package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/url"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/macp-host/macp-host/host/internal/api/httpapi"
	"github.com/macp-host/macp-host/host/internal/runs"
	"github.com/macp-host/macp-host/host/internal/runs/modes"
	"github.com/macp-host/macp-host/internal/plain"
	"github.com/macp-host/macp-host/internal/shape"
	"github.com/macp-host/macp-host/internal/sources"
	"github.com/macp-host/macp-host/internal/textfile"
)

func runsCommand() *cobra.Command {
	list := withJSON(command("list", "List the latest runs", 0, 0, listRuns))
	list.Flags().String("status", "", "only runs that are `running`, completed, failed or cancelled")
	list.Flags().Int("limit", 50, "the `number` to list, up to 200")
	cancel := withJSON(command("cancel ID", "Cancel a run, and stop its workers", 1, 1, cancelRun))
	cancel.Flags().String("reason", "", "the `text` for the run's log")
	return group("runs", "Start and follow runs, in which agents come to a decision", startRunCommand(), list,
		withJSON(command("show ID", "Show a run's messages and its status", 1, 1, showRun)), cancel,
		command("policy FILE", "Define a policy, from a JSON file", 1, 1, definePolicy),
		command("sdk python|node DIR", "Write the SDK for worker processes into a folder", 2, 2, writeWorkerSDK))
}

// connectForRuns also expires the runs whose deadlines passed while no host was serving.
func (in *invocation) connectForRuns(ifMissing func() (*httpapi.Client, error)) (*httpapi.Client, error) {
	in.ifMissing = ifMissing
	client, err := in.connect()
	if err == nil && in.opened != nil {
		_, err = runs.Expire(in.ctx, in.opened.Ops.Bus)
	}
	return client, err
}

func listRuns(in *invocation) error {
	client, err := in.connectForRuns(in.emptyBus)
	if err != nil {
		return err
	}
	var list httpapi.RunList
	query := url.Values{"status": {in.flag("status")}, "limit": {in.flag("limit")}}
	if err := client.Do(in.ctx, http.MethodGet, "/runs?"+query.Encode(), nil, &list); err != nil {
		if problem := runs.ProblemOf(err); problem.ErrorCode == runs.ValidationError {
			return usagef("--%s", problem.Message)
		}
		return err
	}
	in.show(list, func() {
		var rows [][]any
		for _, r := range list.Data {
			mode := r.Metadata.ExecutionRequest.Session.ModeName
			rows = append(rows, []any{r.ID, r.Status, localTime(r.CreatedAt), mode, *cmp.Or(r.SourceRef, new("-"))})
		}
		in.table("ID STATUS STARTED MODE SCENARIO", rows)
		if list.Total > len(rows) {
			fmt.Fprintf(in.progress, "These are %d of %d.\n", len(rows), list.Total)
		}
	})
	return nil
}

func showRun(in *invocation) error {
	client, err := in.connectForRuns(in.noBus)
	if err != nil {
		return err
	}
	p := &runPrinter{in: in, client: client, path: "/runs/" + segment(in.args[0]), out: in.out}
	if in.flag("json") == "true" {
		p.out = io.Discard
	} else if err := p.printEvents(false); err != nil {
		return err
	}
	return p.printStatus()
}

func cancelRun(in *invocation) error {
	client, err := in.connectForRuns(in.noBus)
	if err != nil {
		return err
	}
	var record runs.Record
	body := shape.Encode(map[string]string{"reason": in.flag("reason")})
	if err := client.Do(in.ctx, http.MethodPost, "/runs/"+segment(in.args[0])+"/cancel", body, &record); err != nil {
		return err
	}
	in.show(record, func() { fmt.Fprintln(in.out, "Cancelled.") })
	return nil
}

func definePolicy(in *invocation) error {
	text, err := textfile.Read(in.args[0], runs.MaxBodyBytes)
	if err != nil {
		return err
	}
	client, err := in.connect()
	if err != nil {
		return err
	}
	var policy modes.Policy
	if err := client.Do(in.ctx, http.MethodPost, "/policies", text, &policy); err != nil {
		return fmt.Errorf("%s: %w", in.args[0], err)
	}
	fmt.Fprintf(in.out, "Defined %s.\n", plain.Line(policy.ID))
	return nil
}

func writeWorkerSDK(in *invocation) error {
	source, known := map[string]string{"python": "worker-python/macp_worker_sdk", "node": "worker-node"}[in.args[0]]
	if !known {
		return usagef("there is an SDK for python and one for node, and none for %q", in.args[0])
	}
	target := filepath.Join(in.args[1], map[string]string{"python": "macp_worker_sdk", "node": "macp-worker-sdk"}[in.args[0]])
	files, err := fs.Sub(sources.SDKs, source)
	if err == nil {
		err = os.CopyFS(target, files)
	}
	if errors.Is(err, fs.ErrExist) {
		return fmt.Errorf("%s is there already; remove it to get this version", target)
	}
	if err == nil {
		fmt.Fprintln(in.out, plain.Line(target))
	}
	return err
}
