package bus

import (
	"context"
	"fmt"
	"math"
	"strings"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/store"
)

// This file has what happens to a journal outside its turn's attempts. Package journal records and replays the steps.

func (t *Tx) setStatus(j *store.Journal, status, cause string) {
	j.Status = status
	j.Error = cause
	j.UpdatedAt = t.Now
	t.Journals().Update(j)
}

// IsOpenJournal reports whether a turn may still be run again.
func (t *Tx) IsOpenJournal(turnID string) (bool, error) {
	j, err := t.Journals().Get(turnID)
	return j != nil && j.Key != "", err
}

// FinishJournal closes the journal of a turn that will not be run again, and those of the tools that the turn has called.
func (t *Tx) FinishJournal(turnID string) error {
	tools, err := t.endTurn(turnID)
	for i := 0; i < len(tools) && err == nil; i++ {
		if tools[i].Key != "" && tools[i].Status != store.TurnRunning { // a tool that is still at work finishes its own
			err = t.FinishJournal(tools[i].ID)
		}
	}
	if t.bus.DropJournals {
		t.Journals().Delete(turnID)
	} else {
		t.Journals().Finish(turnID, t.Now)
		t.After(func() { t.bus.journalFinished.Store(true) })
	}
	return err
}

func (t *Tx) eraseJournal(turnID string) error {
	tools, err := t.endTurn(turnID)
	for i := 0; i < len(tools) && err == nil; i++ {
		err = t.eraseJournal(tools[i].ID)
	}
	t.Journals().Delete(turnID)
	return err
}

// endTurn withdraws a turn's questions, and returns the journals of the tools that it has called.
func (t *Tx) endTurn(turnID string) (tools []store.Journal, err error) {
	if err := t.withdrawQuestions(turnID); err != nil {
		return nil, err
	}
	return t.Journals().List(store.JournalQuery{ParentID: turnID, Limit: math.MaxInt})
}

func (t *Tx) cancelJournal(d *store.Delivery) error {
	j, err := t.Journals().Open(store.DeliveryKey(d.DeliveryID))
	if j == nil {
		return err
	}
	t.setStatus(j, store.TurnCancelled, "")
	if err := t.noteUnfinishedTurn(d, j.ID, "was cancelled"); err != nil {
		return err
	}
	return t.FinishJournal(j.ID)
}

// failJournal leaves the journal of a dead letter open, for a retry to resume from.
func (t *Tx) failJournal(d *store.Delivery, reason, cause string) error {
	j, err := t.Journals().Open(store.DeliveryKey(d.DeliveryID))
	if j == nil {
		return err
	}
	if reason != ReasonInDoubt && reason != ReasonDiverged {
		reason = store.TurnFailed
	}
	t.setStatus(j, reason, cause)
	return t.noteUnfinishedTurn(d, j.ID, "failed")
}

// noteUnfinishedTurn adds to the history what a turn changed before it ended with no outcome. The model would otherwise do it again.
func (t *Tx) noteUnfinishedTurn(d *store.Delivery, turnID, ending string) error {
	if d.Turn.Conversation == "" {
		return nil
	}
	changes, err := t.Journals().Changes(turnID)
	if len(changes) == 0 {
		return err
	}
	note := fmt.Sprintf("The work on the previous message %s, and it got no answer. "+
		"Before that, the work had made these requests, which are not undone:%s", ending, ListChanges(changes))
	return t.appendHistory(d.AgentID, d.Turn.Conversation, &abi.HistoryAppendInput{Entries: []abi.HistoryEntry{
		{Role: abi.RoleUser, Text: strings.ToValidUTF8(d.Content, "\uFFFD")},
		HostNote(note),
	}})
}

// HostNote returns an entry of a history in which the host speaks.
func HostNote(text string) abi.HistoryEntry {
	return abi.HistoryEntry{Role: abi.RoleNote, Text: "A note from the host. " + text}
}

// ListChanges describes the last of a turn's changes for a model, each on a new line.
func ListChanges(changes []store.Step) string {
	const maxListed = 20
	var list strings.Builder
	for _, change := range changes[max(0, len(changes)-maxListed):] {
		outcome := change.Outcome
		if outcome == "" {
			outcome = "no result, so it may or may not have taken effect"
		}
		fmt.Fprintf(&list, "\n- %s → %s", change.Summary, outcome)
	}
	if len(changes) > maxListed {
		fmt.Fprintf(&list, "\n- and %d earlier requests", len(changes)-maxListed)
	}
	return list.String()
}

func (t *Tx) eraseJournals(q store.JournalQuery) error {
	q.Limit = math.MaxInt
	journals, err := t.Journals().List(q)
	for i := 0; i < len(journals) && err == nil; i++ {
		err = t.eraseJournal(journals[i].ID)
	}
	return err
}

// eraseJournalsOf finds a conversation's journals in a read, since no index lists the finished ones.
func (b *Bus) eraseJournalsOf(ctx context.Context, target store.AgentConversation) error {
	query := store.JournalQuery{AgentID: target.AgentID, Conversation: target.Conversation, Limit: math.MaxInt}
	var journals []store.Journal
	err := b.Read(ctx, func(t *Tx) (err error) {
		journals, err = t.Journals().List(query)
		return err
	})
	for i := 0; i < len(journals) && err == nil; i++ {
		err = b.Write(ctx, func(t *Tx) error { return t.eraseJournal(journals[i].ID) })
	}
	return err
}
