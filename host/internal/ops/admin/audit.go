package admin

import (
	"context"
	"slices"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/store"
)

// AuditEntry is an item in an agent's audit log.
type AuditEntry struct {
	AgentID string `json:"agentId"`
	// Digest is that of a plugin's module.
	Digest string `json:"digest,omitzero"`
	// DeliveryID is the first of the Batch deliveries that the latest call was handling.
	DeliveryID string `json:"deliveryId,omitzero"`
	Batch      int    `json:"batch,omitzero"`
	Timer      string `json:"timer,omitzero"`
	Tool       string `json:"tool,omitzero"`
	RunID      string `json:"runId,omitzero"`
	// Kind is one of audit.Kinds.
	Kind    string `json:"kind"`
	Op      string `json:"op,omitzero"`
	Subject string `json:"subject,omitzero"`
	Outcome string `json:"outcome"`
	Count   int64  `json:"count"`
	FirstAt string `json:"firstAt"`
	LastAt  string `json:"lastAt"`
}

// Audit lists the latest entries of an agent's audit log, oldest first.
func (r Reports) Audit(ctx context.Context, q store.AuditQuery) (entries []AuditEntry, err error) {
	r.Ops.Audit.Flush()
	loaded := r.IsLoaded(q.AgentID)
	err = r.Ops.Bus.Read(ctx, func(t *bus.Tx) error {
		found, err := t.AuditEntries().List(q)
		if err == nil && len(found) == 0 && !loaded && !knows(t, q.AgentID) {
			return unknownAgent(q.AgentID)
		}
		for _, e := range slices.Backward(found) {
			entries = append(entries, describeEntry(e))
		}
		return err
	})
	return entries, err
}

func describeEntry(e store.AuditEntry) AuditEntry {
	return AuditEntry{
		AgentID:    e.AgentID,
		Digest:     e.Digest,
		DeliveryID: e.Turn.DeliveryID,
		Batch:      e.Turn.Batch,
		Timer:      e.Turn.Timer,
		Tool:       e.Turn.Tool,
		RunID:      e.Turn.RunID,
		Kind:       e.Kind,
		Op:         e.Op,
		Subject:    e.Subject,
		Outcome:    e.Outcome,
		Count:      e.Count,
		FirstAt:    store.FormatTime(e.FirstAt),
		LastAt:     store.FormatTime(e.LastAt),
	}
}

// knows reports whether an agent has a session, a token or an audit entry.
func knows(t *bus.Tx, agentID string) bool {
	// The transaction keeps any error, and fails with it.
	s, _ := t.Sessions().Get(agentID)
	entries, _ := t.AuditEntries().List(store.AuditQuery{AgentID: agentID, Limit: 1})
	tokens, _ := t.Tokens().List()
	return s != nil || len(entries) > 0 || slices.ContainsFunc(tokens, func(k store.Token) bool { return k.AgentID == agentID })
}

func unknownAgent(agentID string) error {
	return abi.Errorf(abi.ErrNotFound, "there is no agent %.256q", agentID).With("agentId", agentID)
}
