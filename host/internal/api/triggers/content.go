package triggers

import (
	"bytes"
	"encoding/json"
	"mime"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/macp-host/macp-host/abi"
	"github.com/macp-host/macp-host/internal/shape"
)

const (
	// maxContentBytes is the limit on a message's content.
	maxContentBytes = 1 << 20
	formType        = "application/x-www-form-urlencoded"
	// eventKey is the member that holds the name of a GitHub event, which is otherwise only in a header.
	eventKey = "githubEvent"
)

func mediaType(header http.Header) string {
	name, _, _ := mime.ParseMediaType(header.Get("Content-Type"))
	return name
}

// MaxBodyBytes returns the limit on a request's body. A form's percent-encoding may take three bytes for each byte of content.
func MaxBodyBytes(header http.Header) int64 {
	if mediaType(header) == formType {
		return int64(len("payload=") + 3*maxContentBytes)
	}
	return maxContentBytes
}

// formStart distinguishes a real form from the JSON or text that "curl -d" labels as a form.
var formStart = regexp.MustCompile(`^[\w.%+-][\w.%+\[\]-]*=`)

// decodeBody turns a form into JSON, and leaves any other body as it is.
func decodeBody(header http.Header, body []byte) (content []byte, isJSON bool, err error) {
	kind := mediaType(header)
	if kind != formType || !formStart.Match(body) {
		return body, kind == "application/json" || strings.HasSuffix(kind, "+json"), nil
	}
	form, err := url.ParseQuery(string(body))
	if err != nil {
		return body, false, nil // it is text that only starts like a form
	}
	// This is how GitHub and Slack put JSON in a form.
	if payload := form["payload"]; len(form) == 1 && len(payload) == 1 && json.Valid([]byte(payload[0])) {
		return []byte(payload[0]), true, nil
	}
	object := map[string]any{}
	for name, values := range form {
		if !utf8.ValidString(name + "=" + strings.Join(values, "&")) {
			return nil, false, abi.Errorf(abi.ErrInvalid, "the form is not in UTF-8")
		}
		object[name] = values
		if len(values) == 1 {
			object[name] = values[0]
		}
	}
	return shape.Encode(object), true, nil
}

// jsonObject holds the members of a JSON object.
type jsonObject map[string]json.RawMessage

// parseObject returns nil if the text is not a JSON object.
func parseObject(text []byte) (object jsonObject) {
	_ = json.Unmarshal(text, &object)
	return object
}

// text returns a string member, or "" if the member is absent or is not a string.
func (o jsonObject) text(key string) (value string) {
	_ = json.Unmarshal(o[key], &value)
	return value
}

// withEventName adds the event's name to a JSON object, and keeps the other bytes as they are. Some agents show their
// model nothing but the content. The name goes first, because long content is cut off at its end.
func withEventName(content []byte, name string) []byte {
	object := parseObject(content)
	if name == "" || object == nil || object[eventKey] != nil {
		return content
	}
	member := slices.Concat([]byte(`"`+eventKey+`":`), shape.Encode(name))
	if len(object) > 0 {
		member = append(member, ',')
	}
	if len(content)+len(member) > maxContentBytes {
		return content
	}
	inside := bytes.IndexByte(content, '{') + 1
	return slices.Concat(content[:inside], member, content[inside:])
}
