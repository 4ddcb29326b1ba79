package runs

import (
	"sync"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/store"
)

const (
	maxCachedRuns  = 10_000
	maxCachedBytes = 128 << 20
)

// machineCache keeps the machines of open runs, so that a new message does not need a replay of the earlier ones.
// A revision is never used twice, so a transaction that is rolled back leaves an entry that matches nothing.
type machineCache struct {
	mu    sync.Mutex
	byRun map[string]*runMachine
	bytes int
}

var cache = machineCache{byRun: map[string]*runMachine{}}

// take removes a run's machine from the cache. It returns nil unless the machine is at the run's revision.
func (c *machineCache) take(run *store.Run) *runMachine {
	c.mu.Lock()
	defer c.mu.Unlock()
	machine := c.removeLocked(run.ID)
	if machine == nil || machine.revision != run.Revision {
		return nil
	}
	return machine
}

// view returns the state of a run's cached machine, if the machine is at the run's revision.
func (c *machineCache) view(run *store.Run) (view abi.RunSession, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	machine := c.byRun[run.ID]
	if machine == nil || machine.revision != run.Revision {
		return abi.RunSession{}, false
	}
	return machine.view(), true
}

// put caches a machine that is up to date with the run's revision. A full cache evicts arbitrary entries.
func (c *machineCache) put(run *store.Run, machine *runMachine) {
	if run.Ended() {
		return
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.removeLocked(run.ID)
	for otherID := range c.byRun {
		if len(c.byRun) < maxCachedRuns && c.bytes < maxCachedBytes {
			break
		}
		c.removeLocked(otherID)
	}
	machine.revision = run.Revision
	c.byRun[run.ID] = machine
	c.bytes += machine.totalBytes
}

func (c *machineCache) removeLocked(runID string) *runMachine {
	machine := c.byRun[runID]
	if machine != nil {
		delete(c.byRun, runID)
		c.bytes -= machine.totalBytes
	}
	return machine
}
