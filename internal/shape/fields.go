// Package shape reads JSON into structs and validates them against their "check" tags.
// Operations, plugin output, manifests and configuration all pass through it,
// so each reports a mistake the same way: by the path of the field.
//
// A tag is a comma-separated list of:
//
//	required     present, and for a string not empty
//	present      in JSON it must be there, but may be empty
//	nonblank     if present, a string holds more than white space
//	min=N,max=N  the range of a number, or the bytes in a string or raw JSON
//	items=N      the most items in a list or a map; in a list, other rules apply to each item
//	enum=a|b     the allowed strings
//	default=V    the value of an absent field
//	name         1 to 256 bytes with no control characters
//	slug         a name made of a-z, 0-9, - and _
//	uuid         a UUID in lower case
package shape

import (
	"fmt"
	"reflect"
	"strconv"
	"strings"
	"sync"
)

// MaxNameBytes bounds an id, a channel's name and the like.
const MaxNameBytes = 256

// Field is a struct field with its tags parsed.
type Field struct {
	reflect.StructField
	// Key is the field's name in JSON.
	Key string
	// Omitted reports whether a zero value is left out of JSON.
	Omitted bool
	Rule
}

// Rule is a parsed "check" tag.
type Rule struct {
	Required bool
	// MayBeEmpty relaxes Required for a string.
	MayBeEmpty bool
	Nonblank   bool
	Min, Max   *int64
	Items      int
	Enum       []string
	Default    string
	// Format is "name", "slug", "uuid" or empty.
	Format string
}

var fieldCache sync.Map // reflect.Type → []Field

// Fields returns the JSON fields of a struct type, with embedded structs
// flattened. It panics on a malformed tag.
func Fields(t reflect.Type) []Field {
	if cached, ok := fieldCache.Load(t); ok {
		return cached.([]Field)
	}
	var fields []Field
	for _, f := range reflect.VisibleFields(t) {
		key, options, _ := strings.Cut(f.Tag.Get("json"), ",")
		if key != "" && key != "-" {
			fields = append(fields, Field{
				StructField: f,
				Key:         key,
				Omitted:     options == "omitzero",
				Rule:        parseRule(f.Tag.Get("check")),
			})
		}
	}
	fieldCache.Store(t, fields)
	return fields
}

func parseRule(tag string) (r Rule) {
	number := func(s string) *int64 {
		n, err := strconv.ParseInt(s, 10, 64)
		if err != nil {
			panic(fmt.Sprintf("check tag %q: %v", tag, err))
		}
		return &n
	}
	for part := range strings.SplitSeq(tag, ",") {
		switch key, value, _ := strings.Cut(part, "="); key {
		case "":
		case "required":
			r.Required = true
		case "present":
			r.Required = true
			r.MayBeEmpty = true
		case "nonblank":
			r.Nonblank = true
		case "min":
			r.Min = number(value)
		case "max":
			r.Max = number(value)
		case "items":
			r.Items = int(*number(value))
		case "enum":
			r.Enum = strings.Split(value, "|")
		case "default":
			r.Default = value
		case "name", "slug":
			r.Format = key
			r.Min = new(int64(1))
			r.Max = new(int64(MaxNameBytes))
		case "uuid":
			r.Format = key
		default:
			panic(fmt.Sprintf("check tag %q: unknown rule %q", tag, key))
		}
	}
	return r
}

// setDefault gives v the rule's default, if it has one.
func (r *Rule) setDefault(v reflect.Value) {
	if r.Default == "" {
		return
	}
	if v.Kind() == reflect.Pointer {
		v.Set(reflect.New(v.Type().Elem()))
		v = v.Elem()
	}
	switch v.Kind() {
	case reflect.String:
		v.SetString(r.Default)
	case reflect.Bool:
		v.SetBool(r.Default == "true")
	default:
		n, err := strconv.ParseFloat(r.Default, 64)
		if err != nil {
			panic(fmt.Sprintf("default %q: %v", r.Default, err))
		}
		v.Set(reflect.ValueOf(n).Convert(v.Type()))
	}
}
