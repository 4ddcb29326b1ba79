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
	"github.com/macp-host/macp-host/host/internal/store"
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
	Waiting      int64          `json:"waitingTurns"`
	DeadLetters  int            `json:"deadLetters"`
	Plugins      []pluginStatus `json:"plugins"`
}

type pluginStatus struct {
	lifecycle.AgentStatus
	Pending int64 `json:"pendingDeliveries"`
	// Waiting counts those of the pending deliveries whose turn waits for an answer.
	Waiting int64 `json:"waitingTurns,omitzero"`
}

// stateAbsent is the state of a plugin that has a session, but that no serving host has loaded.
const stateAbsent = "absent"

// overview lists what is on a bus.
type overview struct {
	agents []admin.AgentInfo
	// plugins includes the plugins that are not loaded.
	plugins []pluginStatus
	// hosts lists the hosts of a cluster.
	hosts []string
}

func (in *invocation) readOverview(client *httpapi.Client) (overview, error) {
	var agents httpapi.Agents
	if err := client.Do(in.ctx, http.MethodGet, "/v1/agents", nil, &agents); err != nil {
		return overview{}, err
	}
	var loaded httpapi.Plugins
	if err := client.Do(in.ctx, http.MethodGet, "/v1/plugins", nil, &loaded); err != nil {
		return overview{}, err
	}
	plugins := map[string]pluginStatus{}
	for _, p := range loaded.Plugins {
		plugins[p.AgentID] = pluginStatus{AgentStatus: p}
	}
	// An embedded host cannot be asked what it has loaded.
	embeddedHost := in.holder != nil && in.holder.URL == ""
	for _, a := range agents.Agents {
		p, isLoaded := plugins[a.AgentID]
		switch {
		case isLoaded:
		case a.RunsOn != "":
			p.State = "running"
		case a.Plugin && a.Active && !embeddedHost:
			p.State = stateAbsent
			p.Reason = `its messages wait until "macp-host serve" runs it`
		default:
			continue
		}
		p.AgentID = a.AgentID
		p.RunsOn = a.RunsOn
		p.Pending = a.Pending
		plugins[a.AgentID] = p
	}
	sorted := slices.SortedFunc(maps.Values(plugins), func(a, b pluginStatus) int { return cmp.Compare(a.AgentID, b.AgentID) })
	return overview{agents: agents.Agents, plugins: sorted, hosts: loaded.Hosts}, nil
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
	return withJSON(command("status", "Show the host, its plugins and what is waiting", 0, 0, showStatus))
}

func showStatus(in *invocation) error {
	in.ifMissing = in.emptyBus
	client, err := in.connect()
	if err != nil {
		return err
	}
	view, err := in.readOverview(client)
	if err != nil {
		return err
	}
	s := status{DB: in.config.DBName, Plugins: view.plugins}
	host := "not serving"
	if in.holder != nil {
		s.Serving = true
		s.PID = in.holder.PID
		s.URL = in.holder.URL
		host = in.holder.String()
	}
	if view.hosts != nil {
		s.Serving = true
		s.Hosts = view.hosts
		host = plain.Line(strings.Join(view.hosts, ", "))
	}
	for _, a := range view.agents {
		if a.Active {
			s.ActiveAgents++
		}
		s.Pending += a.Pending
		s.DeadLetters += a.DeadLetters
	}
	if err := in.countWaiting(client, &s); err != nil {
		return err
	}
	in.show(s, func() { in.printStatus(s, host) })
	return nil
}

func (in *invocation) countWaiting(client *httpapi.Client, s *status) error {
	var waiting httpapi.Turns
	if err := client.Do(in.ctx, http.MethodGet, turnsPath("", store.TurnWaiting, httpapi.MaxTurns), nil, &waiting); err != nil {
		return err
	}
	byAgent := map[string]int64{}
	for _, turn := range waiting.Turns {
		if turn.Kind == store.MessageTurn {
			byAgent[turn.AgentID]++
			s.Waiting++
		}
	}
	for i := range s.Plugins {
		s.Plugins[i].Waiting = byAgent[s.Plugins[i].AgentID]
	}
	return nil
}

func describePending(pending, waiting int64) string {
	if waiting == 0 {
		return fmt.Sprint(pending)
	}
	return fmt.Sprintf("%d (%d waiting for an answer)", pending, waiting)
}

func (in *invocation) printStatus(s status, host string) {
	fmt.Fprintf(in.out, "Bus:           %s\nHost:          %s\nActive agents: %d\nPending:       %s\nDead letters:  %d\n",
		plain.Line(s.DB), host, s.ActiveAgents, describePending(s.Pending, s.Waiting), s.DeadLetters)
	var rows [][]any
	for _, p := range s.Plugins {
		state := p.describe()
		if p.RunsOn != "" {
			state = strings.Replace(state, "standby", "running", 1) + " (on " + p.RunsOn + ")"
		}
		rows = append(rows, []any{p.AgentID, cmp.Or(p.Version, "-"), describePending(p.Pending, p.Waiting), state})
	}
	if rows != nil {
		fmt.Fprintln(in.out)
		in.table("PLUGIN VERSION PENDING STATE", rows)
	}
}
