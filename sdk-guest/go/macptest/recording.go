package macptest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/macp-host/macp-host/sdk-guest/go/macp"
)

// Call is a direct call in an exported turn.
type Call struct {
	Op     string
	Input  json.RawMessage
	Result json.RawMessage
	Error  *macp.Error
	// Response is set for an HTTP request, and Answer for a question.
	Response *Response
	Answer   *macp.Message
}

// Response is a recorded HTTP response. A body that is not UTF-8 is in BodyBase64.
type Response struct {
	Status     int
	Headers    map[string]string
	URL        string
	Redirected bool
	Body       string
	BodyBase64 []byte
}

// Difference is a call whose input is not that of the recorded call that has answered it.
type Difference struct {
	// Input has the form of a recorded input, so a request's body is text.
	Input    json.RawMessage
	Recorded Call
}

// recording finds the recorded call for each call of a replay.
type recording struct {
	path     string
	unused   []Call
	differed []Difference
	// brokenOff holds, by request id, the errors of the responses that did not arrive whole.
	brokenOff map[string]*macp.Error
}

// take returns the first unused call with the same input, or else the first with the same target.
func (r *recording) take(op string, input json.RawMessage) (Call, error) {
	made := describe(op, input)
	i := slices.IndexFunc(r.unused, func(c Call) bool { return made.equals(describe(c.Op, c.Input)) })
	isExact := i >= 0
	if !isExact {
		i = slices.IndexFunc(r.unused, func(c Call) bool { return made.target == describe(c.Op, c.Input).target })
	}
	if i < 0 {
		return Call{}, fmt.Errorf("the plugin made a call that is not in %s, or not that often: %s %.500s", r.path, made.target, made.input)
	}
	call := r.unused[i]
	r.unused = slices.Delete(r.unused, i, i+1)
	if !isExact {
		r.differed = append(r.differed, Difference{Input: made.input, Recorded: call})
	}
	return call, nil
}

// description is what a call is matched by.
type description struct {
	// target is the operation, or a request's method and path.
	target string
	input  json.RawMessage
	fields map[string]any
}

// describe takes an input in the plugin's form or the file's. It leaves out a request's headers, as the host's journal does.
func describe(op string, input json.RawMessage) description {
	d := description{target: op, input: input}
	if op == "http_start" {
		d.target, d.input = describeRequest(input)
	}
	decoder := json.NewDecoder(bytes.NewReader(d.input))
	decoder.UseNumber()
	_ = decoder.Decode(&d.fields) // an input is an object, or absent
	return d
}

func describeRequest(input json.RawMessage) (target string, described json.RawMessage) {
	var in struct {
		Method     string `json:"method"`
		URL        string `json:"url"`
		Body       string `json:"body"`
		BodyBase64 []byte `json:"bodyBase64"`
	}
	_ = json.Unmarshal(input, &in) // a damaged request then matches no other
	in.Method = strings.ToUpper(cmp.Or(in.Method, "GET"))
	if utf8.Valid(in.BodyBase64) {
		in.Body += string(in.BodyBase64)
		in.BodyBase64 = nil
	}
	path := in.URL
	if address, err := url.Parse(in.URL); err == nil {
		path = cmp.Or(address.Path, "/")
	}
	described, _ = json.Marshal(in) // strings always encode
	return in.Method + " " + path, described
}

// equals ignores the fields that only the recorded call has, since the host has filled in its defaults there.
func (d description) equals(recorded description) bool {
	for name, value := range d.fields {
		if !reflect.DeepEqual(value, recorded.fields[name]) {
			return false
		}
	}
	return d.target == recorded.target
}
