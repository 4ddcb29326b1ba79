package console

import (
	"context"
	"fmt"
	"math"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/ops/limits"
	"github.com/macp-host/macp-host/host/internal/plugin/catalog"
	"github.com/macp-host/macp-host/host/internal/plugin/lifecycle"
	"github.com/macp-host/macp-host/host/internal/store"
)

// Summary is the data that the page shows around every view.
type Summary struct {
	Version string `json:"version"`
	Project string `json:"project"`
	Bytes   int64  `json:"bytes"`
	// Position grows by one with each delivery.
	Position    int64 `json:"position"`
	DeadLetters int   `json:"deadLetters"`
	// Troubled counts the plugins' agents that have failed or are paused.
	Troubled int `json:"troubled"`
}

// Summary reads no queue, so that it is cheap on any bus.
func (c *Console) Summary(ctx context.Context) (Summary, error) {
	stats, _, err := c.host.Maintenance.Stats(ctx)
	s := Summary{Version: c.version, Project: c.project, Bytes: stats.Bytes}
	if err != nil {
		return s, err
	}
	for _, p := range c.host.Plugins.Agents() {
		if p.State == lifecycle.Failed || p.State == lifecycle.Paused {
			s.Troubled++
		}
	}
	err = c.read(ctx, func(t *bus.Tx) (err error) {
		dead, _ := t.DeadLetters().CountByAgent() // the next query returns any error
		for _, n := range dead {
			s.DeadLetters += n
		}
		s.Position, err = t.Overview().PositionUpTo(math.MaxInt64)
		return err
	})
	return s, err
}

// PluginDetail is the grants and limits of a plugin's agent, and its usage.
type PluginDetail struct {
	May      []string `json:"may"`
	Calls    int64    `json:"calls"`
	Failures int64    `json:"failures"`
	Gauges   []Gauge  `json:"gauges"`
}

// Gauge is the usage of one limit. A Limit of zero means unlimited.
type Gauge struct {
	Key   string  `json:"key"`
	Used  float64 `json:"used"`
	Limit int     `json:"limit"`
}

// Plugin describes a loaded plugin.
func (c *Console) Plugin(ctx context.Context, agentID string) (p PluginDetail, err error) {
	resolved, err := c.host.Plugins.Resolved(agentID)
	if err != nil {
		return p, err
	}
	u := c.host.Plugins.Usage(agentID)
	p = PluginDetail{May: catalog.Describe(resolved.Grant), Calls: u.Calls, Failures: u.Failures}
	if resolved.Limits.WritesPerSecond == nil || resolved.Limits.SendMBPerHour == nil {
		return p, nil // its limits were never resolved
	}
	err = c.read(ctx, func(t *bus.Tx) error {
		const mb = 1 << 20
		stored, _ := t.Usage().StoredBytes(agentID) // the next query returns any error
		requests, err := t.Usage().Requests(agentID, limits.Day(t.Now))
		p.Gauges = []Gauge{
			{"memoryMB", float64(u.MemoryBytes) / mb, resolved.Limits.MemoryMB},
			{"cpuMs", u.PeakCPU.Seconds() * 1000, resolved.Limits.CPUMs},
			{"timeoutMs", u.PeakTime.Seconds() * 1000, resolved.Limits.TimeoutMs},
			{"stateMB", float64(stored) / mb, resolved.Limits.StateMB},
			{"writesPerSecond", float64(u.Writes), *resolved.Limits.WritesPerSecond},
			{"sendMBPerHour", float64(u.SentBytes) / mb, *resolved.Limits.SendMBPerHour},
			{"httpPerMinute", float64(u.Requests), resolved.Limits.HTTPPerMinute},
			{"httpPerDay", float64(requests), resolved.Limits.HTTPPerDay},
		}
		return err
	})
	return p, err
}

const workspaceRows = 500

// Workspace lists the first rows of one part of the workspace, with long texts truncated. Status filters tasks and goals.
func (c *Console) Workspace(ctx context.Context, part, status string) (rows []any, err error) {
	add := func(row any, texts ...*string) bool {
		for _, text := range texts {
			if text == nil {
				continue
			}
			if start := fmt.Sprintf("%.2000s", *text); len(start) < len(*text) {
				*text = start + "… (cut)"
			}
		}
		rows = append(rows, row)
		return len(rows) < workspaceRows
	}
	err = c.read(ctx, func(t *bus.Tx) error {
		switch part {
		case "tasks":
			return t.Tasks().Scan(store.TaskQuery{Status: status}, func(task store.Task) bool {
				return add(&task.Task, &task.Description, task.Result, task.Reason)
			})
		case "goals":
			return t.Goals().Scan(store.GoalQuery{Status: status}, func(g abi.Goal) bool { return add(&g, &g.Description) })
		case "claims":
			return t.Claims().Scan(store.ClaimQuery{LiveAt: t.Now}, func(claim abi.Claim) bool { return add(claim) })
		case "memory":
			return t.Overview().LatestMemories(func(m store.Memory) bool { return add(&m.Memory, &m.Value) })
		}
		return abi.Errorf(abi.ErrNotFound, "the workspace has no part %.40q", part)
	})
	return rows, err
}
