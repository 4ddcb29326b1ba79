package journal

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/shape"
)

// A read needs no commit of its own. It is stored with the next write, which is the first thing that can depend on it.

// unsaved is what the store does not have yet.
type unsaved struct {
	isNew bool
	// truncated reports that stored steps from the end of the list on are to be removed, and keep says from where.
	truncated bool
	keep      int
	steps     map[*step]stepPart
	// bytes estimates the memory that the steps hold.
	bytes int
	// events have happened since the last step began.
	events []event
}

type stepPart uint8

const (
	detailOfStep stepPart = 1 << iota
	resultOfStep
	wholeStep
)

// maxUnsavedBytes bounds the memory of a turn that reads much and writes nothing.
const maxUnsavedBytes = 4 << 20

func (u *unsaved) add(s *step, part stepPart) {
	if u.steps == nil {
		u.steps = map[*step]stepPart{}
	}
	u.steps[s] |= part
}

func (j *Journal) truncate(keep int) {
	for _, s := range j.steps[keep:] {
		delete(j.unsaved.steps, s)
	}
	j.steps = j.steps[:keep]
	j.unsaved.truncated = true
	j.unsaved.keep = keep
}

// write stores what has changed. It may run more than once.
func (j *Journal) write(t *bus.Tx, record store.Journal, h header) {
	journals := t.Journals()
	record.UpdatedAt = t.Now
	record.Steps = len(j.steps)
	record.Bytes = max(record.Bytes, j.Bytes())
	record.Detail = shape.Encode(h)
	if j.unsaved.isNew {
		journals.Insert(&record, j.turn.Input)
	} else {
		journals.Update(&record)
	}
	if j.unsaved.truncated {
		journals.Truncate(record.ID, j.unsaved.keep)
	}
	changed := slices.SortedFunc(maps.Keys(j.unsaved.steps), func(a, b *step) int { return a.position - b.position })
	for _, s := range changed {
		parts := j.unsaved.steps[s]
		if parts&wholeStep != 0 {
			journals.PutStep(record.ID, s.row())
			continue
		}
		if parts&detailOfStep != 0 {
			journals.PutDetail(record.ID, s.row())
		}
		if parts&resultOfStep != 0 {
			journals.PutResult(record.ID, s.resultRow())
		}
	}
	t.After(func() {
		for _, s := range changed {
			s.release()
		}
		j.unsaved = unsaved{events: j.unsaved.events}
	})
}

// release frees the memory of an operation that is stored and over.
func (s *step) release() {
	if s.matched && s.result != nil && s.Op != opAsk && s.Op != opRequest {
		s.request = nil
		s.response = nil
	}
}

// wasErased reports whether the journal was deleted with its conversation. The turn of a message is cancelled by that anyway.
func (j *Journal) wasErased(t *bus.Tx) bool {
	if j.unsaved.isNew || j.record.Kind == store.MessageTurn {
		return false
	}
	isOpen, _ := t.IsOpenJournal(j.record.ID) // errors are sticky
	return !isOpen
}

// flush stores the journal of an attempt that goes on.
func (j *Journal) flush(t *bus.Tx) error {
	if err := j.turn.Check(t); err != nil {
		return err
	}
	if j.wasErased(t) {
		return bus.ErrTurnOver
	}
	record := j.record
	record.Status = store.TurnRunning
	record.Error = ""
	j.write(t, record, j.header)
	return nil
}

// commit is flush in a transaction of its own.
func (j *Journal) commit(ctx context.Context) error {
	return j.errorForGuest(j.host.Ops.Bus.Write(ctx, j.flush))
}

// UnsavedResults returns a function that stores the results that have come while the store was unavailable, or nil if there are none.
func (j *Journal) UnsavedResults() func(*bus.Tx) error {
	var rows []*store.Step
	for s, parts := range j.unsaved.steps {
		if parts&(resultOfStep|wholeStep) == resultOfStep {
			rows = append(rows, s.resultRow())
		}
	}
	if rows == nil {
		return nil
	}
	return func(t *bus.Tx) error {
		for _, row := range rows {
			t.Journals().PutResult(j.record.ID, row)
		}
		return nil
	}
}

// End is how an attempt has ended.
type End struct {
	Status string
	Ending Ending
	Error  string
	// Output is what the guest has returned, if anything.
	Output json.RawMessage
}

// Save stores the journal with the end of its attempt. The caller has checked that the turn is still this host's.
func (j *Journal) Save(t *bus.Tx, end End) {
	if j.wasErased(t) {
		return
	}
	record := j.record
	record.Status = end.Status
	record.Error = end.Error
	record.Bytes = j.Bytes() + int64(len(end.Output))
	h := j.header
	h.Ending = end.Ending
	h.Tail = j.unsaved.events
	h.EndedAt = j.clock.now
	for _, s := range j.steps {
		if !s.matched {
			h.Unused = append(h.Unused, s.position)
		}
	}
	j.write(t, record, h)
	t.Journals().PutPayloads(record.ID, j.turn.Input, end.Output)
}

// Bytes estimates the size of the journal.
func (j *Journal) Bytes() int64 { return j.bytes + int64(len(j.turn.Input)) }

// HasWritten reports whether the turn may have changed something outside itself.
func (j *Journal) HasWritten() bool { return slices.ContainsFunc(j.steps, (*step).mayHaveEffect) }

// UnknownWrites returns the changes of which the guest cannot know: those of
// earlier attempts that this attempt has not come to, and those that had no result.
func (j *Journal) UnknownWrites() (changes []store.Step) {
	for _, s := range j.steps {
		if s.Kind == write && !s.Released && s.mayHaveEffect() && (!s.matched || s.inDoubt()) {
			changes = append(changes, store.Step{Summary: s.summary, Outcome: s.outcome()})
		}
	}
	return changes
}
