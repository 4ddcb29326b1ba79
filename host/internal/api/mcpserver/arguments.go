package mcpserver

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/macp-host/macp-host/abi"
)

// outline is what has to be known of a plain schema to mend arguments.
type outline struct {
	Type       string              `json:"type"`
	Properties map[string]*outline `json:"properties"`
	Others     *outline            `json:"additionalProperties"`
	Items      *outline            `json:"items"`
	AnyOf      []*outline          `json:"anyOf"`
}

var kinds = map[string]jsontext.Kind{"string": '"', "array": '[', "object": '{', "number": '0', "integer": '0', "boolean": 't', "null": 'n'}

// taking finds the part of the schema for a kind of value. One with no type takes all.
func (o *outline) taking(kind jsontext.Kind) *outline {
	if kind == 'f' {
		kind = 't'
	}
	if o == nil || kinds[o.Type] == kind || o.Type == "" && o.AnyOf == nil {
		return o
	}
	for _, choice := range o.AnyOf {
		if found := choice.taking(kind); found != nil {
			return found
		}
	}
	return nil
}

// mender makes arguments what their sender meant. It leaves the judging to the operation.
type mender struct {
	// dropUnknown is for the host's own tools.
	dropUnknown bool
	dropped     []string
}

func (m *mender) mend(value jsontext.Value, schema *outline) jsontext.Value {
	// Some clients send every argument as text.
	var text string
	if value.Kind() == '"' && schema.taking('"') == nil && json.Unmarshal(value, &text) == nil {
		if inner := jsontext.Value(bytes.TrimSpace([]byte(text))); inner.IsValid() && schema.taking(inner.Kind()) != nil {
			value = inner
		}
	}
	kind := value.Kind()
	if schema = schema.taking(kind); schema == nil || schema.Properties == nil && schema.Others == nil && schema.Items == nil || kind != '[' && kind != '{' {
		return value
	}
	var out bytes.Buffer
	r, w := jsontext.NewDecoder(bytes.NewReader(value)), jsontext.NewEncoder(&out)
	copyToken := func() {
		token, _ := r.ReadToken()
		_ = w.WriteToken(token)
	}
	for copyToken(); r.PeekKind() != ']' && r.PeekKind() != '}'; {
		part, known := schema.Items, true
		if kind == '{' {
			token, _ := r.ReadToken()
			key := token.String()
			if part, known = schema.Properties[key]; !known {
				part, known = schema.Others, !m.dropUnknown
			}
			if known {
				_ = w.WriteToken(token)
			} else if len(m.dropped) < 10 && !slices.Contains(m.dropped, key) {
				m.dropped = append(m.dropped, key)
			}
		}
		if item, _ := r.ReadValue(); known {
			_ = w.WriteValue(m.mend(item, part))
		}
	}
	copyToken()
	return bytes.TrimSpace(out.Bytes())
}

// mendArguments returns an object, and the keys that it left out.
func (t tool) mendArguments(given jsontext.Value) (arguments jsontext.Value, dropped []string, err error) {
	if len(given) > abi.MaxPayloadBytes {
		return nil, nil, abi.Errorf(abi.ErrTooLarge, "the arguments are over %d bytes", abi.MaxPayloadBytes)
	} else if len(given) == 0 || given.Kind() == 'n' {
		return jsontext.Value("{}"), nil, nil
	} else if _, err := jsontext.NewDecoder(bytes.NewReader(given)).ReadValue(); err != nil {
		return nil, nil, abi.Errorf(abi.ErrInvalid, "the arguments are not valid JSON: %.200v", err)
	}
	var schema outline
	_ = json.Unmarshal([]byte(t.schema), &schema)
	m := mender{dropUnknown: t.target == ""}
	if arguments = m.mend(given, &schema); arguments.Kind() != '{' {
		return nil, nil, abi.Errorf(abi.ErrInvalid, "the arguments must be an object")
	}
	return arguments, m.dropped, nil
}
