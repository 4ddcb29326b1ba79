// Package audit keeps what plugins and tokens' agents did and were refused.
// Entries are written in groups, a moment after they happen, and repeats are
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
	// Hook: its hook changed or refused something.
	Hook = "hook"
	// Operation: any other, for a plugin with "audit: full".
	Operation = "operation"
)

// Kinds lists them.
var Kinds = []string{Refusal, Limit, Failure, HTTP, File, Hook, Operation}

const (
	delay        = 100 * time.Millisecond
	maxPending   = 4096
	maxTextBytes = 1024
	// An agent chooses what it is refused, so only this many different
	// misdeeds are spelled out in a window. The rest are counted together.
	maxMisdeeds = 500
	window      = time.Hour
)

// Recorder is safe for concurrent use. A nil one records nothing.
type Recorder struct {
	bus *bus.Bus
	log *slog.Logger
	// flushing keeps groups in order.
	flushing sync.Mutex

	mu      sync.Mutex
	pending []store.AuditEntry
	index   map[[16]byte]int
	timer   *time.Timer
	// misdeeds holds each agent's keys in the window that began at since.
	misdeeds map[string]map[[16]byte]bool
	since    time.Time
	counts   map[string]int64
}

// New returns a recorder, which must be flushed before the store closes.
func New(b *bus.Bus, log *slog.Logger) *Recorder {
	return &Recorder{bus: b, log: log, index: map[[16]byte]int{}, counts: map[string]int64{}}
}

// Entry is what an entry says.
type Entry struct {
	Kind, Op, Subject, Outcome string
	// Count is 1 if it is left out.
	Count int64
}

func newEntry(c bus.Caller, d Entry) store.AuditEntry {
	now := time.Now()
	e := store.AuditEntry{
		AgentID: c.AgentID, Turn: c.Turn, Kind: d.Kind, Op: clip(d.Op), Subject: clip(d.Subject), Outcome: clip(d.Outcome),
		Count: max(d.Count, 1), FirstAt: now, LastAt: now,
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

func keyOf(e store.AuditEntry, occasion store.TurnID) [16]byte {
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", []string{e.AgentID, e.Digest, occasion.DeliveryID, occasion.Timer, occasion.Tool + occasion.RunID, e.Kind, e.Op, e.Subject, e.Outcome}))
	return [16]byte(sum[:])
}

// Add records a deed, unless the caller is the operator. It must not be called in a transaction.
func (r *Recorder) Add(c bus.Caller, d Entry) {
	if r == nil || !c.HasGrant() {
		return
	}
	e := newEntry(c, d)
	if d.Kind == Refusal || d.Kind == Limit || d.Kind == Failure {
		r.add(r.misdeed(e))
		return
	}
	e.Key = keyOf(e, e.Turn)
	r.add(e)
}

// misdeed gives an entry a key that is the same whatever was in hand, and logs its first time.
func (r *Recorder) misdeed(e store.AuditEntry) store.AuditEntry {
	e.Key = keyOf(e, store.TurnID{})
	r.mu.Lock()
	if e.LastAt.Sub(r.since) > window {
		r.misdeeds, r.since = map[string]map[[16]byte]bool{}, e.LastAt
	}
	if r.misdeeds[e.AgentID] == nil {
		r.misdeeds[e.AgentID] = map[[16]byte]bool{}
	}
	known := r.misdeeds[e.AgentID]
	if !known[e.Key] && len(known) >= maxMisdeeds {
		e.Op, e.Subject, e.Outcome = "", "", fmt.Sprintf("others, after %d different ones in an hour", maxMisdeeds)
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

// Begin records a deed in a transaction, so that it is durable before it is
// done. Finish gives it its outcome.
func (r *Recorder) Begin(t *bus.Tx, c bus.Caller, d Entry) (finish func(outcome string)) {
	e := newEntry(c, d)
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
		e.FirstAt, e.Count = r.pending[i].FirstAt, e.Count+r.pending[i].Count
		r.pending[i] = e
	} else {
		r.index[e.Key], r.pending = len(r.pending), append(r.pending, e)
	}
	if r.timer == nil {
		r.timer = time.AfterFunc(delay, r.Flush)
	}
	full := len(r.pending) >= maxPending
	r.mu.Unlock()
	if full {
		r.Flush()
	}
}

// Count is how many deeds of a kind this process has recorded.
func (r *Recorder) Count(kind string) int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.counts[kind]
}

// Flush returns when all that was added before is stored.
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
	if err := r.bus.Write(context.Background(), func(t *bus.Tx) error {
		for _, e := range entries {
			t.AuditEntries().Add(e)
		}
		return nil
	}); err != nil {
		r.log.Error("entries of the record are lost", "entries", len(entries), "error", err)
	}
}
