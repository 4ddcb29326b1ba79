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

// document is JSON with comments, being edited. Its first error sticks.
type document struct {
	root        hujson.Value
	indent, eol string
	changed     bool
	err         error
}

func inJSON(changes ...func(*document)) func([]byte) ([]byte, error) {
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

func parse(text []byte) (d *document, err error) {
	d = &document{indent: "  ", eol: lineEnding(text)}
	ended := endLine(text, d.eol) // or a last comment would not parse
	if d.root, err = hujson.Parse(ended); err != nil {
		// Editors make files that are empty, or hold only a comment.
		var blank error
		if d.root, blank = hujson.Parse(slices.Concat(ended, []byte("{}"+d.eol))); blank != nil {
			return nil, fmt.Errorf("it is not valid JSON: %s", strings.TrimPrefix(err.Error(), "hujson: "))
		}
	}
	object, ok := d.root.Value.(*hujson.Object)
	if !ok {
		return nil, errors.New("it must hold a JSON object")
	}
	if len(object.Members) > 0 {
		before := string(object.Members[0].Name.BeforeExtra)
		if i := strings.LastIndexByte(before, '\n'); i >= 0 && strings.TrimSpace(before[i:]) == "" {
			d.indent = cmp.Or(before[i+1:], d.indent)
		}
	}
	return d, nil
}

// member finds the last of that name, which is the one that counts.
func member(parent *hujson.Value, key string) *hujson.Value {
	if object, ok := parent.Value.(*hujson.Object); ok {
		for i, m := range slices.Backward(object.Members) {
			if m.Name.Value.(hujson.Literal).String() == key {
				return &object.Members[i].Value
			}
		}
	}
	return nil
}

func (d *document) find(path []string) *hujson.Value {
	at := &d.root
	for i := 0; i < len(path) && at != nil; i++ {
		at = member(at, path[i])
	}
	return at
}

// get is nil for what is missing or null.
func (d *document) get(path ...string) (value any) {
	if at := d.find(path); at != nil {
		plain := at.Clone()
		plain.Standardize()
		_ = json.Unmarshal(plain.Pack(), &value)
	}
	return value
}

func (d *document) setDefault(value any, path ...string) {
	if d.get(path...) == nil {
		d.set(value, path...)
	}
}

func (d *document) set(value any, path ...string) {
	var want any
	text := shape.Encode(value)
	if _ = json.Unmarshal(text, &want); d.err != nil || reflect.DeepEqual(want, d.get(path...)) {
		return
	}
	at := &d.root
	for depth, key := range path {
		if at.Value.Kind() == 'n' {
			at.Value = &hujson.Object{}
		}
		object, ok := at.Value.(*hujson.Object)
		if !ok {
			d.err = fmt.Errorf("its %s must be an object", strings.Join(path[:depth], "."))
			return
		}
		if member(at, key) == nil {
			added := hujson.ObjectMember{
				Name:  hujson.Value{BeforeExtra: d.newLine(&object.AfterExtra, depth), Value: hujson.String(key)},
				Value: hujson.Value{BeforeExtra: hujson.Extra(" "), Value: hujson.Literal("null")},
			}
			if n := len(object.Members); n > 0 && object.Members[n-1].Value.AfterExtra != nil {
				added.Value.AfterExtra = hujson.Extra{} // the trailing comma
			}
			object.Members = append(object.Members, added)
		}
		at = member(at, key)
	}
	parsed, _ := hujson.Parse(text)
	if list, ok := parsed.Value.(*hujson.Array); ok {
		for i := 1; i < len(list.Elements); i++ {
			list.Elements[i].BeforeExtra = hujson.Extra(" ")
		}
	}
	at.Value, d.changed = parsed.Value, true
}

// newLine makes room for an item before a closing bracket. The comments there stay with what they follow.
func (d *document) newLine(closing *hujson.Extra, depth int) hujson.Extra {
	comments := bytes.TrimRight(*closing, " \t\r\n")
	*closing = hujson.Extra(d.eol + strings.Repeat(d.indent, depth))
	return slices.Concat(comments, *closing, []byte(d.indent))
}

// include adds to a list of strings, or to a string that stands for one.
func (d *document) include(item string, path ...string) {
	switch old := d.get(path...).(type) {
	case nil:
		d.set([]string{item}, path...)
	case string:
		if old != item {
			d.set([]string{old, item}, path...)
		}
	case []any:
		if slices.Contains(old, any(item)) {
			return
		}
		list, added := d.find(path).Value.(*hujson.Array), hujson.Value{Value: hujson.String(item)}
		if bytes.Contains(list.AfterExtra, []byte("\n")) {
			added.BeforeExtra = d.newLine(&list.AfterExtra, len(path))
		} else if len(old) > 0 {
			added.BeforeExtra = hujson.Extra(" ")
		}
		list.Elements, d.changed = append(list.Elements, added), true
	default:
		d.err = cmp.Or(d.err, fmt.Errorf("its %s must be a list of strings", strings.Join(path, ".")))
	}
}

// replaceStart puts words in place of a list's first n items. The rest, and every comment, stay.
func (d *document) replaceStart(n int, words []string, path ...string) {
	old, _ := d.get(path...).([]any)
	if len(old) == 0 {
		d.set(words, path...)
		return
	} else if bytes.Equal(shape.Encode(old[:n]), shape.Encode(words)) {
		return
	}
	list := d.find(path).Value.(*hujson.Array)
	lead, between := list.Elements[0].BeforeExtra, hujson.Extra(" ")
	if i := bytes.LastIndexByte(lead, '\n'); i >= 0 {
		between = slices.Concat([]byte(d.eol), lead[i+1:len(lead)-len(bytes.TrimLeft(lead[i+1:], " \t"))])
	}
	if n == 0 {
		list.Elements[0].BeforeExtra = between
	}
	for i, item := range list.Elements[:n] {
		for j, extra := range []hujson.Extra{item.BeforeExtra, item.AfterExtra} {
			if i+j > 0 && len(bytes.TrimSpace(extra)) > 0 {
				lead = slices.Concat(lead, bytes.TrimLeft(extra, " \t\r\n"))
			}
		}
	}
	var start []hujson.Value
	for _, word := range words {
		start, lead = append(start, hujson.Value{BeforeExtra: lead, Value: hujson.String(word)}), between
	}
	list.Elements, d.changed = append(start, list.Elements[n:]...), true
}
