package ops

import (
	"cmp"
	"errors"
	"maps"
	"reflect"
	"slices"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/host/internal/bus"
	"github.com/macp-host/macp-host/host/internal/store"
	"github.com/macp-host/macp-host/internal/shape"
)

// Request is an operation with a valid input. Making one needs no transaction.
type Request struct {
	op *operation
	// input points to a value of the operation's input type.
	input any
}

// Parse reads an operation's input from JSON.
func Parse(name string, input []byte) (Request, error) {
	op := operations[name]
	if op == nil {
		return Request{}, abi.Errorf(abi.ErrNotFound, "there is no operation %.80q; the nearest is %q",
			name, shape.Nearest(name, slices.Sorted(maps.Keys(operations))))
	}
	r := Request{op, reflect.New(op.Input).Interface()}
	return r, Invalid(shape.Decode(input, r.input))
}

// ParseEffect reads an effect that a plugin returned.
func ParseEffect(e abi.Effect) (Request, error) {
	if string(e.Input) == "null" {
		e.Input = nil
	}
	r, err := Parse(e.Op, e.Input)
	if r.op != nil && !r.op.Effect {
		return r, abi.Errorf(abi.ErrInvalid, "%s cannot be an effect; call it directly", e.Op).With("field", "op")
	}
	return r, err
}

// MakeRepeatable reports whether a request is safe to retry when its result is unknown.
// To make a send safe, it sets key as the idempotency key, unless the send already has one.
func MakeRepeatable(name string, input []byte, key string) (_ []byte, repeatable bool) {
	r, err := Parse(name, input)
	switch {
	case err != nil:
		return input, true
	case r.Sends():
		r.draft().IdempotencyKey = cmp.Or(r.draft().IdempotencyKey, key)
		return shape.Encode(r.input), true
	}
	return input, r.IsRepeatable()
}

// idempotent lists the writes that leave the same state if they are made twice.
var idempotent = []string{"poll", "ack", "cancel", "join_channel", "leave_channel", "watch", "claim_files", "release_files"}

// IsRepeatable reports whether it does no harm to make the request again.
func (r Request) IsRepeatable() bool { return !r.Writes() || slices.Contains(idempotent, r.op.Name) }

// Operation returns the request's row of the table of operations.
func (r Request) Operation() *abi.Operation { return &r.op.Operation }

// Input points to the request's input, which has the operation's own type.
func (r Request) Input() any { return r.input }

// NewResult points to an empty result of the operation.
func (r Request) NewResult() any { return reflect.New(r.op.Result).Interface() }

// Writes reports whether the request may change the store.
func (r Request) Writes() bool { return r.op.Writes }

// ReadsFiles reports whether the request is on a granted folder.
func (r Request) ReadsFiles() bool { return r.op.Grant == abi.GrantRead }

// Sends reports whether the request sends a message.
func (r Request) Sends() bool { return r.draft() != nil }

// SendsToRun reports whether the request is a run_send, which no hook sees.
func (r Request) SendsToRun() bool { return r.op.Grant == abi.GrantRuns && r.op.Writes }

// Cancels returns the id of the message that the request cancels. It is empty for any other request.
func (r Request) Cancels() (messageID string) {
	if in, ok := r.input.(*abi.CancelInput); ok {
		return in.MessageID
	}
	return ""
}

func (r Request) draft() *abi.Draft {
	switch in := r.input.(type) {
	case *abi.SendDirectInput:
		return &in.Draft
	case *abi.SendChannelInput:
		return &in.Draft
	}
	return nil
}

// SentBytes returns the size of what the request would send, counted once for each recipient. Only a channel send needs t.
func (r Request) SentBytes(t *bus.Tx, c bus.Caller) (int64, error) {
	if r.SendsToRun() {
		const events = 3 // each holds the payload
		return events * int64(4*store.RowBytes+len(shape.Encode(r.input))), nil
	}
	draft := r.draft()
	if draft == nil {
		return r.conversationBytes(), nil
	}
	size := int64(store.RowBytes + len(draft.Content) + len(draft.Type) + len(draft.ContentType) + len(draft.IdempotencyKey))
	size += int64(len(draft.Conversation))
	for _, text := range slices.Concat(draft.RelevanceTags, draft.SourceReferences) {
		size += int64(len(text) + len(`"",`))
	}
	if channel := channelOf(r.input); channel != nil {
		members, err := t.Channels().Members(cmp.Or(*channel, c.DefaultChannel))
		members = slices.DeleteFunc(members, func(id string) bool { return id == c.AgentID })
		return size * int64(max(1, len(members))), err
	}
	return size, nil
}

// conversationBytes returns what the request adds to a conversation. No limit on storage covers that, so a rate has to.
func (r Request) conversationBytes() (size int64) {
	switch in := r.input.(type) {
	case *abi.ConversationSetInput:
		return rowSize(in.Key, in.Value)
	case *abi.HistoryAppendInput:
		for _, e := range in.Entries {
			size += rowSize(e.Text, e.Data)
		}
	}
	return size
}

// WritesState reports whether the request changes the agent's state.
func (r Request) WritesState() bool { return r.op.Name == "state_set" || r.op.Name == "state_delete" }

// MemoryChannel points to the channel whose memories the request is about. It is nil for any other request.
func (r Request) MemoryChannel() (scope string, channelID *string) {
	if r.op.Grant != abi.GrantMemory && r.op.Name != "get_session_context" && r.op.Name != "query_context" {
		return "", nil
	}
	in := reflect.ValueOf(r.input).Elem()
	if f := in.FieldByName("Scope"); f.IsValid() {
		scope = f.String()
	}
	return scope, in.FieldByName("ChannelID").Addr().Interface().(*string)
}

// Recipient is empty unless the request is a direct send.
func (r Request) Recipient() string {
	if send, ok := r.input.(*abi.SendDirectInput); ok {
		return send.DestinationAgentID
	}
	return ""
}

// IsReply reports whether the request sends an answer to a message.
func (r Request) IsReply() bool { return r.Sends() && r.draft().ReplyTo != "" }

// Invalid converts an error of package shape to an *abi.Error. It returns any other error unchanged.
func Invalid(err error) error {
	bad, ok := errors.AsType[*shape.Error](err)
	if !ok {
		return err
	}
	refusal := abi.Errorf(abi.ErrInvalid, "%v", bad)
	if bad.TooLarge {
		refusal.ReasonCode = abi.ErrTooLarge
	}
	if bad.Path != "" {
		return refusal.With("field", bad.Path)
	}
	return refusal
}
