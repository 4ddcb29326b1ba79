// Package schema holds values to the JSON Schemas in manifests. A stranger wrote
// those, so a schema loads nothing, and its cost is bounded before it is used.
package schema

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"golang.org/x/text/language"
	"golang.org/x/text/message"
)

// maxNodes bounds a schema with its references written out. A few lines of them
// can stand for more than any machine could check.
const maxNodes = 5000

// Schema is for a JSON object.
type Schema struct {
	compiled *jsonschema.Schema
	text     json.RawMessage
}

// AnyObject stands for a schema that is left out.
const AnyObject = `{"type":"object"}`

// Compile takes no text, or null, for AnyObject.
func Compile(text json.RawMessage) (*Schema, error) { return compile(text, false) }

// CompileDraft7 is for a schema that is in that draft whatever it says, and so checks formats.
func CompileDraft7(text json.RawMessage) (*Schema, error) { return compile(text, true) }

func compile(text json.RawMessage, draft7 bool) (*Schema, error) {
	if len(text) == 0 || string(text) == "null" {
		text = []byte(AnyObject)
	}
	var root map[string]any
	if json.Unmarshal(text, &root) != nil {
		return nil, errors.New("it must be an object")
	}
	// With no ids, a reference means what its pointer says.
	draft, _ := root["$schema"].(string)
	delete(root, "$id")
	delete(root, "$schema")
	if err := (&measure{root: root}).walk(root); err != nil {
		return nil, err
	}
	const name = "urn:macp:schema"
	compiler := jsonschema.NewCompiler()
	if draft7 || strings.Contains(draft, "/draft-0") {
		compiler.DefaultDraft(jsonschema.Draft7)
	}
	compiler.UseLoader(jsonschema.SchemeURLLoader{})
	if err := compiler.AddResource(name, root); err != nil {
		return nil, err
	}
	compiled, err := compiler.Compile(name)
	if invalid, ok := errors.AsType[*jsonschema.SchemaValidationError](err); ok {
		err = explain("the schema", invalid.Err)
	}
	return &Schema{compiled, text}, err
}

// Text is the schema as it was written.
func (s *Schema) Text() json.RawMessage { return s.text }

type measure struct {
	root  map[string]any
	nodes int
}

// walk takes any member with such a key and a text for a keyword, wherever it stands, and so misses none.
func (m *measure) walk(value any) (err error) {
	if m.nodes++; m.nodes > maxNodes {
		return fmt.Errorf("it refers to itself, or has over %d parts with each $ref written out", maxNodes)
	}
	items, _ := value.([]any)
	for i := 0; i < len(items) && err == nil; i++ {
		err = m.walk(items[i])
	}
	members, _ := value.(map[string]any)
	for key, member := range members {
		text, keyword := member.(string)
		switch {
		case err != nil:
		case keyword && key == "$ref":
			if member, err = m.resolve(text); err == nil {
				err = m.walk(member)
			}
		case keyword && (key == "$dynamicRef" || key == "$recursiveRef" || key == "$id" || key == "$schema"):
			err = fmt.Errorf("it uses %s below its top, which this host does not allow", key)
		default:
			err = m.walk(member)
		}
	}
	return err
}

func (m *measure) resolve(ref string) (target any, err error) {
	pointer, err := url.PathUnescape(ref)
	steps := strings.Split(pointer, "/")
	if target = m.root; err != nil || steps[0] != "#" {
		return nil, fmt.Errorf("its $ref %.80q must point into the schema itself, as #/$defs/name does", ref)
	}
	for _, step := range steps[1:] {
		members, _ := target.(map[string]any)
		items, _ := target.([]any)
		if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(items) {
			target = items[i]
		} else if target = members[strings.NewReplacer("~1", "/", "~0", "~").Replace(step)]; target == nil {
			return nil, fmt.Errorf("its $ref %.80q points to nothing", ref)
		}
	}
	return target, nil
}

// Check names the value as subject in its error.
func (s *Schema) Check(subject string, text json.RawMessage) error {
	// Numbers become floats: the exact value of 1e999999999 would take the host minutes.
	var value any
	if err := json.Unmarshal(text, &value); err != nil {
		return fmt.Errorf("%s holds a number that is out of range", subject)
	}
	return explain(subject, s.compiled.Validate(value))
}

var english = message.NewPrinter(language.English)

// explain gives the first fault, by the path of its value.
func explain(subject string, err error) error {
	fault, ok := errors.AsType[*jsonschema.ValidationError](err)
	if !ok {
		return err
	}
	for len(fault.Causes) > 0 {
		fault = slices.MinFunc(fault.Causes, func(a, b *jsonschema.ValidationError) int {
			return cmp.Or(len(b.InstanceLocation)-len(a.InstanceLocation), slices.Compare(a.InstanceLocation, b.InstanceLocation))
		})
	}
	return fmt.Errorf("%.300s: %.500s", strings.Join(append([]string{subject}, fault.InstanceLocation...), "."), fault.ErrorKind.LocalizedString(english))
}

// WithDefaults fills in the properties that are absent or null, at any depth of objects.
func (s *Schema) WithDefaults(text json.RawMessage) json.RawMessage { return fill(s.compiled, text) }

// fill returns nil for an absent value with nothing to put in it.
func fill(s *jsonschema.Schema, text json.RawMessage) json.RawMessage {
	absent := len(text) == 0 || string(text) == "null"
	if absent && s.Default != nil {
		text, _ = json.Marshal(*s.Default)
		absent = false
	}
	if s.Ref != nil {
		return fill(s.Ref, text)
	}
	members := map[string]json.RawMessage{}
	if len(s.Properties) == 0 || !absent && (text[0] != '{' || json.Unmarshal(text, &members) != nil) {
		return text
	}
	for name, property := range s.Properties {
		// An optional object that needs more than defaults stays absent.
		if _, given := members[name]; given || property.Default != nil || len(property.Required) == 0 {
			if filled := fill(property, members[name]); filled != nil {
				members[name] = filled
			}
		}
	}
	if absent && len(members) == 0 {
		return text
	}
	text, _ = json.Marshal(members)
	return text
}
