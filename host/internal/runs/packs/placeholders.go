package packs

import (
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/macp-host/macp-host/internal/shape"
)

// placeholder matches text such as {{ inputs.a.b }}, and captures the path.
var placeholder = regexp.MustCompile(`\{\{\s*(inputs(?:\.[A-Za-z0-9_.-]+)?)\s*\}\}`)

// fillFields fills in the placeholders in each value of a template. An error names the field and the key.
func (in inputs) fillFields(field string, template map[string]json.RawMessage) (map[string]any, error) {
	filled := map[string]any{}
	for _, key := range slices.Sorted(maps.Keys(template)) {
		value, err := in.fill(template[key])
		if err != nil {
			return nil, fmt.Errorf("%s.%s: %w", field, key, err)
		}
		filled[key] = value
	}
	return filled, nil
}

// fill replaces the placeholders in every string of a JSON value.
// It makes only one pass, so an input that looks like a placeholder stays text.
func (in inputs) fill(template json.RawMessage) (json.RawMessage, error) {
	if len(template) == 0 {
		return []byte("null"), nil
	}
	switch template[0] {
	case '"':
		return in.fillString(template)
	case '[':
		return in.fillArray(template)
	case '{':
		return in.fillObject(template)
	}
	return template, nil
}

func (in inputs) fillArray(template json.RawMessage) (json.RawMessage, error) {
	var items []json.RawMessage
	if err := json.Unmarshal(template, &items); err != nil {
		return nil, err
	}
	for i, item := range items {
		filled, err := in.fill(item)
		if err != nil {
			return nil, err
		}
		items[i] = filled
	}
	return shape.Encode(items), nil
}

func (in inputs) fillObject(template json.RawMessage) (json.RawMessage, error) {
	var members map[string]json.RawMessage
	if err := json.Unmarshal(template, &members); err != nil {
		return nil, err
	}
	for key, member := range members {
		filled, err := in.fill(member)
		if err != nil {
			return nil, err
		}
		members[key] = filled
	}
	return shape.Encode(members), nil
}

// fillString returns the input itself, of whatever type, if the string is exactly one placeholder.
// Otherwise it returns a string in which each placeholder is replaced by its input's text.
func (in inputs) fillString(template json.RawMessage) (json.RawMessage, error) {
	var text string
	if err := json.Unmarshal(template, &text); err != nil {
		return nil, err
	}
	if match := placeholder.FindStringSubmatch(text); match != nil && match[0] == text {
		return in.lookUp(match[1])
	}
	var firstErr error
	text = placeholder.ReplaceAllStringFunc(text, func(match string) string {
		value, err := in.lookUp(placeholder.FindStringSubmatch(match)[1])
		if err != nil && firstErr == nil {
			firstErr = err
		}
		replacement := string(value)
		_ = json.Unmarshal(value, &replacement) // a string loses its quotes, and any other value stays JSON
		return replacement
	})
	if firstErr != nil {
		return nil, firstErr
	}
	return shape.Encode(text), nil
}

// lookUp returns the value at a path such as inputs.list.0.
func (in inputs) lookUp(path string) (json.RawMessage, error) {
	value := shape.Encode(in)
	for _, step := range strings.Split(path, ".")[1:] {
		value = childOf(value, step)
		if value == nil {
			return nil, fmt.Errorf("%s is not defined", path)
		}
	}
	return value, nil
}

// childOf returns an array's item or an object's member, or nil if there is none.
func childOf(value json.RawMessage, step string) json.RawMessage {
	var members map[string]json.RawMessage
	if err := json.Unmarshal(value, &members); err == nil {
		return members[step]
	}
	var items []json.RawMessage
	if err := json.Unmarshal(value, &items); err != nil {
		return nil
	}
	index, err := strconv.ParseUint(step, 10, 31)
	if err != nil || int(index) >= len(items) {
		return nil
	}
	return items[index]
}
