package shape

import (
	"encoding/json"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/macp-host/macp-host/internal/jstext"
)

// Check validates the struct that ptr points to and fills in its defaults. A
// zero field counts as absent.
func Check(ptr any) error {
	return new(Rule).check(reflect.ValueOf(ptr).Elem()).orNil()
}

// CheckName validates a single value against the "name" rule.
func CheckName(path, value string) error { return checkSingle(&nameRule, path, value) }

// CheckSlug validates a single value against the "slug" rule.
func CheckSlug(path, value string) error { return checkSingle(&slugRule, path, value) }

func checkSingle(r *Rule, path, value string) error {
	if err := r.checkString(value); err != nil {
		return err.under(path)
	}
	return nil
}

var (
	nameRule    = parseRule("name")
	slugRule    = parseRule("slug")
	bytesType   = reflect.TypeFor[[]byte]()
	rawType     = reflect.TypeFor[json.RawMessage]()
	slugPattern = regexp.MustCompile(`^[a-z0-9_-]+$`)
	uuidPattern = regexp.MustCompile(`^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)
)

func (r *Rule) check(v reflect.Value) *Error {
	switch v.Kind() {
	case reflect.Pointer:
		return r.check(v.Elem())
	case reflect.Struct:
		return checkStruct(v)
	case reflect.String:
		return r.checkString(v.String())
	case reflect.Int, reflect.Int64:
		return r.checkNumber(float64(v.Int()))
	case reflect.Float64:
		return r.checkNumber(v.Float())
	case reflect.Map:
		return r.checkMap(v)
	case reflect.Slice:
		return r.checkSlice(v)
	}
	return nil
}

func (r *Rule) checkMap(v reflect.Value) *Error {
	if err := r.checkItemCount(v.Len()); err != nil {
		return err
	}
	for key, value := range v.Seq2() {
		if value.IsZero() {
			continue // null, which counts as absent
		}
		// Check a copy, because checking sets defaults and a map's values cannot be changed in place.
		item := reflect.New(value.Type()).Elem()
		item.Set(value)
		if err := new(Rule).check(item); err != nil {
			return err.under(truncate(key.String()))
		}
	}
	return nil
}

func (r *Rule) checkSlice(v reflect.Value) *Error {
	switch v.Type() {
	case bytesType:
		return nil
	case rawType:
		if !jsontext.Value(v.Bytes()).IsValid() {
			return problem("is not valid JSON")
		}
		return r.checkLength(v.Len())
	}
	if err := r.checkItemCount(v.Len()); err != nil {
		return err
	}
	for i := range v.Len() {
		if err := r.check(v.Index(i)); err != nil {
			return err.underIndex(i)
		}
	}
	return nil
}

func (r *Rule) checkItemCount(n int) *Error {
	if r.Items > 0 && n > r.Items {
		return tooLarge(n, "items", int64(r.Items))
	}
	return nil
}

func checkStruct(v reflect.Value) *Error {
	fields := Fields(v.Type())
	for i := range fields {
		f := &fields[i]
		value := v.FieldByIndex(f.Index)
		var err *Error
		if value.IsZero() && !f.MayBeEmpty {
			err = f.handleAbsent(value)
		} else {
			err = f.check(value)
		}
		if err != nil {
			return err.under(f.Key)
		}
	}
	return nil
}

// handleAbsent refuses a missing value if it is required, and otherwise sets the default.
func (r *Rule) handleAbsent(v reflect.Value) *Error {
	if r.Required {
		return problem("is required")
	}
	r.setDefault(v)
	return nil
}

func (r *Rule) checkLength(n int) *Error {
	if r.Max != nil && int64(n) > *r.Max {
		return tooLarge(n, "bytes", *r.Max)
	}
	return nil
}

func (r *Rule) checkString(s string) *Error {
	if err := r.checkLength(len(s)); err != nil {
		return err
	}
	switch {
	case s == "" && r.NotEmpty():
		return problem("must not be empty")
	case r.Nonblank && jstext.Trim(s) == "":
		return problem("must not be blank")
	case !utf8.ValidString(s):
		return problem("is not valid UTF-8")
	case r.Enum != nil && !slices.Contains(r.Enum, s):
		return problem("must be one of %s", strings.Join(r.Enum, ", "))
	case r.Format == "name" && strings.ContainsFunc(s, unicode.IsControl):
		return problem("must not hold control characters")
	case r.Format == "slug" && !slugPattern.MatchString(s):
		return problem("may hold only a-z, 0-9, - and _, not %q", s)
	case r.Format == "uuid" && !uuidPattern.MatchString(s):
		return problem("must be a UUID in lower case")
	}
	return nil
}

func (r *Rule) checkNumber(n float64) *Error {
	switch {
	case math.IsNaN(n):
		return problem("must be a number")
	case r.Min != nil && n < float64(*r.Min):
		return problem("must be at least %d", *r.Min)
	case r.Max != nil && n > float64(*r.Max):
		return problem("must be at most %d", *r.Max)
	}
	return nil
}

// NotEmpty reports whether the rule refuses an empty string. On a list,
// "required" applies to the list itself and not to its items.
func (r *Rule) NotEmpty() bool {
	isList := r.Items != 0
	return (r.Required && !r.MayBeEmpty && !isList) || r.Nonblank || r.Min != nil
}

// Pattern returns the regular expression of the rule's format, if it has one.
func (r *Rule) Pattern() string {
	switch r.Format {
	case "slug":
		return slugPattern.String()
	case "uuid":
		return uuidPattern.String()
	}
	return ""
}
