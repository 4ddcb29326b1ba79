package bus

import (
	"cmp"
	"fmt"
	"math"
	"strings"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/store"
)

// Messages and state belong to an agent's id, and a plugin's author chooses the plugin's id.
// So a plugin gets what another agent has left under that id only with the operator's consent.

// Inheritance is what a plugin would get of another agent's.
type Inheritance struct {
	AgentID       string `json:"agentId"`
	Pending       int64  `json:"pending"`
	DeadLetters   int64  `json:"deadLetters"`
	Memories      int64  `json:"memories"`
	Conversations int64  `json:"conversations"`
	StoredBytes   int64  `json:"storedBytes"`
	// NextVersion reports that the id belongs to a plugin now, of which this one counts as
	// the next version unless it is being installed anew.
	NextVersion bool `json:"nextVersion"`
}

// String lists what there is. It is empty if there is nothing.
func (i Inheritance) String() string {
	var parts []string
	for _, part := range []struct {
		name  string
		count int64
	}{
		{"pending messages", i.Pending},
		{"dead letters", i.DeadLetters},
		{"conversations", i.Conversations},
		{"private memories", i.Memories},
		{"bytes of state", i.StoredBytes},
	} {
		if part.count > 0 {
			parts = append(parts, fmt.Sprintf("%s: %d", part.name, part.count))
		}
	}
	return strings.Join(parts, ", ")
}

// Inheritance returns nil if the id has nothing, or if what it has is that plugin's own.
func (t *Tx) Inheritance(agentID string, heir store.Provenance) (*Inheritance, error) {
	s, err := t.Sessions().Get(agentID)
	if s == nil {
		return nil, err
	}
	owner, err := t.Owners().Get(agentID)
	if err != nil {
		return nil, err
	}
	ownsSession := owner != nil && owner.SessionID == cmp.Or(s.HostedID, s.ID)
	if ownsSession && (owner.Digest == heir.Digest || owner.Source == heir.Source) {
		return nil, nil
	}
	// Errors are sticky, so the last read returns any of them.
	queue, _ := t.Deliveries().Queue(agentID, t.Now)
	overdue, _ := t.Deliveries().Overdue(agentID, t.Now)
	deadLetters, _ := t.DeadLetters().List(store.DeadLetterQuery{AgentID: agentID, Limit: math.MaxInt32})
	found := Inheritance{AgentID: agentID, Pending: queue.Live + int64(len(overdue)), DeadLetters: int64(len(deadLetters))}
	// With no owner, the plugin last ran under a release that did not record owners.
	found.NextVersion = s.Hosted() && (owner == nil || owner.Managed && heir.Managed)
	found.Conversations, _ = t.Conversations().Count(agentID)
	found.Memories, _ = t.Memories().Count(store.MemoryScope{Scope: abi.ScopeAgent, OwnerAgentID: agentID})
	found.StoredBytes, err = t.Usage().StoredBytes(agentID)
	if err != nil || found.String() == "" {
		return nil, err
	}
	return &found, nil
}

// TransferOwnership records the operator's consent that a plugin gets what an agent has now.
func (t *Tx) TransferOwnership(agentID string, heir store.Provenance) error {
	s, err := t.Sessions().Get(agentID)
	if s != nil {
		t.Owners().Put(store.Owner{AgentID: agentID, SessionID: cmp.Or(s.HostedID, s.ID), Provenance: heir})
	}
	return err
}

// checkIDIsFree keeps a plugin from taking another agent's place.
func (t *Tx) checkIDIsFree(agentID string) error {
	s, err := t.Sessions().Get(agentID)
	switch {
	case agentID == OperatorID:
		return abi.Errorf(abi.ErrForbidden, "the id %q belongs to the command line; give the plugin another", agentID)
	case s != nil && s.Active:
		return abi.Errorf(abi.ErrForbidden, `agent %q is on the bus and is not a plugin; `+
			`to give the plugin its id, run "macp-host agents end %[1]s"`, agentID)
	}
	return err
}

// checkInheritance keeps a plugin from taking another agent's messages and state.
func (t *Tx) checkInheritance(p *HostedAgent) error {
	if p.MayInherit {
		return nil
	}
	inheritance, err := t.Inheritance(p.AgentID, p.provenance())
	if inheritance == nil || inheritance.NextVersion {
		return err
	}
	return abi.Errorf(abi.ErrForbidden, `an earlier agent %q has left data under that id (%s); to give it to the plugin, `+
		`run "macp-host plugins approve %[1]s --inherit", or else give the plugin an entry with another name`, p.AgentID, inheritance)
}
