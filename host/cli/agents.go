package cli

import (
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/macp-host/macp-host/host/internal/api/httpapi"
	"github.com/macp-host/macp-host/host/internal/ops/admin"
	"github.com/macp-host/macp-host/internal/plain"
)

func agentsCommand() *cobra.Command {
	var all bool
	list := withJSON(command("list", "List the agents that have a session", 0, 0, func(in *invocation) error {
		var result httpapi.Agents
		if err := in.request(http.MethodGet, "/v1/agents", &result); err != nil {
			return err
		}
		result.Agents = slices.DeleteFunc(result.Agents, func(a admin.AgentInfo) bool { return !a.Active && !all })
		in.show(result, func() {
			var rows [][]any
			for _, a := range result.Agents {
				kind, session := "client", "ended"
				if a.Plugin {
					kind = "plugin"
				}
				if a.Active {
					session = "active"
				}
				queue := fmt.Sprintf("%d/%d", a.Pending, a.MaxPending)
				rows = append(rows, []any{a.AgentID, kind, session, a.Role, queue, strings.Join(a.Channels, ", ")})
			}
			in.table("AGENT KIND SESSION ROLE QUEUE CHANNELS", rows)
		})
		return nil
	}))
	list.Flags().BoolVar(&all, "all", false, "also list agents whose session has ended")

	end := command("end AGENT", "End an agent's session; a plugin is stopped, and its id freed", 1, 1, func(in *invocation) error {
		err := in.request(http.MethodDelete, "/v1/agents/"+segment(in.args[0]), nil)
		if err == nil {
			fmt.Fprintf(in.out, "Ended %s.\n", plain.Line(in.args[0]))
		}
		return err
	})
	return group("agents", "List agents and end their sessions", list, end)
}
