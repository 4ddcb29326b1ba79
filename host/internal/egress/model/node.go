package model

import (
	"bytes"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/macp-host/macp-host/internal/shape"
)

// lenient accepts what providers accept, such as half of a surrogate pair in a text that was cut.
var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

// node is a JSON value that is parsed only as deep as it is read. An edit returns a new node, and keeps the order of
// the members and the bytes of all that it does not touch. A nil node is a missing value. One goroutine uses a node.
type node struct {
	kind jsontext.Kind
	// raw is nil for an edited object or array, until it is encoded.
	raw []byte
	// names is for an object, and has the name of each child.
	names    []string
	children []*node
	parsed   bool
	// added marks an entry of a prompt that the host has made.
	added bool
}

// parse returns nil for anything but JSON.
func parse(data []byte) *node {
	data = bytes.TrimSpace(data)
	if !jsontext.Value(data).IsValid(lenient) {
		return nil
	}
	return &node{kind: jsontext.Value(data).Kind(), raw: data}
}

func quote(text string) *node { return &node{kind: '"', raw: shape.Encode(text)} }

func array(items ...*node) *node { return &node{kind: '[', children: items, parsed: true} }

// object takes names and values in turn. A value is a string or a node.
func object(pairs ...any) *node {
	n := &node{kind: '{', parsed: true}
	for pair := range slices.Chunk(pairs, 2) {
		value, isNode := pair[1].(*node)
		if !isNode {
			value = quote(pair[1].(string))
		}
		n.names = append(n.names, pair[0].(string))
		n.children = append(n.children, value)
	}
	return n
}

func (n *node) is(kind jsontext.Kind) bool { return n != nil && n.kind == kind }

func (n *node) exists() bool { return n != nil && n.kind != 'n' }

// split finds the children of an object or an array. It ignores errors, since parse has checked the text.
func (n *node) split() {
	if n.parsed {
		return
	}
	n.parsed = true
	decoder := jsontext.NewDecoder(bytes.NewBuffer(n.raw), lenient)
	_, _ = decoder.ReadToken()
	for !slices.Contains([]jsontext.Kind{'}', ']', 0}, decoder.PeekKind()) {
		if n.kind == '{' {
			name, _ := decoder.ReadToken()
			n.names = append(n.names, name.String())
		}
		value, _ := decoder.ReadValue()
		end := int(decoder.InputOffset())
		n.children = append(n.children, &node{kind: value.Kind(), raw: n.raw[end-len(value) : end : end]})
	}
}

// items returns the elements of an array. The caller must not change the slice.
func (n *node) items() []*node {
	if !n.is('[') {
		return nil
	}
	n.split()
	return slices.Clip(n.children)
}

// find returns the position of the child with a name or an index, or -1.
func (n *node) find(key any) int {
	name, isName := key.(string)
	if isName && n.is('{') {
		n.split()
		return slices.Index(n.names, name)
	}
	if !isName && key.(int) < len(n.items()) {
		return key.(int)
	}
	return -1
}

// get follows a path of names and indexes.
func (n *node) get(path ...any) *node {
	for _, key := range path {
		i := n.find(key)
		if i < 0 {
			return nil
		}
		n = n.children[i]
	}
	return n
}

// text returns the string at a path, or "".
func (n *node) text(path ...any) string {
	n = n.get(path...)
	if !n.is('"') {
		return ""
	}
	text, _ := jsontext.AppendUnquote(nil, n.raw) // invalid UTF-8 is replaced
	return string(text)
}

// count returns the whole number at a path, or 0.
func (n *node) count(path ...any) int64 {
	number, _ := strconv.ParseInt(string(n.get(path...).encode()), 10, 64)
	return max(number, 0)
}

// with returns a copy that has a value at a path. A nil value removes what is there.
func (n *node) with(value *node, path ...any) *node {
	if len(path) == 0 {
		return value
	}
	i := n.find(path[0])
	if i < 0 && value == nil {
		return n
	}
	if i < 0 && !n.is('{') {
		n = object()
	}
	edited := &node{kind: n.kind, names: slices.Clone(n.names), children: slices.Clone(n.children), parsed: true, added: n.added}
	child := n.get(path[0]).with(value, path[1:]...)
	switch {
	case i < 0:
		edited.names = append(edited.names, path[0].(string))
		edited.children = append(edited.children, child)
	case child == nil:
		edited.names = slices.Delete(edited.names, i, i+1)
		edited.children = slices.Delete(edited.children, i, i+1)
	default:
		edited.children[i] = child
	}
	return edited
}

// withItems is with for an array. It returns the node itself if the array has those items already.
func (n *node) withItems(items []*node, path ...any) *node {
	if slices.Equal(items, n.get(path...).items()) {
		return n
	}
	return n.with(array(items...), path...)
}

func (n *node) encode() []byte {
	if n == nil {
		return nil
	}
	if n.raw != nil {
		return n.raw
	}
	ends := "[]"
	if n.kind == '{' {
		ends = "{}"
	}
	out := []byte{ends[0]}
	for i, child := range n.children {
		if i > 0 {
			out = append(out, ',')
		}
		if n.kind == '{' {
			out = append(append(out, shape.Encode(n.names[i])...), ':')
		}
		out = append(out, child.encode()...)
	}
	out = append(out, ends[1])
	n.raw = out
	return out
}

// isBlank reports whether a content is missing, an empty string or an empty list.
func isBlank(content *node) bool {
	return !content.exists() || string(content.encode()) == `""` || (content.is('[') && len(content.items()) == 0)
}

// joinText returns the text of a content, which is a string or a list of parts.
func joinText(content *node) string {
	var joined strings.Builder
	joined.WriteString(content.text())
	for _, part := range content.items() {
		joined.WriteString(part.text("text"))
	}
	return joined.String()
}

// edit applies a change to each node, and leaves out those for which it returns nil.
func edit(nodes []*node, change func(*node) *node) []*node {
	edited := make([]*node, 0, len(nodes))
	for _, n := range nodes {
		if changed := change(n); changed != nil {
			edited = append(edited, changed)
		}
	}
	return edited
}
