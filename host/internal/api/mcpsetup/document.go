package mcpsetup

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/tailscale/hujson"

	"github.com/macp-host/macp-host/internal/shape"
)

// document is a JSON file, perhaps with comments, that is being edited. Edits keep the file's comments and layout.
type document struct {
	root        hujson.Value
	indent, eol string
	changed     bool
	// err is the first error that an edit met.
	err error
}

// editJSON returns a function that applies changes to a JSON text. If nothing changes, the text stays byte for byte.
func editJSON(changes ...func(*document)) func([]byte) ([]byte, error) {
	return func(text []byte) ([]byte, error) {
		d, err := parse(text)
		if err != nil {
			return nil, err
		}
		for _, change := range changes {
			change(d)
		}
		if !d.changed {
			return text, d.err
		}
		return d.root.Pack(), d.err
	}
}

func parse(text []byte) (*document, error) {
	eol := lineEnding(text)
	root, err := parseOrEmpty(endLine(text, eol), eol) // a last comment does not parse without a line ending
	if err != nil {
		return nil, fmt.Errorf("it is not valid JSON: %s", strings.TrimPrefix(err.Error(), "hujson: "))
	}
	object, ok := root.Value.(*hujson.Object)
	if !ok {
		return nil, errors.New("it must hold a JSON object")
	}
	return &document{root: root, indent: cmp.Or(indentOf(object), "  "), eol: eol}, nil
}

// parseOrEmpty treats a text that is empty or holds only comments as an empty object. Editors create such files.
func parseOrEmpty(text []byte, eol string) (hujson.Value, error) {
	root, err := hujson.Parse(text)
	if err == nil {
		return root, nil
	}
	if empty, retryErr := hujson.Parse(slices.Concat(text, []byte("{}"+eol))); retryErr == nil {
		return empty, nil
	}
	return root, err
}

// indentOf returns the indentation of an object's first member, or "" if that member does not start a line.
func indentOf(object *hujson.Object) string {
	if len(object.Members) == 0 {
		return ""
	}
	before := string(object.Members[0].Name.BeforeExtra)
	newline := strings.LastIndexByte(before, '\n')
	if newline < 0 || strings.TrimSpace(before[newline:]) != "" {
		return ""
	}
	return before[newline+1:]
}

// member returns the value of an object's member, or nil. If the key is repeated, the last member counts.
func member(parent *hujson.Value, key string) *hujson.Value {
	object, ok := parent.Value.(*hujson.Object)
	if !ok {
		return nil
	}
	for i, m := range slices.Backward(object.Members) {
		if m.Name.Value.(hujson.Literal).String() == key {
			return &object.Members[i].Value
		}
	}
	return nil
}

// find returns the node at a path of keys, or nil.
func (d *document) find(path []string) *hujson.Value {
	node := &d.root
	for _, key := range path {
		node = member(node, key)
		if node == nil {
			return nil
		}
	}
	return node
}

// get returns the decoded value at a path, or nil if the value is missing or null.
func (d *document) get(path ...string) any {
	node := d.find(path)
	if node == nil {
		return nil
	}
	plain := node.Clone()
	plain.Standardize()
	return decode(plain.Pack())
}

// decode decodes a text that is known to be valid JSON.
func decode(text []byte) (value any) {
	_ = json.Unmarshal(text, &value)
	return value
}

// setDefault sets the value at a path unless there is already a value.
func (d *document) setDefault(value any, path ...string) {
	if d.get(path...) == nil {
		d.set(value, path...)
	}
}

// set replaces the value at a path, unless an equal value is already there.
func (d *document) set(value any, path ...string) {
	text := shape.Encode(value)
	if d.err != nil || reflect.DeepEqual(decode(text), d.get(path...)) {
		return
	}
	node, err := d.findOrCreate(path)
	if err != nil {
		d.err = err
		return
	}
	parsed, _ := hujson.Parse(text) // the text was just encoded
	if list, ok := parsed.Value.(*hujson.Array); ok {
		for i := 1; i < len(list.Elements); i++ {
			list.Elements[i].BeforeExtra = hujson.Extra(" ")
		}
	}
	node.Value = parsed.Value
	d.changed = true
}

// findOrCreate returns the node at a path, and creates any objects and members that are missing on the way.
func (d *document) findOrCreate(path []string) (*hujson.Value, error) {
	node := &d.root
	for depth, key := range path {
		if node.Value.Kind() == 'n' {
			node.Value = &hujson.Object{}
		}
		object, ok := node.Value.(*hujson.Object)
		if !ok {
			return nil, fmt.Errorf("its %s must be an object", strings.Join(path[:depth], "."))
		}
		if member(node, key) == nil {
			d.appendMember(object, key, depth)
		}
		node = member(node, key)
	}
	return node, nil
}

// appendMember adds a null member on a line of its own.
func (d *document) appendMember(object *hujson.Object, key string, depth int) {
	added := hujson.ObjectMember{
		Name:  hujson.Value{BeforeExtra: d.newLine(&object.AfterExtra, depth), Value: hujson.String(key)},
		Value: hujson.Value{BeforeExtra: hujson.Extra(" "), Value: hujson.Literal("null")},
	}
	// In hujson, a last value whose AfterExtra is not nil has a trailing comma. Keep that style.
	if n := len(object.Members); n > 0 && object.Members[n-1].Value.AfterExtra != nil {
		added.Value.AfterExtra = hujson.Extra{}
	}
	object.Members = append(object.Members, added)
}

// newLine opens a line for a new item before a closing bracket, and returns the text to put before the item.
// Any comments before the bracket move into that text, so that they stay with the item that they follow.
func (d *document) newLine(beforeClosing *hujson.Extra, depth int) hujson.Extra {
	comments := bytes.TrimRight(*beforeClosing, whitespace)
	*beforeClosing = hujson.Extra(d.eol + strings.Repeat(d.indent, depth))
	return slices.Concat(comments, *beforeClosing, []byte(d.indent))
}

const whitespace = " \t\r\n"

// include adds an item to the list of strings at a path, unless the list has it. A lone string counts as a list of one.
func (d *document) include(item string, path ...string) {
	switch old := d.get(path...).(type) {
	case nil:
		d.set([]string{item}, path...)
	case string:
		if old != item {
			d.set([]string{old, item}, path...)
		}
	case []any:
		if !slices.Contains(old, any(item)) {
			d.appendItem(d.find(path).Value.(*hujson.Array), item, len(path))
		}
	default:
		if d.err == nil {
			d.err = fmt.Errorf("its %s must be a list of strings", strings.Join(path, "."))
		}
	}
}

// appendItem adds a string to a list. The string gets its own line if the list's closing bracket has one.
func (d *document) appendItem(list *hujson.Array, item string, depth int) {
	added := hujson.Value{Value: hujson.String(item)}
	if bytes.Contains(list.AfterExtra, []byte("\n")) {
		added.BeforeExtra = d.newLine(&list.AfterExtra, depth)
	} else if len(list.Elements) > 0 {
		added.BeforeExtra = hujson.Extra(" ")
	}
	list.Elements = append(list.Elements, added)
	d.changed = true
}

// replaceStart replaces the first n items of the list at a path with words. It keeps the other items and every comment.
func (d *document) replaceStart(n int, words []string, path ...string) {
	old, _ := d.get(path...).([]any)
	if len(old) == 0 {
		d.set(words, path...)
		return
	}
	if bytes.Equal(shape.Encode(old[:n]), shape.Encode(words)) {
		return
	}
	list := d.find(path).Value.(*hujson.Array)
	opening := list.Elements[0].BeforeExtra
	separator := d.separatorLike(opening)
	start := make([]hujson.Value, len(words))
	for i, word := range words {
		start[i] = hujson.Value{BeforeExtra: separator, Value: hujson.String(word)}
	}
	// The first word takes over what preceded the first item, and the comments of the items that are replaced.
	list.Elements[0].BeforeExtra = separator
	start[0].BeforeExtra = slices.Concat(opening, commentsOf(list.Elements[:n]))
	list.Elements = append(start, list.Elements[n:]...)
	d.changed = true
}

// separatorLike returns what to put between the items of a list, given the text before its first item:
// a new line with the same indentation if that item starts a line, or else a space.
func (d *document) separatorLike(opening hujson.Extra) hujson.Extra {
	newline := bytes.LastIndexByte(opening, '\n')
	if newline < 0 {
		return hujson.Extra(" ")
	}
	lastLine := opening[newline+1:]
	indentLength := len(lastLine) - len(bytes.TrimLeft(lastLine, " \t"))
	return slices.Concat([]byte(d.eol), lastLine[:indentLength])
}

// commentsOf returns the comments before and after the items, joined.
func commentsOf(items []hujson.Value) (comments hujson.Extra) {
	for _, item := range items {
		comments = append(comments, bytes.TrimLeft(item.BeforeExtra, whitespace)...)
		comments = append(comments, bytes.TrimLeft(item.AfterExtra, whitespace)...)
	}
	return comments
}
