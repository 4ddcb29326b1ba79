package app

import (
	"slices"
	"strings"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/agent/scheduler"
)

// Seatable lists the agents of an entry, or the one of that id, that can take a seat in a run.
func (c *Core) Seatable(name string) (agentIDs []string, err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	err = abi.Errorf(abi.ErrNotFound, "no plugin %q is loaded", name)
	for id, a := range c.agents {
		if id != name && a.ID != name {
			continue
		}
		switch info := c.describe(a); {
		case info.State == StateFailed, info.State == StateDisabled, info.State == string(scheduler.Stopped):
			err = abi.Errorf(abi.ErrWrongState, "plugin %s is %s: %s", name, info.State, strings.TrimSuffix(info.Reason+"; "+info.Fix, "; "))
		case !a.spec.Grant.Runs:
			err = abi.Errorf(abi.ErrWrongState, "plugin %s may not take part in runs; it needs permissions.runs: true, in its manifest or its entry", name)
		default:
			agentIDs = append(agentIDs, id)
		}
	}
	if agentIDs == nil {
		agentIDs = c.Cluster.Seatable(name)
	}
	if slices.Sort(agentIDs); agentIDs == nil {
		return nil, err
	}
	return agentIDs, nil
}
