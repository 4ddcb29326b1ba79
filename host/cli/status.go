package cli

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/macp-host/macp-host/host/internal/api/httpapi"
	"github.com/macp-host/macp-host/host/internal/ops/admin"
	"github.com/macp-host/macp-host/host/internal/plugin/lifecycle"
	"github.com/macp-host/macp-host/internal/plain"
)

type status struct {
	DB           string         `json:"db"`
	Serving      bool           `json:"serving"`
	PID          int            `json:"pid,omitzero"`
	URL          string         `json:"url,omitzero"`
	Hosts        []string       `json:"hosts,omitzero"`
	ActiveAgents int            `json:"activeAgents"`
	Pending      int64          `json:"pendingDeliveries"`
	DeadLetters  int            `json:"deadLetters"`
	Plugins      []pluginStatus `json:"plugins"`
}

type pluginStatus struct {
	lifecycle.AgentStatus
	Pending int64 `json:"pendingDeliveries"`
}

// stateAbsent is that of a plugin with a session that no serving host has loaded.
const stateAbsent = "absent"

// survey lists the agents, and among them the plugins, whether they are loaded or not, and the hosts of a cluster.
func (in *invocation) survey(client *httpapi.Client) ([]admin.AgentInfo, []pluginStatus, []string, error) {
	var agents httpapi.Agents
	var loaded httpapi.Plugins
	err := cmp.Or(
		client.Do(in.ctx, http.MethodGet, "/v1/agents", nil, &agents),
		client.Do(in.ctx, http.MethodGet, "/v1/plugins", nil, &loaded),
	)
	plugins := map[string]pluginStatus{}
	for _, p := range loaded.Plugins {
		plugins[p.AgentID] = pluginStatus{AgentStatus: p}
	}
	for _, a := range agents.Agents {
		p, known := plugins[a.AgentID]
		if !known && a.RunsOn != "" {
			p.AgentID, p.State, known = a.AgentID, "running", true
		}
		p.RunsOn = a.RunsOn
		// An embedded host cannot be asked what it has loaded.
		if !known && a.Plugin && a.Active && (in.holder == nil || in.holder.URL != "") {
			p.AgentID, p.State, p.Reason, known = a.AgentID, stateAbsent, `its mail waits until "macp-host serve" runs it`, true
		}
		if p.Pending = a.Pending; known {
			plugins[a.AgentID] = p
		}
	}
	return agents.Agents, slices.SortedFunc(maps.Values(plugins), func(a, b pluginStatus) int { return cmp.Compare(a.AgentID, b.AgentID) }), loaded.Hosts, err
}

func (p pluginStatus) describe() string {
	switch {
	case p.Fix != "":
		return string(p.State) + ": " + p.Reason + "; " + p.Fix
	case p.Reason != "":
		return string(p.State) + ": " + p.Reason
	case p.BusyMs >= 1000:
		return fmt.Sprintf("%s: in a call for %v", p.State, time.Duration(p.BusyMs/1000)*time.Second)
	}
	return string(p.State)
}

func statusCommand() *cobra.Command {
	return withJSON(command("status", "Show the host, its plugins and what is waiting", 0, 0, func(in *invocation) error {
		in.ifMissing = in.emptyBus
		client, err := in.connect()
		if err != nil {
			return err
		}
		agents, plugins, hosts, err := in.survey(client)
		if err != nil {
			return err
		}
		s, host := status{DB: in.config.DBName, Plugins: plugins}, "not serving"
		if in.holder != nil {
			s.Serving, s.PID, s.URL, host = true, in.holder.PID, in.holder.URL, in.holder.String()
		}
		if hosts != nil {
			s.Serving, s.Hosts, host = true, hosts, plain.Line(strings.Join(hosts, ", "))
		}
		for _, a := range agents {
			if a.Active {
				s.ActiveAgents++
			}
			s.Pending += a.Pending
			s.DeadLetters += a.DeadLetters
		}
		in.show(s, func() {
			fmt.Fprintf(in.out, "Bus:           %s\nHost:          %s\nActive agents: %d\nPending mail:  %d\nDead letters:  %d\n",
				plain.Line(s.DB), host, s.ActiveAgents, s.Pending, s.DeadLetters)
			var rows [][]any
			for _, p := range s.Plugins {
				state := p.describe()
				if p.RunsOn != "" {
					state = strings.Replace(state, "standby", "running", 1) + " (on " + p.RunsOn + ")"
				}
				rows = append(rows, []any{p.AgentID, cmp.Or(p.Version, "-"), p.Pending, state})
			}
			if rows != nil {
				fmt.Fprintln(in.out)
				in.table("PLUGIN VERSION PENDING STATE", rows)
			}
		})
		return nil
	}))
}
