package cli

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/macp-host/macp-host/host/internal/agent/journal"
	"github.com/macp-host/macp-host/host/internal/api/httpapi"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/plain"
)

func turnsCommand() *cobra.Command {
	show := withJSON(turnCommand("show ID", "Print a turn, and each call that it made", showTurn))
	show.Flags().Bool("full", false, "print every prompt whole, and shorten nothing")
	replay := withJSON(turnCommand("replay ID", "Run a turn again from its journal, with no network and no commit", replayTurn))
	replay.Flags().String("plugin", "", "the .wasm file or the folder at this `path`, in place of the agent's plugin")
	export := turnCommand("export ID", "Write a turn as a file that the SDKs' test hosts can replay", exportTurn)
	export.Flags().StringP("out", "o", "", "write to this `file`, which only you can read, and not to standard output")
	return group("turns", "List, read, replay and export the journals of plugins' turns", listTurnsCommand(), show, replay, export)
}

func listTurnsCommand() *cobra.Command {
	var limit int
	cmd := withJSON(command("list", "List the turns that have a journal, the latest first", 0, 0, func(in *invocation) error {
		if limit < 1 || limit > httpapi.MaxTurns {
			return usagef("--limit must be from 1 to %d", httpapi.MaxTurns)
		}
		if in.cmd.Flags().Changed("status") && !slices.Contains(journal.Statuses, in.flag("status")) {
			return usagef("--status must be one of %s", strings.Join(journal.Statuses, ", "))
		}
		if err := in.checkNames("agent"); err != nil {
			return err
		}
		var list httpapi.Turns
		if err := in.request(http.MethodGet, turnsPath(in.flag("agent"), in.flag("status"), limit), &list); err != nil {
			return err
		}
		in.show(list, func() { in.printTurns(list.Turns) })
		if len(list.Turns) == limit {
			fmt.Fprintf(in.progress, "These are the latest %d; see --limit, --agent and --status.\n", limit)
		}
		return nil
	}))
	cmd.Flags().String("agent", "", "only the turns of this `agent`")
	cmd.Flags().String("status", "", "only the turns with this `status`: "+strings.Join(journal.Statuses, ", "))
	cmd.Flags().IntVar(&limit, "limit", 100, "list at most this many")
	_ = cmd.RegisterFlagCompletionFunc("status", cobra.FixedCompletions(journal.Statuses, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func turnsPath(agentID, status string, limit int) string {
	return fmt.Sprintf("/v1/turns?agent=%s&status=%s&limit=%d", url.QueryEscape(agentID), status, limit)
}

func (in *invocation) printTurns(turns []journal.Summary) {
	var rows [][]any
	for _, turn := range turns {
		cause := plain.Short(cmp.Or(turn.Error, "-"), 60)
		rows = append(rows, []any{turn.ID, localTime(turn.StartedAt), turn.AgentID, turn.Status, turn.StepCount, describeWork(turn), cause})
	}
	in.table("ID STARTED AGENT STATUS STEPS FOR ERROR", rows)
}

// describeWork names what a turn has handled.
func describeWork(turn journal.Summary) string {
	if turn.Kind == store.MessageTurn {
		return turn.Kind + " " + turn.MessageID
	}
	return turn.Kind + " " + turn.Subject
}

// turnCommand makes a command on the journal that its argument names.
func turnCommand(use, short string, run func(*invocation, *journal.Recording) error) *cobra.Command {
	cmd := command(use, short, 1, 1, func(in *invocation) error {
		if in.args[0] == "" {
			return usagef("ID must not be empty")
		}
		if err := in.checkNames("agent"); err != nil {
			return err
		}
		in.ifMissing = in.noBus
		client, err := in.connect()
		if err != nil {
			return err
		}
		var recording journal.Recording
		path := "/v1/turns/" + segment(in.args[0]) + "/recording?agent=" + url.QueryEscape(in.flag("agent"))
		if err := client.Do(in.ctx, http.MethodGet, path, nil, &recording); err != nil {
			return err
		}
		return run(in, &recording)
	})
	cmd.Long = short + ".\n\nID is the id of a message, a delivery or a turn."
	cmd.Flags().String("agent", "", "the `agent` whose turn is meant, if several have handled the message")
	cmd.ValidArgsFunction = cobra.NoFileCompletions
	return cmd
}

func exportTurn(in *invocation, recording *journal.Recording) error {
	plugin, err := in.findTurnPlugin(recording)
	if err != nil {
		fmt.Fprintf(in.progress, "The file has no config, since the plugin cannot be read: %s\n", indented(err.Error()))
	}
	export := func(w io.Writer) error { return recording.Export(plainJSON{w}, plugin.config) }
	path := in.flag("out")
	if path == "" {
		return export(in.out)
	}
	if err := writePrivateFile(path, export); err != nil {
		return fmt.Errorf("cannot write %s: %w", path, err)
	}
	fmt.Fprintf(in.progress, "Wrote %s. It has the turn's prompts and responses, so read it before you share it.\n", plain.Line(path))
	return nil
}

// writePrivateFile replaces a file with one that only its owner can read.
func writePrivateFile(path string, write func(io.Writer) error) error {
	if info, err := os.Lstat(path); err == nil && !info.Mode().IsRegular() {
		return errors.New("it is not a regular file")
	}
	draft, err := os.CreateTemp(filepath.Dir(path), ".writing-*")
	if err != nil {
		return errors.Unwrap(err) // without the temporary name
	}
	defer os.Remove(draft.Name())
	buffered := bufio.NewWriter(draft)
	if err := errors.Join(write(buffered), buffered.Flush(), draft.Close()); err != nil {
		return err
	}
	return os.Rename(draft.Name(), path)
}
