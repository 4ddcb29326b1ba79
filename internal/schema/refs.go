package schema

import (
	"fmt"
	"net/url"
	"strconv"
	"strings"
)

// maxNodes bounds the size of a schema with its references expanded. A few lines of
// references can expand to more than any machine could check.
const maxNodes = 5000

// checkSize refuses a schema that is too large once its references are expanded, or whose references cannot be followed.
func checkSize(root object) error {
	counter := nodeCounter{root: root}
	return counter.walk(root)
}

type nodeCounter struct {
	root  object
	nodes int
}

func (c *nodeCounter) walk(value any) error {
	c.nodes++
	if c.nodes > maxNodes {
		return fmt.Errorf("it refers to itself, or has over %d parts with each $ref written out", maxNodes)
	}
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			if err := c.walk(item); err != nil {
				return err
			}
		}
	case object:
		for key, member := range value {
			if err := c.walkMember(key, member); err != nil {
				return err
			}
		}
	}
	return nil
}

// walkMember treats any member that has a keyword's name and a string value as that keyword,
// wherever the member stands. That way it cannot miss a reference.
func (c *nodeCounter) walkMember(key string, member any) error {
	text, isString := member.(string)
	if !isString {
		return c.walk(member)
	}
	switch key {
	case "$ref":
		target, err := resolveRef(c.root, text)
		if err != nil {
			return err
		}
		return c.walk(target)
	case "$dynamicRef", "$recursiveRef", "$id", "$schema":
		return fmt.Errorf("it uses %s below its top, which this host does not allow", key)
	}
	return c.walk(member)
}

var pointerUnescaper = strings.NewReplacer("~1", "/", "~0", "~")

// resolveRef returns the part of the schema that a $ref points to.
func resolveRef(root object, ref string) (any, error) {
	pointer, err := url.PathUnescape(ref)
	steps := strings.Split(pointer, "/")
	if err != nil || steps[0] != "#" {
		return nil, fmt.Errorf("its $ref %.80q must point into the schema itself, as #/$defs/name does", ref)
	}
	var target any = root
	for _, step := range steps[1:] {
		items, _ := target.([]any)
		if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(items) {
			target = items[i]
			continue
		}
		members, _ := target.(object)
		target = members[pointerUnescaper.Replace(step)]
		if target == nil {
			return nil, fmt.Errorf("its $ref %.80q points to nothing", ref)
		}
	}
	return target, nil
}
