package packs

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/macp-host/macp-host/host/internal/runs"
	"github.com/macp-host/macp-host/internal/schema"
	"github.com/macp-host/macp-host/internal/shape"
)

// inputs stay JSON text, so that no number loses a digit.
type inputs map[string]json.RawMessage

// outline is the top level of a schema.
type outline struct {
	Properties map[string]struct {
		Type    json.RawMessage
		Default json.RawMessage
		Enum    []any
	}
	AdditionalProperties json.RawMessage
}

// settleInputs lays the caller's over a template's defaults and the schema's, and checks them.
func settleInputs(s *file[scenario], defaults map[string]json.RawMessage, choice Choice) (inputs, error) {
	text := s.content.Spec.Inputs.Schema
	checker, err := schema.CompileDraft7(text)
	if err != nil {
		return nil, broken(s.path, fmt.Errorf("spec.inputs.schema: %w", err))
	}
	var top outline
	_ = json.Unmarshal(text, &top) // a property whose schema is true or false has no type and no default
	in := inputs{}
	for key, property := range top.Properties {
		if property.Default != nil {
			in[key] = property.Default
		}
	}
	maps.Copy(in, defaults)
	var given inputs
	if len(choice.Inputs) > 0 && json.Unmarshal(choice.Inputs, &given) != nil {
		return nil, runs.Errorf(runs.ValidationError, "inputs must be an object")
	}
	maps.Copy(in, given)
	for key, typed := range choice.Typed {
		property, known := top.Properties[key]
		if !known && len(top.Properties) > 0 && top.AdditionalProperties == nil {
			return nil, notFound(runs.ValidationError, "input", key, top.Properties)
		}
		isText := bytes.Contains(property.Type, []byte(`"string"`)) || slices.Contains(property.Enum, any(typed))
		if in[key] = []byte(strings.TrimSpace(typed)); isText || !jsontext.Value(typed).IsValid() {
			in[key] = shape.Encode(typed)
		}
	}
	if err := checker.Check("inputs", shape.Encode(in)); err != nil {
		return nil, runs.Errorf(runs.ValidationError, "%v", err)
	}
	return in, nil
}

var placeholder = regexp.MustCompile(`\{\{\s*(inputs(?:\.[A-Za-z0-9_.-]+)?)\s*\}\}`)

func (in inputs) fillEach(field string, template map[string]json.RawMessage) (map[string]any, error) {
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

// fill substitutes once in each string value, so that an input which looks like a placeholder stays text.
func (in inputs) fill(template json.RawMessage) (filled json.RawMessage, err error) {
	var (
		text    string
		items   []json.RawMessage
		members map[string]json.RawMessage
	)
	switch {
	case len(template) == 0:
		return []byte("null"), nil
	case template[0] == '"' && json.Unmarshal(template, &text) == nil:
		return in.fillText(text)
	case template[0] == '[' && json.Unmarshal(template, &items) == nil:
		for i := 0; i < len(items) && err == nil; i++ {
			items[i], err = in.fill(items[i])
		}
		return shape.Encode(items), err
	case template[0] == '{' && json.Unmarshal(template, &members) == nil:
		for key := range members {
			if members[key], err = in.fill(members[key]); err != nil {
				return nil, err
			}
		}
		return shape.Encode(members), nil
	}
	return template, nil
}

func (in inputs) fillText(text string) (filled json.RawMessage, err error) {
	if only := placeholder.FindStringSubmatch(text); only != nil && only[0] == text {
		return in.lookUp(only[1])
	}
	text = placeholder.ReplaceAllStringFunc(text, func(match string) string {
		value, undefined := in.lookUp(placeholder.FindStringSubmatch(match)[1])
		spliced := string(value)
		err, _ = cmp.Or(err, undefined), json.Unmarshal(value, &spliced) // a string loses its quotes
		return spliced
	})
	return shape.Encode(text), err
}

func (in inputs) lookUp(path string) (json.RawMessage, error) {
	value := shape.Encode(in)
	for _, step := range strings.Split(path, ".")[1:] {
		var members map[string]json.RawMessage
		var items []json.RawMessage
		if i, err := strconv.ParseUint(step, 10, 31); err == nil && json.Unmarshal(value, &items) == nil && int(i) < len(items) {
			value = items[i]
		} else if json.Unmarshal(value, &members) == nil && members[step] != nil {
			value = members[step]
		} else {
			return nil, fmt.Errorf("%s is not defined", path)
		}
	}
	return value, nil
}
