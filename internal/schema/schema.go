// Package schema validates values against the JSON Schemas in manifests. Those schemas are untrusted,
// so a schema may not load other documents, and its size is bounded before it is used.
package schema

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// Schema is a compiled schema for a JSON object.
type Schema struct {
	compiled *jsonschema.Schema
	text     json.RawMessage
}

// AnyObject is the schema that applies when none is given.
const AnyObject = `{"type":"object"}`

// Compile compiles a schema. Empty text and null both mean AnyObject.
func Compile(text json.RawMessage) (*Schema, error) { return compile(text, false) }

// CompileDraft7 compiles a schema as draft 7, whichever draft it declares. That draft also validates "format".
func CompileDraft7(text json.RawMessage) (*Schema, error) { return compile(text, true) }

func compile(text json.RawMessage, draft7 bool) (*Schema, error) {
	if isAbsent(text) {
		text = []byte(AnyObject)
	}
	var root map[string]any
	if json.Unmarshal(text, &root) != nil {
		return nil, errors.New("it must be an object")
	}
	draft, _ := root["$schema"].(string)
	// With no ids, every reference is a plain JSON pointer, so the compiler and resolveRef agree on its target.
	delete(root, "$id")
	delete(root, "$schema")
	if err := checkSize(root); err != nil {
		return nil, err
	}
	const name = "urn:macp:schema"
	compiler := jsonschema.NewCompiler()
	if draft7 || strings.Contains(draft, "/draft-0") {
		compiler.DefaultDraft(jsonschema.Draft7)
	}
	compiler.UseLoader(jsonschema.SchemeURLLoader{}) // has no schemes, and so loads nothing
	if err := compiler.AddResource(name, root); err != nil {
		return nil, err
	}
	compiled, err := compiler.Compile(name)
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		return nil, explain("the schema", invalid.Err)
	}
	if err != nil {
		return nil, err
	}
	return &Schema{compiled, text}, nil
}

func isAbsent(text json.RawMessage) bool { return len(text) == 0 || string(text) == "null" }

// Text returns the schema as it was written.
func (s *Schema) Text() json.RawMessage { return s.text }

// Check validates a JSON value. An error refers to the value as subject.
func (s *Schema) Check(subject string, text json.RawMessage) error {
	// Numbers become floats: the exact value of 1e999999999 would take the host minutes.
	var value any
	if err := json.Unmarshal(text, &value); err != nil {
		return fmt.Errorf("%s holds a number that is out of range", subject)
	}
	return explain(subject, s.compiled.Validate(value))
}

var english = message.NewPrinter(language.English)

// explain reduces a validation error to its deepest cause, and names the value by its path.
func explain(subject string, err error) error {
	cause, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return err
	}
	for len(cause.Causes) > 0 {
		cause = slices.MinFunc(cause.Causes, func(a, b *jsonschema.ValidationError) int {
			deeperFirst := len(b.InstanceLocation) - len(a.InstanceLocation)
			return cmp.Or(deeperFirst, slices.Compare(a.InstanceLocation, b.InstanceLocation))
		})
	}
	path := strings.Join(append([]string{subject}, cause.InstanceLocation...), ".")
	return fmt.Errorf("%.300s: %.500s", path, cause.ErrorKind.LocalizedString(english))
}
