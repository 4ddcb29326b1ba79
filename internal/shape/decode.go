package shape

import (
	"bytes"
	"errors"
	"io"
	"math"
	"reflect"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/macp-host/macp-host/abi"
)

// Decode reads a JSON object into the struct that ptr points to, validates it
// and fills in its defaults. An unknown key is an error. Null counts as
// absent, and empty input as {}.
func Decode(data []byte, ptr any) error { return decode(data, ptr, true) }

// DecodeKnown is Decode, but skips unknown keys.
func DecodeKnown(data []byte, ptr any) error { return decode(data, ptr, false) }

func decode(data []byte, ptr any, strict bool) error {
	if len(data) > abi.MaxPayloadBytes {
		return tooLarge(len(data), "bytes", abi.MaxPayloadBytes).under("the JSON")
	}
	if len(bytes.TrimSpace(data)) == 0 {
		data = []byte("{}")
	}
	if tooDeep(data) {
		err := problem("the JSON is nested more than %d levels deep", abi.MaxPayloadDepth)
		err.TooLarge = true
		return err
	}
	d := decoder{Decoder: jsontext.NewDecoder(bytes.NewBuffer(data)), data: data, strict: strict}
	if err := d.value(reflect.ValueOf(ptr).Elem(), new(Rule)); err != nil {
		switch {
		case d.broken != nil:
			return d.broken
		case err.Path == "":
			err.Problem = "the JSON " + err.Problem
		}
		return err
	}
	if _, err := d.ReadToken(); !errors.Is(err, io.EOF) {
		return problem("not valid JSON: there is more after the object")
	}
	return nil
}

type decoder struct {
	*jsontext.Decoder
	data   []byte
	strict bool
	// broken is a syntax error. It is reported by line, not by path.
	broken *Error
}

func (d *decoder) value(v reflect.Value, r *Rule) *Error {
	switch t := v.Type(); {
	case t.Kind() == reflect.Pointer:
		v.Set(reflect.New(t.Elem()))
		return d.value(v.Elem(), r)
	case t.Kind() == reflect.Struct:
		return d.object(v)
	case t.Kind() == reflect.Map:
		if err := d.dictionary(v); err != nil {
			return err
		}
		return r.check(v)
	case t.Kind() == reflect.Slice && t != rawType && t != bytesType:
		return d.list(v, r)
	}
	return d.leaf(v, r)
}

func (d *decoder) object(v reflect.Value) *Error {
	fields := Fields(v.Type())
	present := make([]bool, len(fields))
	err := d.members(func(key string) *Error {
		i := slices.IndexFunc(fields, func(f Field) bool { return f.Key == key })
		switch {
		case i < 0 && d.strict:
			return unknownKey(key, fields)
		case i < 0, d.PeekKind() == 'n' && fields[i].Type != rawType:
			return d.syntax(d.SkipValue())
		}
		present[i] = true
		return d.value(v.FieldByIndex(fields[i].Index), &fields[i].Rule)
	})
	if err != nil {
		return err
	}
	for i := range fields {
		if f := &fields[i]; !present[i] {
			if err := f.absent(v.FieldByIndex(f.Index)); err != nil {
				return err.under(f.Key)
			}
		}
	}
	return nil
}

func (d *decoder) dictionary(v reflect.Value) *Error {
	v.Set(reflect.MakeMap(v.Type()))
	return d.members(func(key string) *Error {
		item := reflect.New(v.Type().Elem()).Elem()
		if d.PeekKind() == 'n' {
			if err := d.syntax(d.SkipValue()); err != nil {
				return err
			}
		} else if err := d.value(item, new(Rule)); err != nil {
			return err
		}
		v.SetMapIndex(reflect.ValueOf(key), item)
		return nil
	})
}

func (d *decoder) members(each func(key string) *Error) *Error {
	if err := d.open('{', "an object"); err != nil {
		return err
	}
	for {
		token, err := d.ReadToken()
		if err != nil || token.Kind() == '}' {
			return d.syntax(err)
		}
		key := token.String()
		if err := each(key); err != nil {
			return err.under(clip(key))
		}
	}
}

func (d *decoder) list(v reflect.Value, r *Rule) *Error {
	if err := d.open('[', "a list"); err != nil {
		return err
	}
	v.Set(reflect.MakeSlice(v.Type(), 0, 0))
	for i := 0; d.PeekKind() != ']'; i++ {
		if r.Items > 0 && i == r.Items {
			err := problem("has more than %d items", r.Items)
			err.TooLarge = true
			return err
		}
		v.Grow(1)
		v.SetLen(i + 1)
		if err := d.value(v.Index(i), r); err != nil {
			return err.underIndex(i)
		}
	}
	_, err := d.ReadToken()
	return d.syntax(err)
}

func (d *decoder) open(kind jsontext.Kind, name string) *Error {
	token, err := d.ReadToken()
	if err == nil && token.Kind() != kind {
		return problem("must be %s", name)
	}
	return d.syntax(err)
}

func (d *decoder) leaf(v reflect.Value, r *Rule) *Error {
	raw, err := d.ReadValue()
	if err != nil {
		return d.syntax(err)
	}
	if v.Type() == rawType {
		v.SetBytes(bytes.Clone(raw))
		return r.checkLength(len(raw))
	}
	if custom, ok := v.Addr().Interface().(json.Unmarshaler); ok {
		if err := custom.UnmarshalJSON(raw); err != nil {
			return problem("%v", err)
		}
		return nil
	}
	if v.CanInt() {
		// JSON has one kind of number: 1e3 and 5.0 are whole numbers too.
		var n float64
		if raw.Kind() != '0' || json.Unmarshal(raw, &n) != nil || n != math.Trunc(n) {
			return problem("must be a whole number")
		}
		if err := r.checkNumber(n); err != nil {
			return err
		}
		if math.Abs(n) >= 1<<53 {
			return problem("is out of range")
		}
		v.SetInt(int64(n))
		return nil
	}
	if raw.Kind() == 'n' || json.Unmarshal(raw, v.Addr().Interface()) != nil {
		return problem("must be %s", kindNames[v.Kind()])
	}
	return r.check(v)
}

var kindNames = map[reflect.Kind]string{
	reflect.String: "a string", reflect.Bool: "true or false", reflect.Float64: "a number", reflect.Slice: "base64 text",
}

func (d *decoder) syntax(err error) *Error {
	if err == nil {
		return nil
	}
	offset := int64(len(d.data))
	if syntactic, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		offset, err = min(offset, syntactic.ByteOffset), syntactic.Err
	}
	line := 1 + bytes.Count(d.data[:offset], []byte("\n"))
	d.broken = problem("not valid JSON, at line %d: %v", line, err)
	return problem("is not valid JSON")
}

func unknownKey(key string, fields []Field) *Error {
	keys := make([]string, len(fields))
	for i, f := range fields {
		keys[i] = f.Key
	}
	if len(keys) == 0 {
		return problem("is not a known key; there are none")
	}
	nearest := Nearest(key, keys)
	if levenshtein.ComputeDistance(clip(key), nearest) <= len(nearest)/3 {
		return problem("is not a known key; the nearest is %q", nearest)
	}
	return problem("is not a known key; the nearest is %q, of %s", nearest, strings.Join(keys, ", "))
}

// clip keeps a huge key from filling an error message.
func clip(s string) string {
	if len(s) > 80 {
		return strings.ToValidUTF8(s[:80], "") + "…"
	}
	return s
}

func tooDeep(data []byte) bool {
	depth, inString := 0, false
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case c == '\\':
			i++
		case c == '"':
			inString = !inString
		case inString:
		case c == '{' || c == '[':
			if depth++; depth > abi.MaxPayloadDepth {
				return true
			}
		case c == '}' || c == ']':
			depth--
		}
	}
	return false
}
