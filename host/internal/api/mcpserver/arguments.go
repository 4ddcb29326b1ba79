package mcpserver

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/macp-host/macp-host/abi"
)

// schemaOutline holds the parts of a JSON Schema that are needed to normalize arguments.
type schemaOutline struct {
	Type       string                    `json:"type"`
	Properties map[string]*schemaOutline `json:"properties"`
	Additional *schemaOutline            `json:"additionalProperties"`
	Items      *schemaOutline            `json:"items"`
	AnyOf      []*schemaOutline          `json:"anyOf"`
}

// kindOfType maps a schema's type to the kind of JSON value that it accepts. The kind 't' stands for false too.
var kindOfType = map[string]jsontext.Kind{
	"string": '"', "array": '[', "object": '{', "number": '0', "integer": '0', "boolean": 't', "null": 'n',
}

// forKind returns the schema, or the alternative within it, that accepts a kind of value. It returns nil if none does.
// A schema with no type accepts every kind.
func (o *schemaOutline) forKind(kind jsontext.Kind) *schemaOutline {
	if o == nil {
		return nil
	}
	if kind == 'f' {
		kind = 't'
	}
	if kindOfType[o.Type] == kind || (o.Type == "" && o.AnyOf == nil) {
		return o
	}
	for _, alternative := range o.AnyOf {
		if found := alternative.forKind(kind); found != nil {
			return found
		}
	}
	return nil
}

func (o *schemaOutline) describesContents() bool {
	return o != nil && (o.Properties != nil || o.Additional != nil || o.Items != nil)
}

// normalizeArguments returns the arguments as an object that says what the client meant, and the keys that were dropped.
// It leaves validation to the operation.
func (t tool) normalizeArguments(given jsontext.Value) (arguments jsontext.Value, dropped []string, err error) {
	if len(given) > abi.MaxPayloadBytes {
		return nil, nil, abi.Errorf(abi.ErrTooLarge, "the arguments are over %d bytes", abi.MaxPayloadBytes)
	}
	if len(given) == 0 || given.Kind() == 'n' {
		return jsontext.Value("{}"), nil, nil
	}
	if _, err := jsontext.NewDecoder(bytes.NewReader(given)).ReadValue(); err != nil {
		return nil, nil, abi.Errorf(abi.ErrInvalid, "the arguments are not valid JSON: %.200v", err)
	}
	var schema schemaOutline
	_ = json.Unmarshal([]byte(t.schema), &schema) // a part that does not fit the outline is simply not used
	n := normalizer{dropUnknown: t.target == ""}
	arguments = n.normalize(given, &schema)
	if arguments.Kind() != '{' {
		return nil, nil, abi.Errorf(abi.ErrInvalid, "the arguments must be an object")
	}
	return arguments, n.dropped, nil
}

// maxDroppedKeys is the most dropped keys that a note lists.
const maxDroppedKeys = 10

// normalizer rewrites a JSON value to fit a schema. The value has been checked to be valid JSON,
// so the methods ignore the errors of decoding and encoding it.
type normalizer struct {
	// dropUnknown is set for the host's own tools, whose operations would refuse an unknown key.
	dropUnknown bool
	dropped     []string
}

func (n *normalizer) normalize(value jsontext.Value, schema *schemaOutline) jsontext.Value {
	value = unquoteIfNeeded(value, schema)
	kind := value.Kind()
	schema = schema.forKind(kind)
	if !schema.describesContents() || (kind != '[' && kind != '{') {
		return value
	}
	var out bytes.Buffer
	decoder := jsontext.NewDecoder(bytes.NewReader(value))
	encoder := jsontext.NewEncoder(&out)
	copyToken(encoder, decoder) // the opening bracket
	if kind == '[' {
		n.copyItems(encoder, decoder, schema)
	} else {
		n.copyMembers(encoder, decoder, schema)
	}
	copyToken(encoder, decoder) // the closing bracket
	return bytes.TrimSpace(out.Bytes())
}

func (n *normalizer) copyItems(encoder *jsontext.Encoder, decoder *jsontext.Decoder, schema *schemaOutline) {
	for decoder.PeekKind() != ']' {
		item, _ := decoder.ReadValue()
		_ = encoder.WriteValue(n.normalize(item, schema.Items))
	}
}

func (n *normalizer) copyMembers(encoder *jsontext.Encoder, decoder *jsontext.Decoder, schema *schemaOutline) {
	for decoder.PeekKind() != '}' {
		token, _ := decoder.ReadToken()
		key := token.String()
		memberSchema, known := schema.Properties[key]
		if !known && n.dropUnknown {
			n.recordDropped(key)
			_ = decoder.SkipValue()
			continue
		}
		if !known {
			memberSchema = schema.Additional
		}
		_ = encoder.WriteToken(token)
		value, _ := decoder.ReadValue()
		_ = encoder.WriteValue(n.normalize(value, memberSchema))
	}
}

func (n *normalizer) recordDropped(key string) {
	if len(n.dropped) < maxDroppedKeys && !slices.Contains(n.dropped, key) {
		n.dropped = append(n.dropped, key)
	}
}

func copyToken(encoder *jsontext.Encoder, decoder *jsontext.Decoder) {
	token, _ := decoder.ReadToken()
	_ = encoder.WriteToken(token)
}

// unquoteIfNeeded returns the JSON inside a string, if the schema accepts that JSON and does not accept a string.
// Some clients send every argument as text.
func unquoteIfNeeded(value jsontext.Value, schema *schemaOutline) jsontext.Value {
	if value.Kind() != '"' || schema.forKind('"') != nil {
		return value
	}
	var text string
	if err := json.Unmarshal(value, &text); err != nil {
		return value
	}
	inner := jsontext.Value(bytes.TrimSpace([]byte(text)))
	if !inner.IsValid() || schema.forKind(inner.Kind()) == nil {
		return value
	}
	return inner
}
