package bus

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"strings"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/shape"
)

// The turns of a concurrent plugin overlap, so two of them could each read a key, and each write a value
// that follows from what it read. The first to commit wins, and the other runs again with the new value.

// ErrConflict says that a turn writes a key which another turn has changed since this turn read it.
var ErrConflict = errors.New("another turn has changed the state that this turn read")

// ConflictError is ErrConflict, with the key of the agent's state or of a conversation's.
type ConflictError struct{ Key string }

func (*ConflictError) Error() string { return ErrConflict.Error() }

func (*ConflictError) Unwrap() error { return ErrConflict }

// Reads is the state that a call has read. Only the goroutine of the call uses it.
type Reads struct {
	values map[stateKey]fingerprint
	// ranges has the agent's keys that were listed. A key in a range and not in values was seen to be absent.
	ranges []keyRange
}

// stateKey is a key of a conversation's state or, with no conversation, of the agent's.
type stateKey struct {
	conversation store.Conversation
	key          string
}

type fingerprint [sha256.Size]byte

// fingerprintOf takes a missing value for null and ignores spacing, since a guest and a journal see only that much.
func fingerprintOf(value json.RawMessage) fingerprint {
	return sha256.Sum256(shape.Encode(orNull(value)))
}

// keyRange is the keys with a prefix that sort later than after. If last is set, they sort no later than that.
type keyRange struct{ prefix, after, last string }

func (r keyRange) has(key string) bool {
	return strings.HasPrefix(key, r.prefix) && key > r.after && (r.last == "" || key <= r.last)
}

// seen returns what the call has read of a key, if anything.
func (r *Reads) seen(key stateKey) (fingerprint, bool) {
	if value, read := r.values[key]; read {
		return value, true
	}
	for _, listed := range r.ranges {
		if key.conversation == "" && listed.has(key.key) {
			return fingerprintOf(nil), true
		}
	}
	return fingerprint{}, false
}

func (r *Reads) set(key stateKey, value json.RawMessage) {
	if r.values == nil {
		r.values = map[stateKey]fingerprint{}
	}
	r.values[key] = fingerprintOf(value)
}

func (c Caller) reads() *Reads {
	if c.Call == nil {
		return nil
	}
	return c.Call.Reads
}

// noteRead remembers the first value that a call reads of a key, since all that the call does later may follow from it.
func noteRead(c Caller, key stateKey, value json.RawMessage) {
	if reads := c.reads(); reads != nil {
		if _, seen := reads.seen(key); !seen {
			reads.set(key, value)
		}
	}
}

func noteList(c Caller, in *abi.StateListInput, result *abi.StateListResult) {
	reads := c.reads()
	if reads == nil {
		return
	}
	listed := keyRange{prefix: in.Prefix, after: in.After}
	for _, e := range result.Entries {
		noteRead(c, stateKey{key: e.Key}, e.Value)
		if result.More {
			listed.last = e.Key
		}
	}
	reads.ranges = append(reads.ranges, listed)
}

// NoteReplayed tells a call what an operation has read or written in an earlier attempt, so that a conflict is still found.
// input and result point to the operation's own types.
func NoteReplayed(c Caller, input, result any) {
	conversationKey := func(named *abi.Conversation, key string) stateKey {
		conversation, _ := conversationFor(c, named) // the operation has succeeded
		return stateKey{conversation, key}
	}
	switch in := input.(type) {
	case *abi.StateGetInput:
		if !in.Peek {
			noteRead(c, stateKey{key: in.Key}, result.(*abi.StateGetResult).Value)
		}
	case *abi.ConversationGetInput:
		if !in.Peek {
			noteRead(c, conversationKey(in.Conversation, in.Key), result.(*abi.StateGetResult).Value)
		}
	case *abi.StateListInput:
		noteList(c, in, result.(*abi.StateListResult))
	case *abi.StateSetInput:
		noteWritten(c, stateKey{key: in.Key}, in.Value)
	case *abi.StateDeleteInput:
		noteWritten(c, stateKey{key: in.Key}, nil)
	case *abi.ConversationSetInput:
		noteWritten(c, conversationKey(in.Conversation, in.Key), in.Value)
	case *abi.PollInput:
		c.Call.await(in.ReplyTo)
		for _, d := range result.(*abi.PollResult).Deliveries {
			c.Call.notePolled(d.DeliveryID)
		}
	}
}

func noteWritten(c Caller, key stateKey, value json.RawMessage) {
	if reads := c.reads(); reads != nil {
		if _, seen := reads.seen(key); seen {
			reads.set(key, value)
		}
	}
}

// checkWrite returns ErrConflict if the caller has read a key, and the key has changed since. value is what the caller writes.
func (t *Tx) checkWrite(c Caller, key stateKey, value json.RawMessage) error {
	reads := c.reads()
	if reads == nil || t.written[key] {
		return nil
	}
	want, seen := reads.seen(key)
	if !seen {
		return nil
	}
	current, err := t.storedValue(c.AgentID, key)
	if err != nil {
		return err
	}
	if fingerprintOf(current) != want {
		return &ConflictError{Key: key.key}
	}
	if t.written == nil {
		t.written = map[stateKey]bool{}
	}
	t.written[key] = true
	t.After(func() { reads.set(key, value) })
	return nil
}

func (t *Tx) storedValue(agentID string, key stateKey) (json.RawMessage, error) {
	if key.conversation == "" {
		return t.State().Get(agentID, key.key)
	}
	return t.Conversations().GetValue(agentID, key.conversation, key.key)
}
