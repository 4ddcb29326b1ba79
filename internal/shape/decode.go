package shape

import (
	"bytes"
	"errors"
	"io"
	"math"
	"reflect"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/macp-host/macp-host/abi"
)

// Decode reads a JSON object into the struct that ptr points to, validates it
// and fills in its defaults. An unknown key is an error. Null counts as
// absent, and empty input as {}.
func Decode(data []byte, ptr any) error { return decode(data, ptr, true) }

// DecodeKnown works like Decode, but skips unknown keys.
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
	if err := d.readInto(reflect.ValueOf(ptr).Elem(), new(Rule)); err != nil {
		switch {
		case d.syntaxErr != nil:
			return d.syntaxErr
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
	// syntaxErr is set by a syntax error, which is reported by line and not by path.
	syntaxErr *Error
}

func (d *decoder) readInto(v reflect.Value, r *Rule) *Error {
	switch t := v.Type(); {
	case t.Kind() == reflect.Pointer:
		v.Set(reflect.New(t.Elem()))
		return d.readInto(v.Elem(), r)
	case t.Kind() == reflect.Struct:
		return d.readStruct(v)
	case t.Kind() == reflect.Map:
		if err := d.readMap(v); err != nil {
			return err
		}
		return r.check(v)
	case t.Kind() == reflect.Slice && t != rawType && t != bytesType:
		return d.readList(v, r)
	}
	return d.readLeaf(v, r)
}

func (d *decoder) readStruct(v reflect.Value) *Error {
	fields := Fields(v.Type())
	present := make([]bool, len(fields))
	err := d.readMembers(func(key string) *Error {
		i := slices.IndexFunc(fields, func(f Field) bool { return f.Key == key })
		switch {
		case i < 0 && d.strict:
			return unknownKey(key, fields)
		case i < 0, d.PeekKind() == 'n' && fields[i].Type != rawType: // null counts as absent, except in raw JSON
			return d.checkSyntax(d.SkipValue())
		}
		present[i] = true
		return d.readInto(v.FieldByIndex(fields[i].Index), &fields[i].Rule)
	})
	if err != nil {
		return err
	}
	for i := range fields {
		if f := &fields[i]; !present[i] {
			if err := f.handleAbsent(v.FieldByIndex(f.Index)); err != nil {
				return err.under(f.Key)
			}
		}
	}
	return nil
}

func (d *decoder) readMap(v reflect.Value) *Error {
	v.Set(reflect.MakeMap(v.Type()))
	return d.readMembers(func(key string) *Error {
		item := reflect.New(v.Type().Elem()).Elem()
		if d.PeekKind() == 'n' {
			if err := d.checkSyntax(d.SkipValue()); err != nil {
				return err
			}
		} else if err := d.readInto(item, new(Rule)); err != nil {
			return err
		}
		v.SetMapIndex(reflect.ValueOf(key), item)
		return nil
	})
}

// readMembers reads an object. It calls readMember with each key, to read that member's value.
func (d *decoder) readMembers(readMember func(key string) *Error) *Error {
	if err := d.expect('{', "an object"); err != nil {
		return err
	}
	for {
		token, err := d.ReadToken()
		if err != nil {
			return d.checkSyntax(err)
		}
		if token.Kind() == '}' {
			return nil
		}
		key := token.String()
		if err := readMember(key); err != nil {
			return err.under(truncate(key))
		}
	}
}

func (d *decoder) readList(v reflect.Value, r *Rule) *Error {
	if err := d.expect('[', "a list"); err != nil {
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
		if err := d.readInto(v.Index(i), r); err != nil {
			return err.underIndex(i)
		}
	}
	_, err := d.ReadToken()
	return d.checkSyntax(err)
}

// expect reads the opening token of an object or a list.
func (d *decoder) expect(kind jsontext.Kind, name string) *Error {
	token, err := d.ReadToken()
	if err != nil {
		return d.checkSyntax(err)
	}
	if token.Kind() != kind {
		return problem("must be %s", name)
	}
	return nil
}

// readLeaf reads a scalar, base64 text or raw JSON.
func (d *decoder) readLeaf(v reflect.Value, r *Rule) *Error {
	raw, err := d.ReadValue()
	if err != nil {
		return d.checkSyntax(err)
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
		return setInteger(v, raw, r)
	}
	if raw.Kind() == 'n' || json.Unmarshal(raw, v.Addr().Interface()) != nil {
		return problem("must be %s", kindNames[v.Kind()])
	}
	return r.check(v)
}

func setInteger(v reflect.Value, raw jsontext.Value, r *Rule) *Error {
	// JSON has one kind of number: 1e3 and 5.0 are whole numbers too.
	var n float64
	if raw.Kind() != '0' || json.Unmarshal(raw, &n) != nil || n != math.Trunc(n) {
		return problem("must be a whole number")
	}
	if err := r.checkNumber(n); err != nil {
		return err
	}
	if math.Abs(n) >= 1<<53 { // beyond this, a float64 cannot hold every integer
		return problem("is out of range")
	}
	v.SetInt(int64(n))
	return nil
}

var kindNames = map[reflect.Kind]string{
	reflect.String:  "a string",
	reflect.Bool:    "true or false",
	reflect.Float64: "a number",
	reflect.Slice:   "base64 text",
}

// checkSyntax records an error from the tokenizer, if there is one, and returns an error that stops the decoding.
func (d *decoder) checkSyntax(err error) *Error {
	if err == nil {
		return nil
	}
	offset := int64(len(d.data))
	if syntactic, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		offset = min(offset, syntactic.ByteOffset)
		err = syntactic.Err
	}
	line := 1 + bytes.Count(d.data[:offset], []byte("\n"))
	d.syntaxErr = problem("not valid JSON, at line %d: %v", line, err)
	return problem("is not valid JSON")
}

// tooDeep reports whether the JSON is nested more deeply than the limit, without parsing it.
func tooDeep(data []byte) bool {
	depth := 0
	inString := false
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case c == '\\':
			i++
		case c == '"':
			inString = !inString
		case inString:
		case c == '{' || c == '[':
			depth++
			if depth > abi.MaxPayloadDepth {
				return true
			}
		case c == '}' || c == ']':
			depth--
		}
	}
	return false
}
