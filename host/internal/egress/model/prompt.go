package model

import (
	"context"
	"crypto/sha256"
	"hash"
	"net/http"
	"slices"
	"sync"
)

// prompt is a request as the host sends it in one try.
type prompt struct {
	*request
	lessons *lessons
	// body and entries start as those of the request.
	body    *node
	entries []*node
	notes   []Note
	// firstKept is the index of the request's first entry that is not cut off.
	firstKept int
}

// lessons is what a session has learned about one model. It keeps a repair in place
// for the later calls, which then need no refusal and have the same start.
type lessons struct {
	mu sync.Mutex
	// cuts has the first entry to keep, for each prompt that was too long.
	cuts []place
	// maxResultBytes is 0 until tool results have to be shortened.
	maxResultBytes int
	// demands has the rules that the provider has turned out to enforce.
	demands map[demand]bool
	// refused has the signatures and the ids of items that the provider does not take back.
	refused map[string]bool
	// values has the values for slots, by their keys. It has nil for a key that the memory does not have.
	values map[string][]byte
}

// demand is a rule that only some of an API's providers have.
type demand int

const (
	demandReasoning demand = iota
	demandSignature
	demandBridge
	demandNoThinking
)

func newLessons() *lessons {
	return &lessons{demands: map[demand]bool{}, refused: map[string]bool{}, values: map[string][]byte{}}
}

// learn notes why a prompt was refused.
func (l *lessons) learn(p *prompt, f *failure) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if f.status == http.StatusRequestEntityTooLarge || tooLong.MatchString(f.detail) {
		p.learnTooLong()
	} else {
		p.api.learn(p, f.detail)
	}
}

// prepare returns the prompt to send.
func (c *call) prepare(ctx context.Context, notes []Note) (*prompt, error) {
	c.lessons.mu.Lock()
	defer c.lessons.mu.Unlock()
	r := c.request
	p := &prompt{request: r, lessons: c.lessons, body: r.body, entries: r.entries, notes: notes}
	notesAfter := c.session.notes.place(p)
	p.firstKept = p.findCut()
	p.entries = nil
	for i, entry := range r.entries {
		if i >= p.firstKept || r.api.roleOf(entry) == system {
			p.entries = append(p.entries, entry)
		}
		for _, note := range notesAfter[i] {
			p.entries = append(p.entries, markAdded(r.api.userEntry(note.Text)))
		}
	}
	r.api.tidy(p)
	p.pairCalls()
	p.shortenResults()
	if r.api.arrange != nil {
		r.api.arrange(p)
	}
	return p, p.restore(ctx, c.session.options.Memory)
}

func (p *prompt) isChanged() bool {
	return p.body != p.request.body || !slices.Equal(p.entries, p.request.entries)
}

// encode returns the body to send, which is the guest's own if nothing has changed.
func (p *prompt) encode() []byte {
	if !p.isChanged() {
		return p.raw
	}
	return p.body.with(array(p.entries...), p.api.promptField).encode()
}

// markAdded marks a new entry as the host's.
func markAdded(entry *node) *node {
	entry.added = true
	return entry
}

// startsExchange reports whether an entry begins an exchange: a user's message, and all that follows until the next.
func (p *prompt) startsExchange(entry *node) bool { return !entry.added && p.api.roleOf(entry) == user }

// dropEmptyAnswers leaves out the assistant's entries that say nothing, since most providers refuse them.
// The last entry stays, as a start for the answer.
func (p *prompt) dropEmptyAnswers(isEmpty func(entry *node) bool) {
	last := p.entries[len(p.entries)-1]
	p.entries = slices.DeleteFunc(p.entries, func(entry *node) bool {
		return entry != last && p.api.roleOf(entry) == assistant && isEmpty(entry)
	})
}

// place identifies an entry in the later prompts that have grown from the same one.
type place struct {
	index  int
	digest [sha256.Size]byte
}

func (r *request) placeAt(index int) place {
	h := sha256.New()
	hashContent(h, r.entries[index])
	return place{index, [sha256.Size]byte(h.Sum(nil))}
}

func (r *request) has(p place) bool { return p.index < len(r.entries) && r.placeAt(p.index) == p }

// hashContent ignores what changes when a framework moves its cache marker on to a later entry.
func hashContent(h hash.Hash, n *node) {
	if !n.is('{') && !n.is('[') {
		h.Write(n.encode())
		return
	}
	n.split()
	for i, child := range n.children {
		if n.is('[') || (n.names[i] != "cache_control" && n.names[i] != "type") {
			hashContent(h, child)
		}
	}
}
