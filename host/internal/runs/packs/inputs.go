package packs

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/macp-host/macp-host/host/internal/runs"
	"github.com/macp-host/macp-host/internal/schema"
	"github.com/macp-host/macp-host/internal/shape"
)

// inputs holds a scenario's inputs by name. The values stay JSON text, so that no number loses a digit.
type inputs map[string]json.RawMessage

// schemaOutline is the top level of the JSON Schema of a scenario's inputs.
type schemaOutline struct {
	Properties map[string]struct {
		Type    json.RawMessage
		Default json.RawMessage
		Enum    []any
	}
	AdditionalProperties json.RawMessage
}

// resolveInputs merges the schema's defaults, a template's defaults and the caller's inputs, of which the later win.
// It validates the result against the schema.
func resolveInputs(s *file[scenario], templateDefaults inputs, choice Choice) (inputs, error) {
	schemaText := s.content.Spec.Inputs.Schema
	checker, err := schema.CompileDraft7(schemaText)
	if err != nil {
		return nil, invalidFile(s.path, fmt.Errorf("spec.inputs.schema: %w", err))
	}
	var outline schemaOutline
	_ = json.Unmarshal(schemaText, &outline) // a property whose schema is true or false has no type and no default

	in := inputs{}
	for key, property := range outline.Properties {
		if property.Default != nil {
			in[key] = property.Default
		}
	}
	maps.Copy(in, templateDefaults)
	if len(choice.Inputs) > 0 {
		var given inputs
		if err := json.Unmarshal(choice.Inputs, &given); err != nil {
			return nil, runs.Errorf(runs.ValidationError, "inputs must be an object")
		}
		maps.Copy(in, given)
	}
	for key, text := range choice.Arguments {
		in[key], err = outline.parseArgument(key, text)
		if err != nil {
			return nil, err
		}
	}
	if err := checker.Check("inputs", shape.Encode(in)); err != nil {
		return nil, runs.Errorf(runs.ValidationError, "%v", err)
	}
	return in, nil
}

// parseArgument converts an input from the command line to JSON.
// The value is a string if the schema allows one, or if the text is not valid JSON.
func (o *schemaOutline) parseArgument(key, text string) (json.RawMessage, error) {
	property, known := o.Properties[key]
	if !known && len(o.Properties) > 0 && o.AdditionalProperties == nil {
		return nil, notFound(runs.ValidationError, "input", key, o.Properties)
	}
	allowsString := bytes.Contains(property.Type, []byte(`"string"`)) || slices.Contains(property.Enum, any(text))
	if allowsString || !jsontext.Value(text).IsValid() {
		return shape.Encode(text), nil
	}
	return []byte(strings.TrimSpace(text)), nil
}
