package bus

import (
	"fmt"
	"strings"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/store"
)

// Mail and state belong to an agent's id, and a plugin's author chooses the plugin's id.
// So a plugin gets what another agent has left under that id only with the operator's consent.

// Origin tells a plugin from another with the same id. It is the same plugin if either field matches.
type Origin struct {
	Source string `json:"source"`
	Digest string `json:"digest"`
}

// Inheritance is what a plugin would get of another agent's.
type Inheritance struct {
	AgentID     string `json:"agentId"`
	Pending     int64  `json:"pending"`
	DeadLetters int64  `json:"deadLetters"`
	Memories    int64  `json:"memories"`
	StoredBytes int64  `json:"storedBytes"`
	// Reserved reports that the id belongs to a plugin now.
	Reserved bool `json:"reserved"`
}

// String lists what there is. It is empty if there is nothing.
func (i Inheritance) String() string {
	var parts []string
	for _, part := range []struct {
		name  string
		count int64
	}{{"pending messages", i.Pending}, {"dead letters", i.DeadLetters}, {"private memories", i.Memories}, {"bytes of state", i.StoredBytes}} {
		if part.count > 0 {
			parts = append(parts, fmt.Sprintf("%s: %d", part.name, part.count))
		}
	}
	return strings.Join(parts, ", ")
}

// Inheritance returns nil if the id has nothing, or if what it has is that plugin's own.
func (t *Tx) Inheritance(agentID string, heir Origin) (*Inheritance, error) {
	s, err := t.Session(agentID)
	if s == nil {
		return nil, err
	}
	holder, err := t.Holder(agentID)
	if err != nil || holder != nil && holder.SessionID == s.ID && (holder.Digest == heir.Digest || holder.Source == heir.Source) {
		return nil, err
	}
	// An error sticks, and comes back from the last read.
	queue, _ := t.Queue(agentID, t.Now)
	lapsed, _ := t.Lapsed(agentID, t.Now)
	deadLetters, _ := t.CountDeadLetters()
	found := Inheritance{AgentID: agentID, Pending: queue.Live + int64(len(lapsed)), DeadLetters: int64(deadLetters[agentID]), Reserved: s.Hosted()}
	found.Memories, _ = t.CountMemories(store.Shelf{Scope: abi.ScopeAgent, OwnerAgentID: agentID})
	if found.StoredBytes, err = t.StoredBytes(agentID); err != nil || found.String() == "" {
		return nil, err
	}
	return &found, nil
}

// HandOver records the operator's consent that a plugin gets what an agent has now.
func (t *Tx) HandOver(agentID string, heir Origin) error {
	s, err := t.Session(agentID)
	if s != nil {
		t.PutHolder(store.Holder{AgentID: agentID, SessionID: s.ID, Source: heir.Source, Digest: heir.Digest})
	}
	return err
}

// vacant keeps a plugin from taking another agent's place, mail or state.
func (t *Tx) vacant(p *Plugin) error {
	s, err := t.Session(p.AgentID)
	switch {
	case p.AgentID == OperatorID:
		return abi.Errorf(abi.ErrForbidden, "the id %q belongs to the command line; give the plugin another", p.AgentID)
	case s != nil && s.Active:
		return abi.Errorf(abi.ErrForbidden, `agent %q is on the bus and is no plugin; to give the plugin its id, run "macp-host agents end %[1]s"`, p.AgentID)
	case err != nil, p.NamedByOperator:
		return err
	}
	inheritance, err := t.Inheritance(p.AgentID, Origin{p.Source, p.Digest})
	if inheritance == nil {
		return err
	}
	return abi.Errorf(abi.ErrForbidden, `an earlier agent %q has left data under that id (%s); to give it to the plugin, `+
		`run "macp-host plugins approve %[1]s --inherit", or else give the plugin an entry with another name`, p.AgentID, inheritance)
}
