package runs

import (
	"cmp"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/runs/modes"
	"github.com/macp-host/macp-host/host/internal/store"
)

// session is an open run's state, as of one revision.
type session struct {
	*modes.Machine
	terms    modes.Parameters
	revision string
	// sent is by participant, and bytes is their sum.
	sent  map[string]usage
	bytes int
}

type usage struct{ messages, bytes int }

func newSession(terms modes.Parameters) (*session, error) {
	s, err := modes.New(terms)
	return &session{Machine: s, terms: terms, sent: map[string]usage{}}, err
}

func (s *session) count(sender string, sent abi.RunEvent) {
	s.sent[sender] = usage{s.sent[sender].messages + 1, s.sent[sender].bytes + len(sent.Data)}
	s.bytes += len(sent.Data)
}

func (s *session) view() abi.RunSession {
	return abi.RunSession{State: s.State(), ModeState: s.ModeState(), Resolution: s.Resolution()}
}

// replay applies an event message.sent.
func (s *session) replay(e abi.RunEvent) error {
	var sent Sent
	err := json.Unmarshal(e.Data, &sent)
	if err == nil {
		err = s.Apply(readMessage(sent.Sender, sent.MessageType, sent.Descriptor, time.UnixMilli(sent.Ack.AcceptedAtUnixMs), sent.Kind != "").Message)
	}
	if err != nil {
		return fmt.Errorf("replaying event %d of run %s: %w", e.Seq, e.RunID, err)
	}
	s.count(sent.Sender, e)
	return nil
}

func rebuild(t *bus.Tx, run *store.Run) (*session, error) {
	request, noRequest := document[Request](t, run.ID, docRequest)
	rules, noRules := document[modes.Rules](t, run.ID, docRules)
	s, err := newSession(request.terms(rules, run.Deadline))
	if err := cmp.Or(noRequest, noRules, err); err != nil {
		return nil, err
	}
	unread := t.Runs().Events(run.ID, 0, eventMessageSent, func(e abi.RunEvent) bool {
		err = s.replay(e)
		return err == nil
	})
	return s, cmp.Or(unread, err)
}

// memo spares a message the replay of those before it. A revision is never used
// twice, so a transaction that is rolled back leaves an entry that matches nothing.
var memo = struct {
	sync.Mutex
	byRun map[string]*session
	bytes int
}{byRun: map[string]*session{}}

const (
	maxMemoRuns  = 10_000
	maxMemoBytes = 128 << 20
)

// takeSession returns a session that is the caller's alone.
func takeSession(t *bus.Tx, run *store.Run) (*session, error) {
	memo.Lock()
	s := forget(run.ID)
	memo.Unlock()
	if s != nil && s.revision == run.Revision {
		return s, nil
	}
	return rebuild(t, run)
}

// viewOf leaves the memo as it is, since a reader may be behind the writer.
func viewOf(t *bus.Tx, run *store.Run) (abi.RunSession, error) {
	if run.Ended() {
		return document[abi.RunSession](t, run.ID, docOutcome)
	}
	memo.Lock()
	if s := memo.byRun[run.ID]; s != nil && s.revision == run.Revision {
		defer memo.Unlock()
		return s.view(), nil
	}
	memo.Unlock()
	s, err := rebuild(t, run)
	if err != nil {
		return abi.RunSession{}, err
	}
	return s.view(), nil
}

// keepSession hands back a session that is as of the run's revision.
func keepSession(run *store.Run, s *session) {
	if run.Ended() {
		return
	}
	memo.Lock()
	defer memo.Unlock()
	forget(run.ID)
	for other := range memo.byRun {
		if len(memo.byRun) < maxMemoRuns && memo.bytes < maxMemoBytes {
			break
		}
		forget(other)
	}
	s.revision, memo.byRun[run.ID], memo.bytes = run.Revision, s, memo.bytes+s.bytes
}

func forget(runID string) *session {
	s := memo.byRun[runID]
	if s != nil {
		delete(memo.byRun, runID)
		memo.bytes -= s.bytes
	}
	return s
}
