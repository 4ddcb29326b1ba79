package modes

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/macp-host/macp-host/internal/shape"
)

// Payload is a message's fields, with keys in snake_case and bytes in base64.
// Rules and events both read this one form, so that they cannot disagree.
type Payload struct {
	fields map[string]json.RawMessage
	// err waits for the payload's turn among the checks.
	err error
}

// binary lists the fields that hold bytes, by message type.
var binary = map[string][]string{
	"Proposal": {"supporting_data", "details"}, "CounterProposal": {"details"}, "ApprovalRequest": {"details"},
	"TaskRequest": {"input"}, "TaskUpdate": {"partial_output"}, "TaskComplete": {"output"}, "HandoffContext": {"context"}, TypeSignal: {"data"},
}

// BadPayload is one that every rule refuses, for that reason.
func BadPayload(reason string) Payload { return Payload{err: invalid("%s", reason)} }

// ReadPayload takes a JSON object with keys in snake_case or camelCase.
func ReadPayload(messageType string, text []byte) Payload {
	fields, err := rekey(text, snake)
	for _, key := range binary[messageType] {
		if value, given := fields[key]; given && err == nil {
			fields[key], err = toBase64(key, value)
		}
	}
	if nested, given := fields["supersedes"]; given && err == nil && messageType == TypeCommitment {
		var inner map[string]json.RawMessage
		inner, err = rekey(nested, snake)
		fields["supersedes"] = shape.Encode(inner)
	}
	return Payload{fields, err}
}

// These bound the work on a payload, which is done while other writes wait.
const (
	maxKeys     = 256
	maxKeyBytes = 256
)

func rekey(text []byte, convert func(string) string) (map[string]json.RawMessage, error) {
	fields, members := map[string]json.RawMessage{}, jsontext.NewDecoder(bytes.NewBuffer(text))
	if start, _ := members.ReadToken(); start.Kind() != '{' {
		return nil, invalid("the payload, and its supersedes, must each be an object")
	}
	for n := 1; members.PeekKind() == '"'; n++ {
		name, _ := members.ReadToken()
		key := name.String()
		value, err := members.ReadValue()
		if err != nil || n > maxKeys || len(key) > maxKeyBytes {
			return nil, invalid("the payload must be JSON, with at most %d keys of up to %d bytes", maxKeys, maxKeyBytes)
		}
		if key = convert(key); value.Kind() == 'n' {
			continue
		} else if fields[key] != nil && !bytes.Equal(value, fields[key]) {
			return nil, invalid("the payload has %s twice, in two spellings", key)
		}
		fields[key] = bytes.Clone(value)
	}
	return fields, nil
}

func toBase64(key string, value json.RawMessage) (json.RawMessage, error) {
	var text string
	var numbers []uint8
	switch {
	case value[0] == '{':
		return shape.Encode([]byte(value)), nil
	case json.Unmarshal(value, &text) == nil:
		return shape.Encode([]byte(text)), nil
	case json.Unmarshal(value, &numbers) == nil:
		return shape.Encode(numbers), nil
	}
	return nil, invalid("%s must be a string, an object or a list of bytes", key)
}

var (
	capital    = regexp.MustCompile(`[A-Z]`)
	underscore = regexp.MustCompile(`_[a-z]`)
)

// snake and camel undo each other, so no two keys can become one on the way to an event.
func snake(key string) string {
	return capital.ReplaceAllStringFunc(key, func(s string) string { return "_" + strings.ToLower(s) })
}

func camel(key string) string {
	return underscore.ReplaceAllStringFunc(key, func(s string) string { return strings.ToUpper(s[1:]) })
}

func (p Payload) into(ptr any) error {
	if p.err != nil {
		return p.err
	}
	if err := shape.DecodeKnown(shape.Encode(p.fields), ptr); err != nil {
		return invalid("in the payload, %v", err)
	}
	return nil
}

// Text is empty for a field that is no string.
func (p Payload) Text(key string) (text string) {
	_ = json.Unmarshal(p.fields[key], &text)
	return text
}

// Field is nil if it is absent.
func (p Payload) Field(key string) json.RawMessage { return p.fields[key] }

func (p Payload) camelCase(keep func(key string) bool) json.RawMessage {
	fields := make(map[string]json.RawMessage, len(p.fields))
	for key, value := range p.fields {
		if key == "supersedes" {
			if inner, err := rekey(value, camel); err == nil {
				value = shape.Encode(inner)
			}
		}
		if keep(key) {
			fields[camel(key)] = value
		}
	}
	return shape.Encode(fields)
}
