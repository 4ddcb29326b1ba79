package cli

import (
	"fmt"
	"io"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/macp-host/macp-host/internal/plain"
	"github.com/macp-host/macp-host/internal/shape"
)

// plainJSON also escapes the controls that JSON allows, for a log that is read in a terminal.
type plainJSON struct{ io.Writer }

func (p plainJSON) Write(line []byte) (int, error) {
	_, err := io.WriteString(p.Writer, plain.JSON(line))
	return len(line), err
}

func withJSON(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().Bool("json", false, "print JSON")
	return cmd
}

func (in *invocation) printJSON(v any) { fmt.Fprintln(in.out, plain.JSON(shape.Encode(v))) }

// show prints v with --json, and otherwise calls forPeople.
func (in *invocation) show(v any, forPeople func()) {
	if in.flag("json") == "true" {
		in.printJSON(v)
	} else {
		forPeople()
	}
}

func (in *invocation) table(header string, rows [][]any) {
	w := tabwriter.NewWriter(in.out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, strings.ReplaceAll(header, " ", "\t"))
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = plain.Line(fmt.Sprint(cell))
		}
		fmt.Fprintln(w, strings.TrimRight(strings.Join(cells, "\t"), "\t"))
	}
	_ = w.Flush()
}
