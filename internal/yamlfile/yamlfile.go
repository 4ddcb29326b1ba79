// Package yamlfile reads YAML that stands for JSON.
package yamlfile

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"github.com/go-json-experiment/json"
	"go.yaml.in/yaml/v3"
)

// Parse reads one mapping. Keys and dates stay text, and so do the values whose
// path isText selects. A version such as 1.10 would otherwise become the number 1.1.
func Parse(text []byte, isText func(path []string) bool) (map[string]any, error) {
	var document yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	if err := decoder.Decode(&document); err != nil && !errors.Is(err, io.EOF) {
		if bytes.Contains(text, []byte("\t")) {
			err = fmt.Errorf("%w; the file has a tab, and YAML is indented with spaces", err)
		}
		return nil, err
	}
	if hasMoreDocuments(decoder) {
		return nil, errors.New(`there is more after a line "---", which would not be read`)
	}
	if err := keepAsWritten(&document, nil, isText); err != nil {
		return nil, err
	}
	values := map[string]any{}
	err := document.Decode(&values)
	return values, err
}

// hasMoreDocuments reports whether the rest of the input has anything but empty documents.
func hasMoreDocuments(decoder *yaml.Decoder) bool {
	for {
		var document any
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return false
		}
		if err != nil || document != nil {
			return true
		}
	}
}

// keepAsWritten retags as strings the scalars, at or below node, that must stay text.
func keepAsWritten(node *yaml.Node, path []string, isText func([]string) bool) error {
	if node.Kind == yaml.ScalarNode && node.Tag != "!!null" && (changesInJSON(node) || isText(path)) {
		node.Tag = "!!str"
	}
	for i, child := range node.Content {
		var err error
		switch {
		case node.Kind != yaml.MappingNode:
			err = keepAsWritten(child, path, isText)
		case i%2 == 0: // a mapping's content alternates between keys and values
			err = keepKeyAsWritten(child, path)
		default:
			key := node.Content[i-1].Value
			err = keepAsWritten(child, append(path, key), isText)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func keepKeyAsWritten(key *yaml.Node, path []string) error {
	// YAML reads an unquoted {{template}} as a mapping whose key is a mapping.
	if key.Kind == yaml.MappingNode {
		return fmt.Errorf("line %d: %s starts with {{, and so needs quotes", key.Line, strings.Join(path, "."))
	}
	if key.Kind == yaml.ScalarNode && key.Tag != "!!merge" {
		key.Tag = "!!str"
	}
	return nil
}

// zeroPadded matches a number such as a postal code, which YAML would read as octal.
var zeroPadded = regexp.MustCompile(`^0\d+$`)

// changesInJSON reports whether JSON cannot hold a scalar as it was written.
func changesInJSON(scalar *yaml.Node) bool {
	switch scalar.Tag {
	case "!!timestamp":
		return true
	case "!!int":
		return zeroPadded.MatchString(scalar.Value)
	case "!!float":
		isNaNOrInf := strings.ContainsAny(scalar.Value, "nN")
		return isNaNOrInf || zeroPadded.MatchString(scalar.Value)
	}
	return false
}

// JSON encodes values that Parse has read.
func JSON(values any) ([]byte, error) {
	data, err := json.Marshal(values, json.Deterministic(true))
	if bad, ok := errors.AsType[*json.SemanticError](err); ok {
		return nil, fmt.Errorf("the value at %s is not one that JSON can hold", bad.JSONPointer)
	}
	return data, err
}
