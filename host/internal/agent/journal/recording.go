package journal

import (
	"encoding/json"
	"fmt"
	"math"
	"slices"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/store"
)

// Recording is a whole journal as it is stored, with its requests as deltas.
type Recording struct {
	Journal store.Journal `json:"journal"`
	// Input is what the guest was given in the last attempt that has ended, and Output is what it returned, if anything.
	Input  json.RawMessage `json:"input"`
	Output json.RawMessage `json:"output,omitzero"`
	Steps  []store.Step    `json:"steps"`

	OpenQuestions []abi.OpenQuestion `json:"openQuestions"`
	// ToolTurns are the turns of the tools that the turn has called, the oldest first.
	ToolTurns []Summary `json:"toolTurns"`
	// Plugin says where the agent's plugin was last loaded from.
	Plugin store.Provenance `json:"plugin"`
}

// Read returns the recording of a journal.
func Read(t *bus.Tx, record *store.Journal) (r Recording, err error) {
	// The transaction keeps the first error, and the last read returns it.
	r.Journal = *record
	r.Input, r.Output, _ = t.Journals().Payloads(record.ID)
	r.Steps, _ = t.Journals().Steps(record.ID, true)
	r.ToolTurns, _ = summaries(t, store.JournalQuery{ParentID: record.ID, Limit: math.MaxInt})
	slices.Reverse(r.ToolTurns)
	questions, _ := t.Journals().Questions(record.ID)
	for _, q := range slices.DeleteFunc(questions, func(q store.Question) bool { return !q.Open }) {
		open := abi.OpenQuestion{MessageID: q.MessageID, AgentID: q.AskedID, Content: q.Content, AskedAt: store.FormatTime(q.AskedAt)}
		r.OpenQuestions = append(r.OpenQuestions, open)
	}
	owner, err := t.Owners().Get(record.AgentID)
	if owner != nil {
		r.Plugin = owner.Provenance
	}
	return r, err
}

// Digest returns the digest of the module that has made the last attempt.
func (r *Recording) Digest() string {
	var h header
	_ = json.Unmarshal(r.Journal.Detail, &h) // decode reports a damaged journal
	return h.Digest
}

// exportName returns the name of the guest's export that has handled the turn.
func (r *Recording) exportName() string {
	return map[string]string{
		store.MessageTurn: abi.ExportMessages,
		store.TimerTurn:   abi.ExportTimer,
		store.ToolTurn:    abi.ExportTool,
		store.RunTurn:     abi.ExportRunEvents,
	}[r.Journal.Kind]
}

// expandedStep is a step with its request in full.
type expandedStep struct {
	*step
	// body is an operation's input or a request's body. base is the earlier body of which it is stored as a delta, if any.
	body, base []byte
	// isSuperseded reports that the step is of an earlier attempt, and that the last attempt has not made its call.
	isSuperseded bool
}

// expand visits the steps in order. Together the prompts of a tool loop can be far larger
// than its journal, so expand keeps only the bodies from which later steps are deltas.
func (r *Recording) expand(visit func(expandedStep) error) error {
	j := new(Journal)
	if err := j.decode(&r.Journal, r.Steps); err != nil {
		return err
	}
	lastUse := map[int]int{}
	for _, s := range j.steps {
		if s.Base != nil {
			lastUse[*s.Base] = s.position
		}
	}
	bases := map[int][]byte{}
	for _, s := range j.steps {
		expanded := expandedStep{step: s, body: s.request, isSuperseded: j.isSuperseded(s)}
		if s.Base != nil {
			var err error
			expanded.base = bases[*s.Base]
			expanded.body, err = decodeDelta(expanded.base, s.request)
			if err != nil {
				return fmt.Errorf("step %d: %w", s.position+1, err)
			}
			if lastUse[*s.Base] == s.position {
				delete(bases, *s.Base)
			}
		}
		if lastUse[s.position] > s.position {
			bases[s.position] = expanded.body
		}
		if err := visit(expanded); err != nil {
			return err
		}
	}
	return nil
}

func (j *Journal) isSuperseded(s *step) bool {
	_, isUnused := slices.BinarySearch(j.header.Unused, s.position)
	return isUnused || s.Void && j.record.Status == store.TurnRunning
}

// hasResult reports whether the call has ended with a result that the guest could see.
func (s *step) hasResult() bool { return s.result != nil && !s.result.Unseen }
