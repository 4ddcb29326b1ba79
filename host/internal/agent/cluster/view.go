package cluster

import (
	"encoding/json"
	"hash/fnv"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/store/postgres"
)

// view is the roll at one beat. It does not change.
type view struct {
	// asked is no later than what it shows.
	asked time.Time
	// others has the offers of the other hosts, by id.
	others map[string]*offer
	// leases has those of hosts that are there.
	leases  map[string]string
	stopped map[string]bool
	// hooked reports that another host has a hook.
	hooked bool
}

func (v *view) revisions() []int64 {
	revisions := []int64{}
	for _, o := range v.others {
		revisions = append(revisions, o.revision)
	}
	return revisions
}

func (v *view) next(roll postgres.ClusterState, self string, asked time.Time, dropLapsed bool) *view {
	next := &view{asked: asked, others: map[string]*offer{}, leases: roll.Leases, stopped: roll.Stopped}
	listed := map[string]bool{}
	for _, h := range roll.Hosts {
		if listed[h.ID] = !h.Lapsed || !dropLapsed; !listed[h.ID] || h.ID == self {
			continue
		}
		if next.others[h.ID] = v.others[h.ID]; h.Offer != nil || v.others[h.ID] == nil {
			o := &offer{revision: h.Revision}
			_ = json.Unmarshal(h.Offer, o) // what this release cannot read, it does not use
			next.others[h.ID] = o.index()
		}
		next.hooked = next.hooked || slices.ContainsFunc(next.others[h.ID].Entries, func(e *offeredPlugin) bool { return len(e.Hooks) > 0 })
	}
	maps.DeleteFunc(next.leases, func(_, hostID string) bool { return !listed[hostID] })
	return next
}

// prefers reports whether a host that has an agent's plugin is the one to run it. Each host and
// agent draw a lot, and the highest wins. So a host that comes or goes moves only its own share.
func (v *view) prefers(self, agentID string) bool {
	own := lot(self, agentID)
	for hostID, o := range v.others {
		if o.agents[agentID] && lot(hostID, agentID) > own {
			return false
		}
	}
	return true
}

func lot(hostID, agentID string) uint64 {
	h := fnv.New64a()
	h.Write([]byte(hostID + "\x00" + agentID))
	// FNV alone gives like ids like lots.
	return rand.NewPCG(h.Sum64(), h.Sum64()).Uint64()
}

// offers reports whether another host could run an agent.
func (v *view) offers(agentID string) bool {
	for _, o := range v.others {
		if o.agents[agentID] {
			return true
		}
	}
	return false
}

// entries yields the other hosts', apart from those whose agents have all deregistered, in the order of the hosts' ids.
func (v *view) entries(yield func(hostID string, e *offeredPlugin) bool) {
	for _, hostID := range slices.Sorted(maps.Keys(v.others)) {
		for _, e := range v.others[hostID].Entries {
			live := !v.stopped[e.FirstAgent] || slices.ContainsFunc(e.Agents, func(id string) bool { return !v.stopped[id] })
			if live && !yield(hostID, e) {
				return
			}
		}
	}
}

func (m *Member) look() *view {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.view
}

// HasOtherHosts reports whether any other host is serving. Like those below, it is false or empty with no cluster.
func (m *Member) HasOtherHosts() bool { return m != nil && len(m.look().others) > 0 }

// Hosts lists those that are serving, this one too.
func (m *Member) Hosts() []string {
	if m == nil {
		return nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	hosts := slices.Collect(maps.Keys(m.view.others))
	if m.life != nil {
		hosts = append(hosts, m.life.id)
	}
	slices.Sort(hosts)
	return hosts
}

// RunsElsewhere reports whether another host has loaded the plugin of an agent.
func (m *Member) RunsElsewhere(agentID string) bool { return m != nil && m.look().offers(agentID) }

// GuardsElsewhere reports whether another host runs a version of an entry whose hooks can change or refuse.
func (m *Member) GuardsElsewhere(entryID string) bool {
	if m == nil {
		return false
	}
	for _, e := range m.look().entries {
		if e.ID == entryID && slices.ContainsFunc(e.Hooks, func(h abi.Hook) bool { return h.Name != abi.HookMessageSent }) {
			return true
		}
	}
	return false
}

// Seatable lists the other hosts' agents, of an entry or of that id, that may take a seat in a run.
func (m *Member) Seatable(name string) (agentIDs []string) {
	if m == nil {
		return nil
	}
	v := m.look()
	for _, e := range v.entries {
		for _, id := range e.Agents {
			if e.Runs && (e.ID == name || id == name) && !v.stopped[id] {
				agentIDs = append(agentIDs, id)
			}
		}
	}
	slices.Sort(agentIDs)
	return slices.Compact(agentIDs)
}
