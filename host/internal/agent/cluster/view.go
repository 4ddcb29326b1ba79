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

// view is an immutable snapshot of the cluster, from one heartbeat.
type view struct {
	// readAt is when the read began, so the view is at least that recent.
	readAt time.Time
	// others has the offers of the other hosts, by id.
	others map[string]*offer
	// leases maps the name of each lease to its holder, for the hosts that are in view.
	leases  map[string]string
	stopped map[string]bool
	// sharers lists, by agent, the hosts that run its conversations.
	sharers map[string][]string
	// hasHooks reports that another host has a hook.
	hasHooks bool
}

// differsFrom reports whether a host, an offer or a lease has changed.
func (v *view) differsFrom(other *view) bool {
	return !maps.Equal(v.leases, other.leases) || !maps.Equal(v.others, other.others)
}

func (v *view) revisions() []int64 {
	revisions := []int64{}
	for _, o := range v.others {
		revisions = append(revisions, o.revision)
	}
	return revisions
}

// next builds the view that follows v. It reuses the offers that have not changed.
func (v *view) next(state postgres.ClusterState, self string, readAt time.Time, dropLapsed bool) *view {
	next := &view{readAt: readAt, others: map[string]*offer{}, leases: state.Leases, stopped: state.Stopped}
	listed := map[string]bool{}
	for _, h := range state.Hosts {
		listed[h.ID] = !h.Lapsed || !dropLapsed
		if !listed[h.ID] || h.ID == self {
			continue
		}
		o := v.others[h.ID]
		if h.Offer != nil || o == nil {
			o = &offer{revision: h.Revision}
			_ = json.Unmarshal(h.Offer, o) // this release ignores what it cannot read
			o.index()
		}
		next.others[h.ID] = o
		if slices.ContainsFunc(o.Entries, func(e *offeredPlugin) bool { return len(e.Hooks) > 0 }) {
			next.hasHooks = true
		}
	}
	maps.DeleteFunc(next.leases, func(_, hostID string) bool { return !listed[hostID] })
	next.sharers = findSharers(next.leases)
	return next
}

// prefers reports whether a host that has an agent's plugin is the one to run it. Each host and
// agent have a score, and the highest wins (rendezvous hashing). So a host that joins or leaves moves only its own share.
func (v *view) prefers(self, agentID string) bool {
	own := score(self, agentID)
	for hostID, o := range v.others {
		if o.agents[agentID] && score(hostID, agentID) > own {
			return false
		}
	}
	return true
}

func score(hostID, agentID string) uint64 {
	h := fnv.New64a()
	h.Write([]byte(hostID + "\x00" + agentID))
	// FNV alone gives similar ids similar scores.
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

// entries yields the other hosts' plugins in the order of the hosts' ids. It skips a plugin whose agents have all deregistered.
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

func (m *Member) currentView() *view {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.view
}

// HasOtherHosts reports whether any other host is serving. Like the methods below, it accepts a nil Member, which means no cluster.
func (m *Member) HasOtherHosts() bool { return m != nil && len(m.currentView().others) > 0 }

// Hosts lists the hosts that are serving, including this one.
func (m *Member) Hosts() []string {
	if m == nil {
		return nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	hosts := slices.Collect(maps.Keys(m.view.others))
	if m.membership != nil {
		hosts = append(hosts, m.membership.id)
	}
	slices.Sort(hosts)
	return hosts
}

// RunsElsewhere reports whether another host has loaded the plugin of an agent.
func (m *Member) RunsElsewhere(agentID string) bool {
	return m != nil && m.currentView().offers(agentID)
}

// GuardsElsewhere reports whether another host runs a version of an entry whose hooks can change or refuse.
func (m *Member) GuardsElsewhere(entryID string) bool {
	if m == nil {
		return false
	}
	for _, e := range m.currentView().entries {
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
	v := m.currentView()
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
