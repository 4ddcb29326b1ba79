// Package audit writes the audit log: what plugins and agents with tokens did, and were refused.
// Entries are written in batches, a moment after they happen, and repeats are
// counted, so that a flood of refusals costs the store little.
package audit

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"time"

	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/store"
)

// The kinds of entry.
const (
	// Refusal: an operation was refused.
	Refusal = "refusal"
	// Limit: the plugin was slowed or paused.
	Limit = "limit"
	// Failure: a call or a load was stopped, or an outcome ignored.
	Failure = "failure"
	HTTP    = "http"
	File    = "file"
	// Hook: the plugin's hook changed or refused something.
	Hook = "hook"
	// Operation: any other, for a plugin with "audit: full".
	Operation = "operation"
)

// Kinds lists every kind of entry.
var Kinds = []string{Refusal, Limit, Failure, HTTP, File, Hook, Operation}

const (
	flushDelay   = 100 * time.Millisecond
	maxPending   = 4096
	maxTextBytes = 1024
	// An agent can provoke any number of different refusals, so it gets only this many
	// groups of refusals, limits and failures in a window. The rest are counted together.
	maxGroups = 500
	window    = time.Hour
)

// Recorder writes audit entries. It is safe for concurrent use. A nil Recorder ignores Add.
type Recorder struct {
	bus *bus.Bus
	log *slog.Logger
	// flushing keeps batches in order.
	flushing sync.Mutex

	mu      sync.Mutex
	pending []store.AuditEntry
	index   map[[16]byte]int
	timer   *time.Timer
	// groups holds the keys of each agent's groups since windowStart.
	groups      map[string]map[[16]byte]bool
	windowStart time.Time
	counts      map[string]int64
}

// New returns a recorder, which must be flushed before the store closes.
func New(b *bus.Bus, log *slog.Logger) *Recorder {
	return &Recorder{bus: b, log: log, index: map[[16]byte]int{}, counts: map[string]int64{}}
}

// Event is something to record.
type Event struct {
	Kind, Op, Subject, Outcome string
	// Count is 1 if it is left out.
	Count int64
}

func newEntry(c bus.Caller, entry Event) store.AuditEntry {
	now := time.Now()
	e := store.AuditEntry{
		AgentID: c.AgentID,
		Turn:    c.Turn,
		Kind:    entry.Kind,
		Op:      clip(entry.Op),
		Subject: clip(entry.Subject),
		Outcome: clip(entry.Outcome),
		Count:   max(entry.Count, 1),
		FirstAt: now,
		LastAt:  now,
	}
	if c.Call != nil {
		e.Digest = c.Call.Agent.Digest
	}
	return e
}

// clip takes out the middle, so that padding cannot hide the end.
func clip(s string) string {
	if len(s) > maxTextBytes {
		s = s[:maxTextBytes/2] + "…" + s[len(s)-maxTextBytes/2:]
	}
	return strings.ToValidUTF8(s, "\uFFFD")
}

// keyOf returns the key under which repeats of an entry are counted together.
func keyOf(e store.AuditEntry, turn store.TurnID) [16]byte {
	fields := []string{e.AgentID, e.Digest, turn.DeliveryID, turn.Timer, turn.Tool + turn.RunID, e.Kind, e.Op, e.Subject, e.Outcome}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", fields))
	return [16]byte(sum[:])
}

// Add records an entry, unless the caller is the operator. It must not be called in a transaction.
func (r *Recorder) Add(c bus.Caller, entry Event) {
	if r == nil || !c.HasGrant() {
		return
	}
	e := newEntry(c, entry)
	if entry.Kind == Refusal || entry.Kind == Limit || entry.Kind == Failure {
		r.add(r.group(e))
		return
	}
	e.Key = keyOf(e, e.Turn)
	r.add(e)
}

// group gives an entry a key that is the same whichever turn caused it, and logs the first entry of each group.
func (r *Recorder) group(e store.AuditEntry) store.AuditEntry {
	e.Key = keyOf(e, store.TurnID{})
	r.mu.Lock()
	if e.LastAt.Sub(r.windowStart) > window {
		r.groups = map[string]map[[16]byte]bool{}
		r.windowStart = e.LastAt
	}
	if r.groups[e.AgentID] == nil {
		r.groups[e.AgentID] = map[[16]byte]bool{}
	}
	known := r.groups[e.AgentID]
	if !known[e.Key] && len(known) >= maxGroups {
		e.Op, e.Subject, e.Outcome = "", "", fmt.Sprintf("others, after %d different ones in an hour", maxGroups)
		e.Key = keyOf(e, store.TurnID{})
	}
	first := !known[e.Key]
	known[e.Key] = true
	r.mu.Unlock()
	switch {
	case first && e.Kind == Refusal:
		r.log.Warn("an operation was refused", "agent", e.AgentID, "op", e.Op, "reason", e.Outcome)
	case first && e.Kind == Limit:
		r.log.Warn("a plugin is at a limit", "agent", e.AgentID, "reason", e.Outcome)
	}
	return e
}

// Begin records an action in a transaction, so that the entry is durable before the action starts. Finish sets its outcome.
func (r *Recorder) Begin(t *bus.Tx, c bus.Caller, entry Event) (finish func(outcome string)) {
	e := newEntry(c, entry)
	_, _ = rand.Read(e.Key[:])
	t.AuditEntries().Add(e)
	return func(outcome string) {
		r.mu.Lock()
		r.counts[e.Kind]++
		r.mu.Unlock()
		e.Outcome, e.Count = clip(outcome), 0
		r.add(e)
	}
}

func (r *Recorder) add(e store.AuditEntry) {
	r.mu.Lock()
	r.counts[e.Kind] += e.Count
	if i, repeat := r.index[e.Key]; repeat {
		e.FirstAt = r.pending[i].FirstAt
		e.Count += r.pending[i].Count
		r.pending[i] = e
	} else {
		r.index[e.Key] = len(r.pending)
		r.pending = append(r.pending, e)
	}
	if r.timer == nil {
		r.timer = time.AfterFunc(flushDelay, r.Flush)
	}
	full := len(r.pending) >= maxPending
	r.mu.Unlock()
	if full {
		r.Flush()
	}
}

// Count returns how many events of a kind this process has recorded.
func (r *Recorder) Count(kind string) int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.counts[kind]
}

// Flush returns once every entry that was added before it is stored.
func (r *Recorder) Flush() {
	r.flushing.Lock()
	defer r.flushing.Unlock()
	r.mu.Lock()
	entries := r.pending
	if r.timer != nil {
		r.timer.Stop()
	}
	r.pending, r.timer = nil, nil
	clear(r.index)
	r.mu.Unlock()
	if len(entries) == 0 {
		return
	}
	err := r.bus.Write(context.Background(), func(t *bus.Tx) error {
		for _, e := range entries {
			t.AuditEntries().Add(e)
		}
		return nil
	})
	if err != nil {
		r.log.Error("audit entries were lost", "entries", len(entries), "error", err)
	}
}
