package schema

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/macp-host/macp-host/internal/shape"
)

type object = map[string]any

// maxPlainBytes bounds a schema's words once its references are written out.
const maxPlainBytes = 128 << 10

// plainKeywords hold no schema, and are known to every client.
var plainKeywords = []string{
	"type", "title", "description", "default", "enum", "const", "format", "pattern", "required",
	"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minLength", "maxLength", "minItems", "maxItems",
}

// Plain rewrites a schema that Compile has taken, for the strictest of models'
// clients: no reference, no list as type, items on every array, and at the root
// an object with no combinator. It may allow more than the original, never less.
func Plain(text json.RawMessage) json.RawMessage {
	p := simplifier{room: maxPlainBytes}
	_ = json.Unmarshal(text, &p.root)
	root := p.simplify(p.root)
	properties := object{}
	gather(root, properties)
	plain := object{"type": "object", "properties": properties}
	for _, key := range []string{"description", "required"} {
		if value, has := root[key]; has {
			plain[key] = value
		}
	}
	if p.room < 0 {
		plain = object{"type": "object", "properties": object{}}
	}
	return shape.Encode(plain)
}

type simplifier struct {
	measure
	room int
}

func (p *simplifier) simplify(value any) object {
	s, _ := value.(object)
	out := object{}
	if p.room < 0 {
		return out
	}
	// What a value must also fit is merged in. Dropping one of two clashing rules only allows more.
	parts, _ := s["allOf"].([]any)
	if ref, ok := s["$ref"].(string); ok {
		target, _ := p.resolve(ref)
		parts = append([]any{target}, parts...)
	}
	for _, part := range parts {
		merge(out, p.simplify(part))
	}
	merge(out, p.own(s))
	if types, isList := out["type"].([]any); isList {
		delete(out, "type")
		if out["anyOf"] == nil {
			return split(out, types)
		}
	}
	if out["type"] == "array" && out["items"] == nil {
		out["items"] = object{}
	}
	return out
}

func (p *simplifier) own(s object) object {
	out := object{}
	for _, key := range plainKeywords {
		if value, has := s[key]; has {
			out[key], p.room = value, p.room-len(shape.Encode(value))
		}
	}
	if given, ok := s["properties"].(object); ok {
		properties := object{}
		for name, property := range given {
			properties[name], p.room = p.simplify(property), p.room-len(name)
		}
		out["properties"] = properties
	}
	// Beside these two, the keywords mean only "the rest".
	if items, ok := s["items"].(object); ok && s["prefixItems"] == nil {
		out["items"] = p.simplify(items)
	}
	if others, ok := s["additionalProperties"].(object); ok && s["patternProperties"] == nil && s["properties"] == nil {
		out["additionalProperties"] = p.simplify(others)
	}
	for _, key := range []string{"oneOf", "anyOf"} {
		if branches, ok := s[key].([]any); ok {
			var choices []object
			for _, branch := range branches {
				choices = append(choices, p.simplify(branch))
			}
			out["anyOf"] = choices
		}
	}
	return out
}

func merge(into, from object) {
	for key, value := range from {
		switch old := into[key]; {
		case key == "properties" && old != nil:
			maps.Copy(old.(object), value.(object))
		case key == "required" && old != nil:
			names, _ := old.([]any)
			more, _ := value.([]any)
			into[key] = slices.Concat(names, slices.DeleteFunc(slices.Clone(more), func(name any) bool { return slices.Contains(names, name) }))
		default:
			into[key] = value
		}
	}
}

// split makes a choice of schemas out of one with several types.
func split(s object, types []any) object {
	var choices []object
	for _, name := range types {
		choice := object{"type": name}
		for _, key := range map[any][]string{"array": {"items"}, "object": {"properties", "required", "additionalProperties"}}[name] {
			if value, has := s[key]; has {
				choice[key] = value
				delete(s, key)
			}
		}
		if name == "array" && choice["items"] == nil {
			choice["items"] = object{}
		}
		choices = append(choices, choice)
	}
	s["anyOf"] = choices
	return s
}

// gather collects the properties of a schema and of its choices. One that they disagree on may fit any of them.
func gather(s, into object) {
	choices, _ := s["anyOf"].([]object)
	for _, choice := range choices {
		properties := object{}
		gather(choice, properties)
		for name, property := range properties {
			if old, has := into[name].(object); has && string(shape.Encode(old)) != string(shape.Encode(property)) {
				property = object{"anyOf": []object{old, property.(object)}}
			}
			into[name] = property
		}
	}
	own, _ := s["properties"].(object)
	maps.Copy(into, own)
}
