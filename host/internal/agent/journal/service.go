package journal

import (
	"context"
	"math"
	"slices"
	"strings"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/store"
)

// Service is what the operator can do with journals.
type Service struct{ Bus *bus.Bus }

// Statuses lists the statuses of a turn.
var Statuses = []string{
	store.TurnRunning, store.TurnWaiting, store.TurnRetrying, store.TurnDone,
	store.TurnCancelled, store.TurnFailed, store.TurnInDoubt, store.TurnDiverged,
}

// List returns the latest turns that have a journal. An empty agentID or status matches all.
func (s Service) List(ctx context.Context, agentID, status string, limit int) (turns []Summary, err error) {
	isOpen := status == store.TurnRunning || status == store.TurnWaiting || status == store.TurnRetrying
	err = s.Bus.Read(ctx, func(t *bus.Tx) (err error) {
		turns, err = summaries(t, store.JournalQuery{AgentID: agentID, Status: status, OnlyOpen: isOpen, Limit: limit})
		return err
	})
	return turns, err
}

func summaries(t *bus.Tx, q store.JournalQuery) (turns []Summary, err error) {
	found, err := t.Journals().List(q)
	for i := range found {
		turns = append(turns, summaryOf(&found[i]))
	}
	return turns, err
}

// Recording returns the journal of a turn, a message or a delivery. agentID may be empty, unless several agents have handled the message.
func (s Service) Recording(ctx context.Context, id, agentID string) (r Recording, err error) {
	err = s.Bus.Read(ctx, func(t *bus.Tx) error {
		record, err := find(t, id, agentID)
		if err == nil {
			r, err = Read(t, record)
		}
		return err
	})
	return r, err
}

func find(t *bus.Tx, id, agentID string) (*store.Journal, error) {
	found, err := journalsOf(t, id)
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		const reasons = "If the id is right, then the plugin keeps no journal, or the turn has neither made a write nor ended yet, " +
			"or the journal was removed (see turns.keep, turns.keepMB and conversations delete)"
		return nil, abi.Errorf(abi.ErrNotFound, "there is no journal for %.80q. %s", id, reasons)
	}
	var agentIDs []string
	for _, j := range found {
		agentIDs = append(agentIDs, j.AgentID)
	}
	chosen := slices.Index(agentIDs, agentID)
	slices.Sort(agentIDs)
	agentIDs = slices.Compact(agentIDs)
	switch names := strings.Join(agentIDs, ", "); {
	case chosen >= 0:
		return &found[chosen], nil
	case agentID != "":
		return nil, abi.Errorf(abi.ErrNotFound, "%.80q has no journal for %s; these agents have one: %s", agentID, id, names)
	case len(agentIDs) > 1:
		return nil, abi.Errorf(abi.ErrInvalid, "several agents have handled message %s; choose one with --agent: %s", id, names).
			With("field", "agent")
	}
	return &found[0], nil
}

// journalsOf returns the journals that an id may mean, the latest first.
func journalsOf(t *bus.Tx, id string) ([]store.Journal, error) {
	turn, err := t.Journals().Get(id)
	if err != nil || id == "" {
		return nil, err
	}
	if turn != nil {
		return []store.Journal{*turn}, nil
	}
	query := store.JournalQuery{MessageID: id, Limit: math.MaxInt}
	delivery, err := t.Deliveries().Ref(id)
	if err != nil {
		return nil, err
	}
	if delivery != nil {
		// The retry of a dead letter is another delivery of the same message, and has taken the journal over.
		query.MessageID = delivery.MessageID
		query.AgentID = delivery.AgentID
	}
	return t.Journals().List(query)
}
