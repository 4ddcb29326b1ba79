package modes

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/macp-host/macp-host/internal/shape"
)

// Payload holds a message's fields, with keys in snake_case and bytes in base64.
// The rules and the events both read this one form, so they cannot disagree.
type Payload struct {
	fields map[string]json.RawMessage
	// err is set if the payload could not be parsed. It is reported only after the session and the sender are checked.
	err error
}

// binaryFields lists the fields that hold bytes, by message type.
var binaryFields = map[string][]string{
	"Proposal":        {"supporting_data", "details"},
	"CounterProposal": {"details"},
	"ApprovalRequest": {"details"},
	"TaskRequest":     {"input"},
	"TaskUpdate":      {"partial_output"},
	"TaskComplete":    {"output"},
	"HandoffContext":  {"context"},
	TypeSignal:        {"data"},
}

// BadPayload returns a payload that every handler refuses, with the given reason.
func BadPayload(reason string) Payload { return Payload{err: invalid("%s", reason)} }

// ReadPayload parses a JSON object whose keys are in snake_case or camelCase. Machine.Apply reports any error.
func ReadPayload(messageType string, text []byte) Payload {
	fields, err := readObject(text, toSnakeCase)
	if err != nil {
		return Payload{err: err}
	}
	for _, key := range binaryFields[messageType] {
		value, ok := fields[key]
		if !ok {
			continue
		}
		fields[key], err = toBase64(key, value)
		if err != nil {
			return Payload{err: err}
		}
	}
	if nested, ok := fields["supersedes"]; ok && messageType == TypeCommitment {
		inner, err := readObject(nested, toSnakeCase)
		if err != nil {
			return Payload{err: err}
		}
		fields["supersedes"] = shape.Encode(inner)
	}
	return Payload{fields: fields}
}

// These limit the work on a payload, because other writes wait while it is parsed.
const (
	maxKeys     = 256
	maxKeyBytes = 256
)

// readObject returns the members of a JSON object under converted keys. It leaves out members that are null.
func readObject(text []byte, convertKey func(string) string) (map[string]json.RawMessage, error) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(text))
	if start, _ := decoder.ReadToken(); start.Kind() != '{' {
		return nil, invalid("the payload, and its supersedes, must each be an object")
	}
	fields := map[string]json.RawMessage{}
	for n := 1; decoder.PeekKind() == '"'; n++ {
		name, _ := decoder.ReadToken() // after an error here, ReadValue fails too
		key := name.String()
		value, err := decoder.ReadValue()
		if err != nil || n > maxKeys || len(key) > maxKeyBytes {
			return nil, invalid("the payload must be JSON, with at most %d keys of up to %d bytes", maxKeys, maxKeyBytes)
		}
		if value.Kind() == 'n' {
			continue
		}
		key = convertKey(key)
		if fields[key] != nil && !bytes.Equal(value, fields[key]) {
			return nil, invalid("the payload has %s twice, in two spellings", key)
		}
		fields[key] = bytes.Clone(value)
	}
	return fields, nil
}

// toBase64 encodes a binary field. Its value may be an object, which stands for its JSON text, a string or a list of bytes.
func toBase64(key string, value json.RawMessage) (json.RawMessage, error) {
	if value[0] == '{' {
		return shape.Encode([]byte(value)), nil
	}
	var text string
	if err := json.Unmarshal(value, &text); err == nil {
		return shape.Encode([]byte(text)), nil
	}
	var numbers []uint8
	if err := json.Unmarshal(value, &numbers); err == nil {
		return shape.Encode(numbers), nil
	}
	return nil, invalid("%s must be a string, an object or a list of bytes", key)
}

var (
	capital    = regexp.MustCompile(`[A-Z]`)
	underscore = regexp.MustCompile(`_[a-z]`)
)

// toSnakeCase and toCamelCase undo each other, so two keys cannot collide when a payload is converted for an event.
func toSnakeCase(key string) string {
	return capital.ReplaceAllStringFunc(key, func(s string) string { return "_" + strings.ToLower(s) })
}

func toCamelCase(key string) string {
	return underscore.ReplaceAllStringFunc(key, func(s string) string { return strings.ToUpper(s[1:]) })
}

// decode fills a struct from the payload, and checks the struct against its tags.
func (p Payload) decode(ptr any) error {
	if p.err != nil {
		return p.err
	}
	if err := shape.DecodeKnown(shape.Encode(p.fields), ptr); err != nil {
		return invalid("in the payload, %v", err)
	}
	return nil
}

// Text returns a string field, or "" if the field is absent or is not a string.
func (p Payload) Text(key string) (text string) {
	_ = json.Unmarshal(p.fields[key], &text)
	return text
}

// Field returns a field as JSON, or nil if the field is absent.
func (p Payload) Field(key string) json.RawMessage { return p.fields[key] }

// camelCase returns the fields that keep selects, as a JSON object with keys in camelCase.
func (p Payload) camelCase(keep func(key string) bool) json.RawMessage {
	fields := make(map[string]json.RawMessage, len(p.fields))
	for key, value := range p.fields {
		if key == "supersedes" {
			if inner, err := readObject(value, toCamelCase); err == nil {
				value = shape.Encode(inner)
			}
		}
		if keep(key) {
			fields[toCamelCase(key)] = value
		}
	}
	return shape.Encode(fields)
}
