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

// Parse reads one mapping. Keys and dates stay text, and so do the values that
// isText picks by their path: 1.10 would become 1.1.
func Parse(text []byte, isText func(path []string) bool) (map[string]any, error) {
	var document yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(text))
	if err := decoder.Decode(&document); err != nil && !errors.Is(err, io.EOF) {
		if bytes.Contains(text, []byte("\t")) {
			err = fmt.Errorf("%w; the file has a tab, and YAML is indented with spaces", err)
		}
		return nil, err
	}
	for rest := any(nil); ; {
		if err := decoder.Decode(&rest); errors.Is(err, io.EOF) {
			break
		} else if err != nil || rest != nil {
			return nil, errors.New(`there is more after a line "---", which would not be read`)
		}
	}
	if err := keepAsWritten(&document, nil, isText); err != nil {
		return nil, err
	}
	values := map[string]any{}
	err := document.Decode(&values)
	return values, err
}

// padded matches the likes of a postal code, which YAML would read as octal.
var padded = regexp.MustCompile(`^0\d+$`)

func keepAsWritten(node *yaml.Node, path []string, isText func([]string) bool) (err error) {
	notJSON := node.Tag == "!!float" && strings.ContainsAny(node.Value, "nN") || // .nan and .inf
		(node.Tag == "!!int" || node.Tag == "!!float") && padded.MatchString(node.Value)
	if node.Kind == yaml.ScalarNode && (node.Tag == "!!timestamp" || notJSON || node.Tag != "!!null" && isText(path)) {
		node.Tag = "!!str"
	}
	for i := 0; i < len(node.Content) && err == nil; i++ {
		switch child := node.Content[i]; {
		case node.Kind != yaml.MappingNode:
			err = keepAsWritten(child, path, isText)
		case i%2 == 1:
			err = keepAsWritten(child, append(path, node.Content[i-1].Value), isText)
		case child.Kind == yaml.MappingNode:
			err = fmt.Errorf("line %d: %s starts with {{, and so needs quotes", child.Line, strings.Join(path, "."))
		case child.Kind == yaml.ScalarNode && child.Tag != "!!merge":
			child.Tag = "!!str"
		}
	}
	return err
}

// JSON writes what Parse has read.
func JSON(values any) ([]byte, error) {
	data, err := json.Marshal(values, json.Deterministic(true))
	if bad, ok := errors.AsType[*json.SemanticError](err); ok {
		return nil, fmt.Errorf("the value at %s is not one that JSON can hold", bad.JSONPointer)
	}
	return data, err
}
