package schema

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"

	"github.com/macp-host/macp-host/internal/shape"
)

type object = map[string]any

// maxPlainBytes bounds the names and values in a schema once its references are expanded.
const maxPlainBytes = 128 << 10

// plainKeywords are copied unchanged. They contain no subschema, and every client knows them.
var plainKeywords = []string{
	"type", "title", "description", "default", "enum", "const", "format", "pattern", "required",
	"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minLength", "maxLength", "minItems", "maxItems",
}

// Plain simplifies a schema that Compile has accepted, so that the strictest model clients accept it too.
// The result has no references and no lists of types. Every array has "items", and the root is an
// object with no combinator. The result may allow more than the original does, but never less.
func Plain(text json.RawMessage) json.RawMessage {
	p := simplifier{bytesLeft: maxPlainBytes}
	_ = json.Unmarshal(text, &p.root)
	root := p.simplify(p.root)
	if p.bytesLeft < 0 {
		return shape.Encode(object{"type": "object", "properties": object{}})
	}
	plain := object{"type": "object", "properties": collectProperties(root)}
	for _, key := range []string{"description", "required"} {
		if value, has := root[key]; has {
			plain[key] = value
		}
	}
	return shape.Encode(plain)
}

type simplifier struct {
	root      object
	bytesLeft int
}

func (p *simplifier) simplify(value any) object {
	s, _ := value.(object)
	out := object{}
	if p.bytesLeft < 0 {
		return out
	}
	// Merge in the schemas of $ref and allOf. Dropping one of two clashing rules only allows more.
	parts, _ := s["allOf"].([]any)
	if ref, ok := s["$ref"].(string); ok {
		target, _ := resolveRef(p.root, ref)
		parts = append([]any{target}, parts...)
	}
	for _, part := range parts {
		merge(out, p.simplify(part))
	}
	merge(out, p.ownKeywords(s))
	if types, isList := out["type"].([]any); isList {
		delete(out, "type")
		if out["anyOf"] == nil {
			return splitTypes(out, types)
		}
	}
	if out["type"] == "array" && out["items"] == nil {
		out["items"] = object{}
	}
	return out
}

// ownKeywords simplifies the keywords of s other than $ref and allOf.
func (p *simplifier) ownKeywords(s object) object {
	out := object{}
	for _, key := range plainKeywords {
		if value, has := s[key]; has {
			out[key] = value
			p.bytesLeft -= len(shape.Encode(value))
		}
	}
	if given, ok := s["properties"].(object); ok {
		properties := object{}
		for name, property := range given {
			properties[name] = p.simplify(property)
			p.bytesLeft -= len(name)
		}
		out["properties"] = properties
	}
	// Beside a keyword that covers some items or properties, these two apply only to the rest, so they are dropped.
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

// merge combines the properties and required names of two schemas. For any other keyword, from wins.
func merge(into, from object) {
	for key, value := range from {
		switch old := into[key]; {
		case key == "properties" && old != nil:
			maps.Copy(old.(object), value.(object))
		case key == "required" && old != nil:
			names, _ := old.([]any)
			more, _ := value.([]any)
			added := slices.DeleteFunc(slices.Clone(more), func(name any) bool { return slices.Contains(names, name) })
			into[key] = slices.Concat(names, added)
		default:
			into[key] = value
		}
	}
}

// keywordsOfType has the keywords that splitTypes moves into the choice for a type.
var keywordsOfType = map[any][]string{
	"array":  {"items"},
	"object": {"properties", "required", "additionalProperties"},
}

// splitTypes turns a schema with several types into an anyOf with one choice for each type.
func splitTypes(s object, types []any) object {
	var choices []object
	for _, name := range types {
		choice := object{"type": name}
		for _, key := range keywordsOfType[name] {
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

// collectProperties returns the properties of a schema and of its choices.
// If the choices disagree on a property, that property may match any of them.
func collectProperties(s object) object {
	all := object{}
	choices, _ := s["anyOf"].([]object)
	for _, choice := range choices {
		for name, property := range collectProperties(choice) {
			if old, has := all[name].(object); has && !bytes.Equal(shape.Encode(old), shape.Encode(property)) {
				property = object{"anyOf": []object{old, property.(object)}}
			}
			all[name] = property
		}
	}
	own, _ := s["properties"].(object)
	maps.Copy(all, own)
	return all
}
