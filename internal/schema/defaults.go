package schema

import (
	"encoding/json"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// WithDefaults returns the value with defaults for the properties that are absent or null, in objects at any depth.
func (s *Schema) WithDefaults(text json.RawMessage) json.RawMessage {
	return fillDefaults(s.compiled, text)
}

// fillDefaults returns an absent value unchanged if there is no default to put in it.
func fillDefaults(s *jsonschema.Schema, text json.RawMessage) json.RawMessage {
	absent := isAbsent(text)
	if absent && s.Default != nil {
		text, _ = json.Marshal(*s.Default)
		absent = false
	}
	if s.Ref != nil {
		return fillDefaults(s.Ref, text)
	}
	if len(s.Properties) == 0 {
		return text
	}
	members := map[string]json.RawMessage{}
	if !absent && (text[0] != '{' || json.Unmarshal(text, &members) != nil) {
		return text // not an object, which Check will report
	}
	for name, property := range s.Properties {
		given, isGiven := members[name]
		if !isGiven && property.Default == nil && len(property.Required) > 0 {
			continue // an optional object that needs more than defaults stays absent
		}
		if filled := fillDefaults(property, given); filled != nil {
			members[name] = filled
		}
	}
	if absent && len(members) == 0 {
		return text
	}
	text, _ = json.Marshal(members)
	return text
}
